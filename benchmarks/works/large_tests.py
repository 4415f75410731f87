"""Two tests of one large table, beside Soda Core on DuckDB: a text column is unique, and a number is not negative."""

import json
import sys
from dataclasses import replace

from benchmarks import trips
from benchmarks.bench import new_service, python_of
from benchmarks.rows import Faster, Row, expect
from tests.support.lake import stack_properties

TESTS = [["*", "columnValuesToBeUnique", "code"], ["*", "columnValuesToBeBetween", "riders", {"minValue": 0}]]


def rows(bench):
    count = bench.sized(3_000_000)
    csv, parquet = (trips.local_file(it, count) for it in ("csv", "parquet"))
    ours = _ours(bench, bench.script, count, {"files": csv.parent.as_uri()})
    yield Row(f"Two tests on {count:,} rows of CSV", ours, "Soda Core", _soda(bench.script, count, csv), Faster(1))

    namespace = trips.iceberg_table(count)
    for name, source, table in (
        ("Parquet", {"files": parquet.parent.as_uri()}, [parquet]),
        ("Iceberg", {"source": [namespace]}, [f"{namespace}.trips", json.dumps(stack_properties())]),
    ):
        script = _without_imports(bench, name)
        ours = [_ours(bench, script, count, source) for _ in range(2)][-1]
        peer = [_soda(script, count, *table) for _ in range(2)][-1]
        yield Row(f"Two tests on {count:,} rows of {name}, without imports", ours, "Soda Core", peer, Faster(2))


def _ours(bench, script, count, source):
    bench.ours("IngestTables", service := new_service(), **source)
    measure = script("task", "QualityTests", service, json.dumps({**source, "tests": TESTS}))
    passed = bench.passed_tests(service)
    expect("passed tests", len(TESTS), [len(passed)])
    expect("unique values", count, (it.get("uniqueCount", 0) for it in passed))
    return measure


def _soda(script, count, *table):
    measure = script("soda_checks", *table, python=python_of("soda"))
    expect("checks that Soda passed on every row", 2, (it == ["PASSED", count] for it in json.loads(measure.last_line)))
    return measure


def _without_imports(bench, label):
    """Like `bench.script`. A script's first run shows what it imports, and later ones do that off the clock."""

    def script(name, *arguments, python=sys.executable):
        modules, times = (bench.folder / f"{label}_{name}.{it}" for it in ("modules", "times"))
        measure = bench.script("after_imports", modules, times, name, *arguments, python=python)
        seconds, cpu_seconds = map(float, times.read_text().split())
        return replace(measure, seconds=seconds, cpu_seconds=cpu_seconds)

    return script
