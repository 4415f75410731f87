"""10,000 tables and then 100,000, made by a rule set and kept by shards. The kernel holds each task to 1 GiB."""

import json
from collections import Counter
from dataclasses import dataclass

import yaml

from benchmarks.bench import new_service
from benchmarks.local_lake import LocalLake, key_of
from benchmarks.process import Measure
from benchmarks.rows import Row, expect

ONLY_ON_REQUEST = ONLY_ON_SANDBOX = True
TABLES, COLUMNS, SHARDS, GROWTH = 100_000, 5, 4, 10
NEW_TABLES = 20
TAG, TIER = "PersonalData.Personal", "Tier.Tier3"


@dataclass(frozen=True)
class Work(Measure):
    """What some tasks took together. The memory is the largest one's."""

    megabytes_received: float = 0

    def __str__(self):
        return f"{super().__str__()}, {self.megabytes_received:,.0f} MB received"


def rows(bench):
    large = bench.sized(TABLES)
    smaller = {}
    for count in (large // GROWTH, large):
        for name, work in _works(bench, count):
            limits = {"mebibytes": 1024}
            if small := smaller.get(name):  # a tenth more is allowed for noise
                growing = ("cpu_seconds", "requests", "megabytes_received")
                limits |= {it: round(getattr(small, it) * GROWTH * 1.1) for it in growing}
            yield Row(f"{count:,} tables: {name}", work, limits=limits)
            smaller[name] = work


def _works(bench, count):
    service, lake = new_service(), LocalLake(bench.folder / f"lake_{count}", COLUMNS)
    lake.write(range(count))
    work, _ = _run(bench, lake, "ApplyRules", service, [{"rules": _rules(bench, service)}])
    yield "made, restricted, owned, tiered and tagged by a rule set", work

    renamed, dropped = key_of(count // 3), key_of(count // 2)
    lake.rename(renamed, "renamed")
    lake.drop(dropped)
    lake.write(range(count, count + NEW_TABLES))
    shards = [{"source": ["*"], "shard": [index, SHARDS]} for index in range(SHARDS)]
    work, counts = _run(bench, lake, "IngestTables", service, shards)
    expect("unchanged tables", count - 2, [counts["unchanged"]])
    found = dict(_tables(bench, service))
    old = {*map(key_of, range(count)), f"{renamed.split('.')[0]}.renamed"} - {renamed, dropped}
    expect("tables with all that the rules give", count - 1, (found.get(key, False) for key in old))
    expect("new tables", NEW_TABLES, (key_of(it) in found for it in range(count, count + NEW_TABLES)))
    expect("live tables", count - 1 + NEW_TABLES, [len(found)])
    yield f"{SHARDS} shards, after a rename, a drop and {NEW_TABLES} new tables", work


def _rules(bench, service):
    restrict = {"tag": f"{service}.Hidden", "teams": [f"{service}_guests"]}
    rules = {
        "name": service,
        "sources": {service: {"type": "iceberg", "conn_id": "lake"}},
        "teams": {it: {"description": "A team"} for it in (service, *restrict["teams"])},
        "admin_conn_id": "openmetadata_admin",
        "enable_search_access_control": True,
        "rules": {
            "all": {
                "select": {"service": service},
                "owners": [service],
                "tier": TIER,
                "tags": [TAG],
                "restrict": restrict,
            }
        },
    }
    (folder := bench.folder / service).mkdir()
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    return str(folder)


def _run(bench, lake, operator, service, tasks):
    """Run the tasks one after another, and give their work and their reports' counts."""
    measures, received, counts = [], 0, Counter()
    for arguments in tasks:
        measures.append(measure := lake.run(bench, operator, service, **arguments))
        received += int((bench.folder / "received").read_text())
        counts.update(json.loads(measure.last_line))
    sums = {name: sum(getattr(it, name) for it in measures) for name in ("seconds", "cpu_seconds", "requests")}
    return Work(**sums, mebibytes=max(it.mebibytes for it in measures), megabytes_received=received / 1e6), counts


def _tables(bench, service):
    """Each live table's key, and whether it has all that the rules give."""
    path, after = f"/tables?database={service}.default&fields=tags,owners&limit=2000", ""
    while after is not None:
        page = bench.bot.ok("GET", f"{path}&after={after}")
        for table in page["data"]:
            given = {it["tagFQN"] for it in table["tags"]} | {it["name"] for it in table["owners"]}
            yield table["fullyQualifiedName"].split(".", 2)[2], given == {TAG, TIER, f"{service}.Hidden", service}
        after = page["paging"].get("after")
