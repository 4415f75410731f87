"""For seeded random filters, a scan that skips files and columns gives the same rows as plain SQL on all the data."""

import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyiceberg import transforms

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.sources.pruning import Needs
from tests.sources.iceberg.reading import only_table
from tests.support.lake import sqlite_catalog, sqlite_properties

NOW = datetime(2024, 3, 1, 0, 30, tzinfo=timezone.utc)
MOMENTS = [
    datetime(1969, 12, 31, 23, 59, 59, 999_999),
    datetime(1970, 1, 1),
    datetime(2023, 12, 31, 23, 59, 59, 999_999),
    datetime(2024, 1, 1),
    datetime(2024, 2, 29, 15, 0, 0, 1),
    datetime(2024, 3, 1, 0, 30),
]
VALUES = {
    "n": (pa.int64(), [-11, -10, -1, 0, 9, 10, 2**53, 2**53 + 1]),
    "single": (pa.float32(), [float("-inf"), -0.0, 0.1, 0.7, 16_777_216.0, float("nan")]),
    "double": (pa.float64(), [-1e300, 0.0, 0.1, 0.3, float("inf"), float("nan")]),
    "price": (pa.decimal128(9, 2), [Decimal(it) for it in ("-0.01", "0.00", "0.49", "0.50", "10.65")]),
    "word": (pa.string(), ["a", "ab", "abc", "b" * 70 + "a", "b" * 70 + "b", "it's", "서울", "\uffee", "😀"]),
    "day": (pa.date32(), sorted({it.date() for it in MOMENTS})),
    "naive": (pa.timestamp("us"), MOMENTS),
    "zoned": (pa.timestamp("us", "UTC"), [it.replace(tzinfo=timezone.utc) for it in MOMENTS]),
    "flag": (pa.bool_(), [False, True]),
    "box.size": (pa.int32(), [1, 2, 3]),
}


def part(chance, number, rows=4):
    """In the first six, a column has two neighbouring values, so that each is some file's bound. Others have nulls."""
    columns = {"id": pa.array(range(number * rows, (number + 1) * rows))}
    for name, (kind, values) in VALUES.items():
        neighbours = [values[(number + at % 2) % len(values)] for at in range(rows)]
        others = chance.choices(chance.choice([values, values, [*values, None, None], [None]]), k=rows)
        columns[name] = pa.array(neighbours if number < 6 else others, kind)
    absent = pa.array([chance.random() < 0.2 for _ in range(rows)])
    sizes = pa.array(
        [
            None if gone else it
            for it, gone in zip(columns.pop("box.size").to_pylist(), absent.to_pylist(), strict=True)
        ],
        pa.int32(),
    )
    return pa.table(columns | {"box": pa.StructArray.from_arrays([sizes], ["size"], mask=absent)})


def constant(chance, name):
    value = chance.choice(VALUES[name][1])
    if isinstance(value, date):
        moment = chance.choice(MOMENTS) + timedelta(microseconds=chance.choice([-1, 0, 0, 1]))
        in_seoul = f"TIMESTAMPTZ '{moment + timedelta(hours=9)}+09:00'"
        clock = ["current_date", "current_date - INTERVAL 1 DAY", "now()", "now() - INTERVAL 2 MONTH"]
        return chance.choice([f"'{moment.date()}'", f"TIMESTAMP '{moment}'", in_seoul, chance.choice(clock)])
    if isinstance(value, str):
        return "'" + chance.choice([value, value[:2], value + "z"]).replace("'", "''") + "'"
    if isinstance(value, float):
        return f"'{0.5 if value != value else value}'::DOUBLE"
    return str(
        value if isinstance(value, bool) else value + chance.choice([0, 0, 1, Decimal("0.5"), Decimal("-0.005")])
    )


