"""Each work runs our job and its peer, checks that both did all of it, and compares them.

Without `peers` a work yields our rows alone.
"""

from urllib.parse import quote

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


def csv(bench, scale, peers):
    prefix = data.csv_files(count := FILES * scale, FILE_ROWS)
    ours, theirs = new_service(), new_service()
    folder = f"s3://{data.BUCKET}/{prefix}"
    bench.ours("IngestTables", new_service(), source=folder)  # Python compiles what it imports first
    measure = bench.ours("IngestTables", ours, source=folder)
    peer = bench.datalake_connector(theirs, prefix) if peers else None
    for service in (ours, theirs) if peers else (ours,):
        expect(f"tables of 6 columns in {service}", count, (len(it["columns"]) == 6 for it in bench.tables(service)))
    yield Row("CSV ingestion", measure, "Datalake connector", peer, 6)


def profile(bench, scale, peers, *, stock=False):
    prefix = data.csv_files(1, rows := PROFILED_ROWS * scale)
    folder = f"s3://{data.BUCKET}/{prefix}"
    ours, theirs = new_service(), new_service()
    bench.ours("IngestTables", ours, source=folder)
    measure, peer = bench.ours("ProfileTables", ours, source=folder), None
    _expect_profile(bench, ours, rows)
    if stock:
        bench.datalake_connector(theirs, prefix)
        peer = bench.stock_profiler(theirs, prefix)
        _expect_profile(bench, theirs, rows)
    yield Row("CSV profile", measure, "stock profiler", peer, 100)
    if not peers:
        tests = [["*", "columnValuesToBeUnique", "code"], ["*", "columnValuesToBeBetween", "riders", {"minValue": 0}]]
        measure = bench.ours("QualityTests", ours, source=folder, tests=tests)
        expect("passed tests", 2, (status == "Success" for status in bench.verdicts(ours)))
        yield Row("CSV quality tests", measure)
    else:
        scans = [bench.script(name, f"{folder}trips_000.csv") for name in ("our_scan", "bare_profile")]
        counts, seconds = zip(*(it.last_line.rsplit(maxsplit=1) for it in scans), strict=True)
        if counts[0] != counts[1]:
            raise SystemExit(f"The two scans count rows and distinct values differently: {counts}.")
        scan, bare = (Measure(float(took), mebibytes=it.mebibytes) for took, it in zip(seconds, scans, strict=True))
        yield Row("Its scan alone", scan, "bare DuckDB query", bare, 1 / 2)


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


def _expect_profile(bench, service, rows):
    (table,) = bench.tables(service)
    latest = bench.bot.ok(
        "GET", f"/tables/{quote(table['fullyQualifiedName'], safe='')}/tableProfile/latest?includeColumnProfile=true"
    )
    expect(f"rows in the profile of {service}", rows, [latest["profile"]["rowCount"]])
    expect(f"profiled columns in {service}", 6, (bool(column.get("profile")) for column in latest["columns"]))
