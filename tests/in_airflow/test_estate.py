"""An estate of 3 sources and 30 domains, governed by the example DAG in real Airflow, from an empty server on."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from airflow_provider_omgov.sandbox.server import Sandbox
from tests.conftest import PASSWORD
from tests.in_airflow.support import EXAMPLES, deployment, succeeded
from tests.support.caller import Caller
from tests.support.catalog import Catalog
from tests.support.lake import sqlite_properties
from tests.support.payloads import ref
from tests.support.proxy import Proxy
from tests.support.scripted_lake import ScriptedLake, field

SOURCES = ("lake", "warehouse", "files")
DOMAINS = {f"d{number:02}": SOURCES[number % 3] for number in range(30)}
"""Each with the source of its two tables, `people` and `report`."""
RESTRICTED = ("d00", "d10", "d20")
APPLY, PII = "governance.apply", "PII.Sensitive"
WRITES = ("created", "updated", "deleted")
ROUTES = {"table": "tables", "team": "teams", "domain": "domains", "glossaryTerm": "glossaryTerms"}
PLATFORM = """
name: platform
admin_conn_id: as_admin
enable_search_access_control: true
sources:
  lake: {type: iceberg, conn_id: lake}
  warehouse: {type: iceberg, conn_id: warehouse}
  files: {type: files, uri: "%s", sample: true, shards: 2}
classifications:
  Confidentiality: {exclusive: true, tags: {Public: Anyone may see it., Secret: Only its owners may.}}
glossaries:
  Business: terms.csv
rules:
  everything: {select: {service: "*"}, tier: Tier3, priority: -1}
  email: {select: {service: "*", column: "*email*"}, tags: [PII.Sensitive], propagate: true}
"""
BAD_RULES = """
rules:
  takeover: {select: {service: lake}, owners: [d29], tier: Tier5, description: Old., priority: 9, overwrite: true}
  hide: {select: {service: warehouse}, restrict: {tag: DataAccess.All, except_teams: [d29]}}