def condition(chance, names, depth=2):
    if depth and chance.random() < 0.5:
        left, right = (condition(chance, names, depth - 1) for _ in range(2))
        return chance.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])
    name = chance.choice(names)
    one, other = constant(chance, name), constant(chance, name)
    if name in ("naive", "zoned") and chance.random() < 0.3:
        name = chance.choice([f"CAST({name} AS DATE)", f"date_trunc('day', {name})"])
    sign, maybe = chance.choice(["=", "=", "<>", "<", "<=", ">", ">="]), chance.choice(["", "NOT"])
    plain = [f"{name} {sign} {one}", f"{one} {sign} {name}"]
    lists = [
        f"{name} {maybe} IN ({one}, {chance.choice([other, 'NULL'])})",
        f"{name} {maybe} BETWEEN {one} AND {other}",
    ]
    return chance.choice([*plain, *plain, *lists, f"{name} IS {maybe} NULL", f"{name} IS {maybe} DISTINCT FROM {one}"])


def edges(names):
    """A filter for each single value, where a bound that is off by the least step shows."""
    for name in names:
        yield f"{name} IS NULL"
        yield from (f"{name} = '{it}'" for it in VALUES[name][1] if it == it and it != "it's")


def iceberg(folder, parts):
    """Each few commits have another partition spec. Then two columns swap their names, and some rows are deleted."""
    catalog = sqlite_catalog(folder)
    catalog.create_namespace("ns")
    swapped = {"naive": "day", "day": "naive"}
    parts = [it.rename_columns([swapped.get(name, name) for name in it.column_names]) for it in parts]
    table = catalog.create_table("ns.t", parts[0].schema)
    specs = [
        {},
        {"naive": transforms.IdentityTransform(), "n": transforms.TruncateTransform(10)},
        {"zoned": transforms.DayTransform(), "word": transforms.TruncateTransform(2)},
        {"day": transforms.HourTransform(), "n": transforms.BucketTransform(3)},
        {"naive": transforms.MonthTransform(), "word": transforms.BucketTransform(4)},
        {"zoned": transforms.YearTransform(), "price": transforms.TruncateTransform(50)},
        {"naive": transforms.BucketTransform(2), "flag": transforms.IdentityTransform()},
    ]
    for at, spec in enumerate(specs):
        with table.update_spec() as update:
            for old in table.spec().fields:
                update.remove_field(old.name)
            for name, transform in spec.items():
                update.add_field(name, transform, f"p{at}_{name}")
        with table.transaction() as writing:
            # With no bounds in its files, only their partitions can tell.
            writing.set_properties({"write.metadata.metrics.default": "none" if at else "truncate(16)"})
            for rows in parts[:6] if not at else parts[5 + at : 6 + at]:
                writing.append(rows)
    for old, new in (("day", "spare"), ("naive", "day"), ("spare", "naive")):
        table.update_schema().rename_column(old, new).commit()
    reader, ref = only_table(sqlite_properties(folder))
    return reader.snapshot(ref)


def delta(folder, parts):
    for rows in parts:
        deltalake.write_deltalake(folder / "t", rows, mode="append", partition_by=["day"])
    return of_files(folder, "delta")


def mapped_delta(folder, parts):
    rows, configuration = pa.concat_tables(parts), {"delta.columnMapping.mode": "name"}
    deltalake.write_deltalake(folder / "t", rows, partition_by=["zoned", "flag"], configuration=configuration)
    return of_files(folder, "delta")


def hive(folder, parts, format_):
    for at, rows in enumerate(parts):
        layout = {
            "partitioning": ["day", "n"],
            "partitioning_flavor": "hive",
            "existing_data_behavior": "overwrite_or_ignore",
        }
        ds.write_dataset(rows, folder / "t", format=format_, basename_template=f"part-{at}-{{i}}.{format_}", **layout)
    return of_files(folder, format_)


def parquet(folder, parts):
    return hive(folder, parts, "parquet")


def row_groups(folder, parts):
    pq.write_table(pa.concat_tables(parts), folder / "t.parquet", row_group_size=4)
    return of_files(folder, "parquet")


def csv(folder, parts):
    return hive(folder, [it.select(["id", "day", "n", "price"]) for it in parts], "csv")


def orc_files(folder, parts):
    (folder / "t").mkdir()
    for at, rows in enumerate(parts):
        orc.write_table(rows.drop_columns(["naive", "zoned"]), folder / "t" / f"part-{at}.orc")
    return of_files(folder, "orc")


