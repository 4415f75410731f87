"""One rule set ingests Iceberg tables and governs them: first when all are new, then when nothing has changed."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase

import yaml

from benchmarks import data
from benchmarks.bench import new_service, python_of
from benchmarks.process import Measure
from benchmarks.rows import Faster, Row, expect
from tests.support.lake import stack_properties

TABLES = 1000
TAG, TIER = "PersonalData.Personal", "Tier.Tier2"
_THIRDS = ("table_0[0-2]?", "table_0[3-5]?", "table_0[6-9]?")  # three domains share each namespace
_FRONT_ENDS = {"operator": "ApplyRulesOperator", "command": "`omgov apply`"}


def rows(bench):
    namespaces = data.iceberg_tables(bench.sized(TABLES))
    theirs = new_service()
    yield from _new_tables(bench, namespaces, theirs)
    yield from _nothing_changed(bench, namespaces, theirs)


def _new_tables(bench, namespaces, theirs):
    count, ours = len(namespaces) * data.TABLES_PER_NAMESPACE, {}
    for front_end in _FRONT_ENDS:
        with _rule_set(bench, namespaces, [{}]) as rules:
            ours[front_end] = rules.apply(front_end)
            tables = rules.read_back()
            expect("tables that were written once", count, (it["version"] == 0.1 for it in tables))
    with _rule_set(bench, namespaces, [{}], theirs) as rules:
        team, hidden = rules.owner(0), rules.restriction(0)
        bench.admin.ok("POST", "/teams", {"name": team, "teamType": "Group"})
        bench.admin.ok("POST", "/classifications", {"name": theirs, "description": "Who may see it"})
        bench.admin.ok("POST", "/tags", {"classification": theirs, "name": "Hidden0", "description": "Few"})
        connector = bench.iceberg_connector(theirs, namespaces)
        loop = bench.script("patch_loop", f"{theirs}.default", team, hidden, TIER, TAG)
        rules.read_back()
    peer = Measure(
        connector.seconds + loop.seconds,
        connector.requests + loop.requests,
        cpu_seconds=connector.cpu_seconds + loop.cpu_seconds,
    )
    for front_end, name in _FRONT_ENDS.items():
        work = f"{count:,} new tables by one rule set, {name}"
        yield Row(work, ours[front_end], "Iceberg connector and a PATCH loop", peer, Faster(4), {"writes": count})


def _nothing_changed(bench, namespaces, theirs):
    count = len(namespaces) * data.TABLES_PER_NAMESPACE
    shares = [{"schema": schema, "table": third} for schema in namespaces for third in _THIRDS]
    with _rule_set(bench, namespaces, shares) as rules:
        rules.apply("operator")
        ours = {front_end: rules.apply(front_end) for front_end in _FRONT_ENDS}
        rules.read_back()
    connector = bench.iceberg_connector(theirs, namespaces)
    expect("tables of the connector's", count, (len(it["columns"]) == 20 for it in bench.tables(theirs)))
    datahub = _datahub(bench, namespaces, count)
    for front_end, name in _FRONT_ENDS.items():
        work = f"The same with {len(shares)} domains, nothing changed, {name}"
        yield Row(work, ours[front_end], "Iceberg connector alone", connector, Faster(7), {"writes": 0})
        yield Row(work, ours[front_end], "DataHub, to a file", datahub, Faster(2))


def _datahub(bench, namespaces, count):
    file = bench.folder / "datahub.json"
    source = {"catalog": {"lake": stack_properties()}, "namespace_pattern": {"allow": namespaces}}
    recipe = {
        "source": {"type": "iceberg", "config": source},
        "sink": {"type": "file", "config": {"filename": str(file)}},
    }
    measure = bench.script("datahub_recipe", json.dumps(recipe), python=python_of("datahub"))
    schemas = (it["aspect"]["json"] for it in json.loads(file.read_text()) if it["aspectName"] == "schemaMetadata")
    expect("tables in DataHub's file", count, (len(it["fields"]) == 20 for it in schemas))
    return measure


@dataclass(frozen=True)
class _RuleSet:
    """Gives each share of a service's tables an owner, a restriction, a tier and a tag; several get a domain each."""

    bench: object
    service: str
    namespaces: list
    shares: list

    def owner(self, number):
        return f"{self.service}_{number}"

    def restriction(self, number):
        return f"{self.service}.Hidden{number}"

    def write(self):
        service, folder = self.service, self.bench.folder / self.service
        folder.mkdir()
        source = {"type": "iceberg", "conn_id": "lake", "include": [f"{it}.*" for it in self.namespaces]}
        platform = {"name": service, "search_access_control_is_on": True, "sources": {service: source}}
        files = {"platform": platform | {"teams": {f"{service}_contractors": {"description": "From outside"}}}}
        for number, share in enumerate(self.shares):
            name, restrict = self.owner(number), {"tag": self.restriction(number), "teams": [f"{service}_contractors"]}
            rule = {"select": {"service": service, **share}, "owners": [name], "restrict": restrict}
            files[name] = {"teams": {name: {"description": "Owns a share"}}, "rules": {name: rule}}
            rule |= {"tier": TIER, "tags": [TAG]}
            if share:
                files[name]["domains"] = {name: {"description": "A share of the tables", "owners": [name]}}
                rule["domain"] = name
        for name, content in files.items():
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))

    def apply(self, front_end):
        return self.bench.script(f"rules_{front_end}", str(self.bench.folder / self.service))

    def read_back(self):
        path = f"/tables?database={self.service}.default&fields=tags,columns,owners,domains&limit=1000000"
        tables = self.bench.bot.ok("GET", path)["data"]
        expect("governed tables", len(self.namespaces) * data.TABLES_PER_NAMESPACE, map(self._is_governed, tables))
        return tables

    def _is_governed(self, table):
        number, share = next(it for it in enumerate(self.shares) if _is_in(it[1], table))
        return (
            len(table["columns"]) == 20
            and {it["tagFQN"] for it in table["tags"]} == {self.restriction(number), TIER, TAG}
            and [it["name"] for it in table["owners"]] == [self.owner(number)]
            and [it["name"] for it in table.get("domains", ())] == [self.owner(number)] * bool(share)
        )


def _is_in(share, table):
    schema, name = table["fullyQualifiedName"].split(".")[2:]
    return not share or (schema == share["schema"] and fnmatchcase(name, share["table"]))


@contextmanager
def _rule_set(bench, namespaces, shares, service=None):
    """Its roles and policies are deleted afterwards, as every later run would read them."""
    rules = _RuleSet(bench, service or new_service(), namespaces, shares)
    rules.write()
    try:
        yield rules
    finally:
        for route in ("/roles", "/policies"):
            for it in bench.admin.ok("GET", f"{route}?limit=1000000")["data"]:
                if rules.service in it["name"]:
                    bench.admin.ok("DELETE", f"{route}/{it['id']}?hardDelete=true")