"""


def key(domain, table):
    return f"bucket.{domain}_{table}.csv" if DOMAINS[domain] == "files" else f"{domain}.{table}"


def fqn(domain, table):
    return Catalog(None, DOMAINS[domain]).fqn(key(domain, table))


def domain_file(domain):
    source = DOMAINS[domain]
    select = {"service": source} | ({"table": f"{domain}_*"} if source == "files" else {"schema": domain})
    rule = {"select": select, "owners": [domain], "domain": domain.upper(), "tags": ["Confidentiality.Public"]}
    if domain in RESTRICTED:
        restrict = {"tag": f"DataAccess.{domain}", "except_teams": [domain]}
        rule |= {"tier": "Tier1", "tags": ["Confidentiality.Secret"], "restrict": restrict}
    people = {"description": f"The people of {domain}.", "columns": {"id": {"tags": ["Business.Person"]}}}
    return {
        "teams": {domain: {"description": f"The team of {domain}"}},
        "domains": {domain.upper(): {"description": f"The data of {domain}", "owners": [domain]}},
        "rules": {domain: rule},
        "assets": {fqn(domain, "people"): people},
        "edges": [{"source": fqn(domain, "people"), "target": fqn(domain, "report"), "columns": {"who": ["email"]}}],
    }


@pytest.fixture
def server():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def admin(server):
    return Caller(server.url, server.admin_token)


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def airflow(tmp_path, server, proxy):
    with deployment(tmp_path, EXAMPLES / "govern_by_rules.py") as airflow:
        for conn_id, token in (("openmetadata_default", server.bot_token), ("as_admin", server.admin_token)):
            airflow.connect(conn_id, conn_type="omgov", host=proxy.url, password=token)
        yield airflow


@pytest.fixture
def rules(airflow, tmp_path):
    """The folder of rules. The tables that they are about are made with it."""
    (folder := tmp_path / "dags/governance").mkdir()
    (bucket := tmp_path / "bucket").mkdir()
    (folder / "platform.yaml").write_text(PLATFORM % bucket.as_uri())
    (folder / "terms.csv").write_text("name,description\nPerson,A customer or an employee.\n")
    lakes = {name: ScriptedLake(tmp_path / name) for name in ("lake", "warehouse")}
    for name, lake in lakes.items():
        airflow.connect(name, conn_type="omgov_iceberg", extra=sqlite_properties(lake.folder))
    for domain, source in DOMAINS.items():
        (folder / f"{domain}.yaml").write_text(yaml.safe_dump(domain_file(domain)))
        for table, column in (("people", "email"), ("report", "who")):
            if source == "files":
                (bucket / f"{domain}_{table}.csv").write_text(f"id,{column}\n1,wren\n2,robin\n")
            else:
                lakes[source].create(key(domain, table), [field(1, "id", "long"), field(2, column)])
    return folder


@pytest.fixture
def omgov(airflow):
    def omgov(*words, status):
        command = [sys.executable, "-c", "import sys, airflow_provider_omgov.cli as cli; sys.exit(cli.main())", *words]
        done = subprocess.run(command, env=airflow.environment, cwd=airflow.home, capture_output=True, text=True)
        assert done.returncode in status, done.stdout + done.stderr
        return done.stdout

    return omgov


@pytest.fixture
def plan(omgov):
    return lambda folder, *status: json.loads(omgov("plan", folder, "--format=json", status=status))["plan"]


def curation(admin):
    """What people see of each table, and of the teams, domains, terms and policies. Names stand for ids."""

    def listed(route, fields=""):
        return admin.ok("GET", f"/{route}?limit=1000&fields={fields}")["data"]

    def seen(it):
        names = ("owners", "domains", "dataProducts", "defaultRoles")
        return {
            "description": it.get("description") or "",
            "tags": {tag["tagFQN"]: tag["labelType"] for tag in it.get("tags") or ()},
            **{name: sorted(each["name"] for each in it.get(name) or ()) for name in names},
        }

    found = {}
    for table in listed("tables", "tags,columns,owners,domains,dataProducts"):
        edges = admin.ok("GET", f"/lineage/table/{table['id']}?upstreamDepth=1&downstreamDepth=0")["upstreamEdges"]
        found[table["fullyQualifiedName"]] = seen(table) | {
            "columns": {column["name"]: seen(column) for column in table["columns"]},
            "links": [edge["lineageDetails"]["columnsLineage"] for edge in edges],
        }
    for route, fields in (("teams", "defaultRoles"), ("domains", "owners"), ("glossaryTerms", "tags")):
        found |= {f"{route}/{it['name']}": seen(it) for it in listed(route, fields)}
    return found | {f"policies/{it['name']}": it["rules"] for it in listed("policies")}


def versions(admin):
    """The version of each entity of the kinds that the rules make, by its kind and FQN."""
    listed = ((kind, it) for kind, route in ROUTES.items() for it in admin.ok("GET", f"/{route}?limit=1000")["data"])
    return {(kind, it["fullyQualifiedName"]): it["version"] for kind, it in listed}


def test_from_an_empty_server_to_governed_and_back_from_a_bad_commit(airflow, rules, admin, proxy, omgov, plan):
    def run(**conf):
        tasks = airflow.run("govern_by_rules", **conf)
        assert [it.task_id for it in tasks if not it.task_id.endswith("_files")] == [APPLY]
        return next(it for it in tasks if it.task_id == APPLY), tasks

    def apply(**conf):
        return succeeded(run(**conf)[1])[APPLY]

    # The plan, from the command line and from Airflow, is what the apply then does.
    empty, planned = versions(admin), plan(rules, 2)
    dry, tasks = run(dry_run=True)
    succeeded(tasks)
    assert (dry.xcoms["plan_fingerprint"], dry.xcoms["plan_needs_approval"]) == (planned["fingerprint"], False)
    assert proxy.all_writes == []
    applied = apply(approved_plan=planned["fingerprint"])
    assert applied["counts"] == dry.report["counts"]
    assert {it: applied["counts"][it] for it in WRITES} == {it: planned["counts"][it] for it in WRITES}
    made = versions(admin).keys() - empty.keys()
    assert Counter(kind for kind, _ in made) == {"table": 60, "team": 30, "domain": 30, "glossaryTerm": 1}
    created = {(it["kind"], it["entity"]) for it in planned["changes"] if it["action"] == "created"}
    assert made == {it for it in created if it[0] in ROUTES}
    sampled = [it["id"] for it in admin.ok("GET", "/tables?limit=1000&database=files.default")["data"]]
    writes = [it for it in proxy.all_writes if it[1].startswith("/tables") and not any(id in it[1] for id in sampled)]
    assert (len(sampled), writes) == (20, [("POST", "/tables")] * 60)  # a table arrives whole
    assert plan(rules, 0)["changes"] == []

    governed = curation(admin)
    for domain in DOMAINS:
        people, report = (governed[fqn(domain, table)] for table in ("people", "report"))
        secret = {"Tier.Tier1", "Confidentiality.Secret", f"DataAccess.{domain}"}
        for table in (people, report):
            assert (table["owners"], table["domains"]) == ([domain], [domain.upper()])
            assert {*table["tags"]} == (secret if domain in RESTRICTED else {"Tier.Tier3", "Confidentiality.Public"})
        assert governed[f"domains/{domain.upper()}"]["owners"] == [domain]
        assert [[*people["columns"][name]["tags"]] for name in ("id", "email")] == [["Business.Person"], [PII]]
        assert report["columns"]["who"]["tags"] == {PII: "Propagated"}
        if DOMAINS[domain] == "files":  # in either shard
            samples = (Catalog(admin, "files").sample(key(domain, table)) for table in ("people", "report"))
            assert [row[1] for it in samples for row in it["rows"]] == ["*" * 8] * 4

    # People arrive, and edit.
    teams = {name: admin.ok("GET", f"/teams/name/{name}") for name in ("d00", "d03")}
    login = {"password": PASSWORD, "confirmPassword": PASSWORD, "createPasswordType": "ADMIN_CREATE"}
    admin.ok(
        "POST", "/users", {"name": "kim", "email": "kim@open-metadata.org", "teams": [teams["d00"]["id"]], **login}
    )
    kim, lake = Caller.log_in(admin.url, "kim", PASSWORD), Catalog(admin, "lake")

    def hidden_from_kim():
        routes = {it: Catalog(admin, source).route(key(it, "people")) for it, source in DOMAINS.items()}
        return {domain for domain, route in routes.items() if kim("GET", route).status_code == 403}

    assert hidden_from_kim() == {"d10", "d20"}
    lake.edit("d00.report", description="Written by a person.")
    lake.edit("d03.people", description="Corrected by a person.")
    lake.edit("d06.report", owners=[ref(teams["d03"], "team")])
    lake.untag("d09.report", "Tier.Tier3")
    lake.tag("d09.report", "Tier.Tier2")
    Catalog(admin, "warehouse").tag("d10.people", "PersonalData.Personal", "email")
    edited = curation(admin)

    # A bad commit lifts a restriction, so it is applied only with its fingerprint.
    removed = shutil.move(rules / "d10.yaml", airflow.home)
    (rules / "bad.yaml").write_text(BAD_RULES)
    refused, tasks = run()
    assert (refused.state, {it.state for it in tasks if it is not refused}) == ("failed", {"upstream_failed"})
    assert curation(admin) == edited
    fingerprint = plan(rules, 2)["fingerprint"]
    assert fingerprint in refused.report["failures"][0]["reason"]
    apply(approved_plan=fingerprint)
    spoilt = curation(admin)
    assert (spoilt[fqn("d00", "report")]["description"], spoilt[fqn("d06", "report")]["owners"]) == ("Old.", ["d29"])
    assert "Tier.Tier5" in spoilt[fqn("d09", "report")]["tags"]
    assert spoilt[fqn("d10", "people")]["owners"] == []
    assert hidden_from_kim() == {"d20", *(domain for domain, source in DOMAINS.items() if source == "warehouse")}

    # It is reverted.
    shutil.move(removed, rules)
    (rules / "bad.yaml").unlink()
    apply(approved_plan=plan(rules, 2)["fingerprint"])
    assert curation(admin) == edited != governed
    assert hidden_from_kim() == {"d10", "d20"}

    # What people curated is exported, and those rules change nothing.
    omgov("export", "lake", "--out", exported := airflow.home / "exported", status=[0])
    assert "Corrected by a person." in "".join(it.read_text() for it in exported.rglob("*.yaml"))
    assert plan(exported, 0, 2)["changes"] == []
    omgov("apply", exported, status=[0])
    assert curation(admin) == edited
    assert plan(rules, 0)["changes"] == []