def of_files(folder, format_):
    reader = FileReader(FileSource(service="s", uri=folder.as_uri(), formats=[format_]), lambda: None)
    [ref] = reader.list_tables().tables
    return reader.snapshot(ref)


def by_id(snapshot, names):
    rows = (row for batch in snapshot.batches() for row in batch.select(["id", *names]).to_pylist())
    return {int(row["id"]): row for row in rows}


@pytest.mark.parametrize(
    ("write", "edged", "drawn"),
    [
        (iceberg, VALUES, 50),
        (delta, ["word", "naive", "zoned"], 15),
        (mapped_delta, ["zoned"], 15),
        (parquet, ["word", "naive", "day"], 20),
        (row_groups, ["n", "zoned"], 10),
        (orc_files, ["n", "word", "day"], 10),
        (csv, ["day"], 15),
    ],
)
def test_a_scan_drops_only_rows_that_cannot_match(tmp_path, write, edged, drawn):
    chance = random.Random(write.__name__)
    parts = [part(chance, at) for at in range(12)]
    (folder := tmp_path / "lake").mkdir()
    snapshot = write(folder, parts)
    tops = [it.name for it in snapshot.table.columns]
    names = [it for it in VALUES if it.partition(".")[0] in tops and (write, it) != (csv, "price")]
    filters = [*edges(edged), *(condition(chance, names) for _ in range(drawn))]
    everything, dropped = by_id(snapshot, tops[1:]), 0
    with duckdb.connect() as plain, local_copy(snapshot) as whole:
        plain.register("written", pa.concat_tables(parts))
        plain.execute(
            "SET TimeZone = 'UTC'; PRAGMA disable_optimizer; CREATE TABLE t AS SELECT * REPLACE "
            """(nullif(single::TEXT::DOUBLE, 'NaN') AS single, nullif("double", 'NaN') AS "double") FROM written"""
        )
        for text in filters:
            fixed = text.replace("current_date", f"DATE '{NOW.date()}'").replace("now()", f"TIMESTAMPTZ '{NOW}'")
            expected = {it for (it,) in plain.sql(f"SELECT id FROM t WHERE {fixed}").fetchall()}
            only = RowFilter.of(allowed_sql.condition(text), snapshot.table.columns, NOW)
            chosen, ids = only.applied_to(whole), whole.fields["id"]
            assert {it for (it,) in chosen.all(f"SELECT {ids.value} FROM {chosen.source(ids)}")} == expected, text

            needed = sorted({it.partition(".")[0] for it in only.paths})
            scanned = by_id(snapshot.narrowed(Needs(frozenset(["id", *needed]), only.condition)), needed)
            assert expected <= scanned.keys(), text
            assert all(repr(row[name]) == repr(everything[at][name]) for at, row in scanned.items() for name in needed)
            dropped += len(everything) - len(scanned)
    assert len(everything) == 48
    assert dropped > 0.1 * 48 * len(filters)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("TRY_CAST(dt AS DATE) = '2024-03-01'", {1, 3, 4}),
        ("TRY_CAST(dt AS TIMESTAMP) > '2024-02-29 12:00'", {1, 2, 3, 4}),
        ("NOT TRY_CAST(dt AS DATE) >= current_date", {0, 3, 4}),
        ("TRY_CAST(dt AS DATE) IS NULL", {3, 4, 5}),
        ("date_trunc('day', ts) = '2024-03-01'", {1}),
    ],
)
def test_a_text_is_skipped_only_if_it_is_plainly_another_day(tmp_path, text, ids):
    days = ["2024-02-29", "2024-03-01", "2024-03-02", "2024-3-1", "2024-02-30", None]
    moments = [datetime(2024, 2, 29, 12) + timedelta(it) for it in range(6)]
    deltalake.write_deltalake(
        tmp_path / "t", pa.table({"id": range(6), "dt": days, "ts": moments}), partition_by=["dt"]
    )
    snapshot = of_files(tmp_path, "delta")
    only = RowFilter.of(allowed_sql.condition(text), snapshot.table.columns, NOW)
    assert by_id(snapshot.narrowed(Needs(rows=only.condition)), []).keys() == ids
