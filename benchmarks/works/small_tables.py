"""Samples, profiles and tests of many small Iceberg tables, where the cost of each table is all that counts."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

from benchmarks import data
from benchmarks.bench import new_service
from benchmarks.rows import Row, Within, expect

BARE = "a bare script on 8 threads"
SAMPLE_ROWS = 50


def rows(bench):
    namespaces = data.iceberg_tables(bench.sized(1000))
    count = len(namespaces) * data.TABLES_PER_NAMESPACE
    ours, theirs = services = new_service(), new_service()
    for service in services:
        bench.ours("IngestTables", service, source=namespaces)

    def both(job, operator, **arguments):
        measure = bench.ours(operator, ours, source=namespaces, **arguments)
        return measure, BARE, bench.script("bare_rows", job, theirs, *namespaces)

    def read_back(service, path):
        paths = [path.format(**table) for table in bench.tables(service)]
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda it: bench.bot.ok("GET", it), paths))

    measures = both("sample", "SampleData")
    for service in services:
        samples = (it["sampleData"]["rows"] for it in read_back(service, "/tables/{id}/sampleData"))
        expect(f"sampled ids in {service}", count * SAMPLE_ROWS, (len({row[0] for row in it}) for it in samples))
    yield Row(f"Sampling {count:,} small tables", *measures, Within(1.5))

    sampling, ingestion = (bench.ours(it, ours, source=namespaces) for it in ("SampleData", "IngestTables"))
    for measure in (sampling, ingestion):
        expect("unchanged tables", count, [json.loads(measure.last_line)["unchanged"]])
    yield Row("The same, unchanged", sampling, "an unchanged ingestion", ingestion, Within(1.5))

    measures = both("profile", "ProfileTables")
    latest = "/tables/{fullyQualifiedName}/tableProfile/latest?includeColumnProfile=true"
    expect("tables with equal profiles", count, map(_agree, *(read_back(service, latest) for service in services)))
    yield Row(f"Profiling {count:,} small tables", *measures, Within(2))

    measures = both("test", "QualityTests", tests=[["*", "columnValuesToBeUnique", "column_1"]])
    whole = (it["uniqueCount"] == data.TABLE_ROWS for it in bench.passed_tests(*services))
    expect("tests that found every row unique", count * len(services), whole)
    yield Row(f"A new test on each of {count:,} small tables", *measures, Within(2))


def _agree(ours, theirs):
    """Whether two tables have the same metrics, with the same values."""
    left, right = _metrics(ours), _metrics(theirs)
    return left.keys() == right.keys() and all(math.isclose(left[it], right[it], abs_tol=1e-9) for it in left)


def _metrics(table):
    found = {"rows": table["profile"]["rowCount"]}
    for column in table["columns"]:
        profile = column["profile"]
        numbers = {name: profile[name] for name in profile.keys() - {"name", "timestamp", "histogram"}}
        numbers |= dict(enumerate(profile.get("histogram", {}).get("frequencies", ())))
        found |= {(column["name"], name): value for name, value in numbers.items()}
    return found
