"""One named table in a service of 10,000, beside the same operator with nothing to do. The service is kept."""

import json
from operator import attrgetter
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from benchmarks.local_lake import LocalLake, key_of
from benchmarks.rows import Row, SecondsOver, expect

TABLES, COLUMNS, RUNS = 10_000, 20, 3
TAG = "PersonalData.Personal"


def rows(bench):
    count = bench.sized(TABLES)
    service, lake = _filled(bench, count)
    key = key_of(number := count // 2)
    path = f"/tables/name/{service}.default.{key}"

    kind = {"serviceType": "CustomDatabase", "connection": {"config": {"type": "CustomDatabase"}}}
    empty_service = bench.bot.ok("PUT", "/services/databaseServices", {"name": "bench_empty", **kind})

    def tag():
        bench.admin.ok("PATCH", path, [{"op": "add", "path": "/tags", "value": []}])
        schema, name = key.split(".")
        measure = bench.ours("BulkTag", service, select={"schema": schema, "table": name}, tags=[TAG])
        expect("tag", 1, (it["tagFQN"] == TAG for it in bench.bot.ok("GET", f"{path}?fields=tags")["tags"]))
        expect("tagged table", 1, [json.loads(measure.last_line)["updated"]])
        return measure

    def tag_nothing():
        return bench.ours("BulkTag", empty_service["name"], select={}, tags=[TAG], allow_empty=True)

    def ingest():
        lake.write([number], comment := uuid4().hex)
        measure = lake.run(bench, "IngestTables", service, source=["*"], only=[key])
        expect("new comment", 1, [comment in bench.bot.ok("GET", path)["description"]])
        return measure

    def ingest_nothing():
        empty = LocalLake(bench.folder / "empty", COLUMNS)
        return empty.run(bench, "IngestTables", "bench_absent", source=["*"], allow_empty=True)

    for doing, work, idle in (("Tagging", tag, tag_nothing), ("Ingesting", ingest, ingest_nothing)):
        ours, peer = map(_median, zip(*((work(), idle()) for _ in range(RUNS)), strict=True))
        yield Row(f"{doing} one named table of {count:,}", ours, "Idle", peer, SecondsOver(0.5))


def _filled(bench, count):
    """The service and its source. The first run fills them."""
    service = f"bench_named_{count}"
    lake = LocalLake(Path(gettempdir(), f"omgov_{service}"), COLUMNS)  # its path tells the source, so it is fixed
    lake.write([] if (lake.folder / "written").exists() else range(count))
    (lake.folder / "written").touch()

    def held():
        return bench.bot.ok("GET", f"/tables?database={service}.default&limit=1")["paging"]["total"]

    if held() != count:
        lake.run(bench, "IngestTables", service, source=["*"])
    expect("tables", count, [held()])
    return service, lake


def _median(measures):
    return sorted(measures, key=attrgetter("seconds"))[len(measures) // 2]
