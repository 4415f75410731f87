"""Inputs of odd shapes, each at two sizes. A sandbox serves, as the work is the task's own."""

import json
from functools import partial
from itertools import pairwise
from urllib.parse import quote

import yaml

from benchmarks import odd_tables
from benchmarks.bench import new_service
from benchmarks.growth import COLUMNS, growth, links, put_tables
from benchmarks.odd_tables import FEW_ROWS
from benchmarks.rows import expect
from tests.support.payloads import tags_of

ONLY_ON_SANDBOX = True
TAG = "PersonalData.Personal"
_FILES = (
    ("a Parquet file of {:,} columns", odd_tables.wide_parquet, 5000, lambda _: FEW_ROWS),
    ("a folder of {:,} tiny CSV parts", odd_tables.csv_parts, 2000, lambda parts: parts * FEW_ROWS),
    ("a Delta table of {:,} commits", odd_tables.delta_log, 2000, lambda commits: commits * FEW_ROWS),
    ("a workbook of {:,} rows", odd_tables.workbook, 100_000, lambda rows: rows),
    ("JSON Lines of {:,} rows", odd_tables.json_lines, 500_000, lambda rows: rows),
)
"""Each with its size, and the number of rows that a size gives."""


def rows(bench):
    for name, write, size, row_count in _FILES:
        yield from growth(bench, partial(_files, name, write, row_count), size)
    yield from growth(bench, _history, 10_000)
    yield from growth(bench, _wide_rules, 5000)
    yield from growth(bench, _script, 2000)
    yield from growth(bench, _contracts, 100)


def _files(name, write, row_count, bench, size):
    source = {"files": odd_tables.in_bucket(write, size)}
    yield f"Profiling {name.format(size)}", _profile(bench, source, row_count(size))


def _history(bench, snapshots):
    source = {"source": [odd_tables.iceberg_history(snapshots)]}
    yield f"Profiling an Iceberg table of {snapshots:,} snapshots", _profile(bench, source, FEW_ROWS)


def _profile(bench, source, row_count):
    bench.ours("IngestTables", service := new_service(), **source)
    measure = bench.ours("ProfileTables", service, **source)
    [table] = bench.tables(service)
    route = f"/tables/{quote(table['fullyQualifiedName'], safe='')}/tableProfile/latest?includeColumnProfile=true"
    latest = bench.bot.ok("GET", route)
    expect("profiled rows", row_count, [latest["profile"]["rowCount"]])
    expect("profiled columns", len(table["columns"]), (bool(it.get("profile")) for it in latest["columns"]))
    return measure


def _wide_rules(bench, columns):
    source, target = put_tables(bench, service := new_service(), 2, columns)
    rule = {"select": {"service": service, "table": "t0", "column": "*"}, "tags": [TAG], "propagate": True}
    edge = {"source": source, "target": target, "columns": {f"c{it}": [f"c{it}"] for it in range(columns)}}
    rules = {"name": service, "rules": {"personal": rule}, "edges": [edge]}
    (file := bench.folder / f"{service}.yaml").write_text(yaml.safe_dump(rules))
    measure = bench.script("command", "apply", str(file))
    expect(
        "tagged columns",
        2 * columns,
        (TAG in tags_of(it) for table in bench.tables(service) for it in table["columns"]),
    )
    yield f"`omgov apply`: tagging {columns:,} columns, linking them and carrying the tags", measure


def _script(bench, statements):
    tables = put_tables(bench, service := new_service(), statements // 10 + 1)
    pairs, values = list(pairwise(tables)), [f"c{it}" for it in range(COLUMNS)]
    sql = (
        f"INSERT INTO {target.split('.', 2)[2]} SELECT {', '.join(values[turn:] + values[:turn])} "
        f"FROM {source.split('.', 2)[2]} WHERE c0 > {turn};\n"
        for turn in range(10)
        for source, target in pairs
    )
    (file := bench.folder / "script.sql").write_text("".join(sql))
    measure = bench.script("sql_lineage", service, str(file))
    expect("column links", statements * COLUMNS, links(bench, service, pairs))
    yield f"Lineage from a script of {statements:,} statements", measure


def _contracts(bench, count):
    (folder := bench.folder / (service := new_service())).mkdir()
    files = []
    for number in range(count):
        (folder / f"t{number}.csv").write_text("id,amount\n" + "".join(f"{it},1\n" for it in range(100)))
        schema = [{"name": "id", "required": True}, {"name": "amount"}]
        contract = {
            "table": f"t{number}.csv",
            "schema": schema,
            "tests": [{"test": "columnValuesToBeUnique", "column": "id"}],
        }
        (file := bench.folder / f"{service}_{number}.yaml").write_text(json.dumps(contract))
        files.append(str(file))
    bench.ours("IngestTables", service, files=folder.as_uri())
    measure = bench.ours("QualityTests", service, files=folder.as_uri(), contract=files)
    stored = (
        bench.bot.ok("GET", f"/dataContracts/entity?entityId={it['id']}&entityType=table")
        for it in bench.tables(service)
    )
    results = (bench.bot.ok("GET", f"/dataContracts/{it['id']}/results/latest") for it in stored)
    expect("kept contracts", count, (it["contractExecutionStatus"] == "Success" for it in results))
    yield f"Storing and checking {count:,} contracts", measure
