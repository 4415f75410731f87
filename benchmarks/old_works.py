"""Each work runs our job and its peer, checks that both did all of it, and compares them.

Without `peers` a work yields our rows alone.
"""

from benchmarks import data, parsing
from benchmarks.bench import new_service
from benchmarks.process import Measure
from benchmarks.rows import Row, expect

TABLES = 1000
FILES, FILE_ROWS = 45, 140_000
PROFILED_ROWS = 3_000_000
TAG = "PersonalData.Personal"


def iceberg(bench, scale, peers):
    namespaces = data.iceberg_tables(count := TABLES * scale)
    ours, theirs = new_service(), new_service()
    bench.ours("IngestTables", new_service(), source=data.iceberg_tables(TABLES))  # Java is slow until it warms up
    for work, speed, limits in (
        ("First Iceberg ingestion", 4, {}),
        ("The same, nothing changed", 8, {"requests": 15, "writes": 0} if scale == 1 else {"writes": 0}),
    ):
        measure = bench.ours("IngestTables", ours, source=namespaces)
        peer = bench.iceberg_connector(theirs, namespaces) if peers else None
        for service in (ours, theirs) if peers else (ours,):
            expect(
                f"tables of 20 columns in {service}", count, (len(it["columns"]) == 20 for it in bench.tables(service))
            )
        yield Row(work, measure, "Iceberg connector", peer, speed, limits)


def tags(bench, scale, peers):
    namespaces = data.iceberg_tables(count := TABLES * scale)
    ours, theirs = new_service(), new_service()
    services = (ours, theirs) if peers else (ours,)
    for service in services:
        bench.ours("IngestTables", service, source=namespaces)
    for work, speed, limits in (("Tagging", 6, {}), ("The same, already tagged", 0, {"writes": 0})):
        measure = bench.ours("BulkTag", ours, select={}, tags=[TAG])
        peer = bench.script("tag_loop", f"{theirs}.default", TAG) if peers else None
        for service in services:
            labels = (label for table in bench.tables(service) for label in table["tags"])
            expect(f"tagged tables in {service}", count, (label["tagFQN"] == TAG for label in labels))
        yield Row(work, measure, "GET and PATCH loop", peer, speed, limits)


def parse(bench, scale, peers):
    if peers:
        ours, empty = parsing.median_seconds(bench.folder)
        yield Row("Parsing a DAG", Measure(ours), "EmptyOperators", Measure(empty), 1 / 1.1)
