"""The quick ways to a table's metrics must give what the careful ways give."""

import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from airflow_provider_omgov.common.capacity import Capacity
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.measuring import database, statistics
from airflow_provider_omgov.jobs.rows.measuring import local_copy as copying
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.jobs.rows.measuring.text_parsers import parsers, read_plain
from airflow_provider_omgov.sources.arrow_types import columns_of, plain
from airflow_provider_omgov.sources.tables import ColumnSpec, Snapshot, TableSpec

NUMBERS = [
    *("0", "-0", "007", "+1", "0x1F", "1\n2", "1\n", " 1", "1.", ".5", "1,5", "1.500", "1e3", "nan", "-0.0", "١"),
    *(str(2**63 - 1), str(2**63), str(-(2**63)), str(2**53 + 1), "9" * 400, f"0.{'0' * 400}1", "0.1" + "7" * 30),
]
DAYS = ["2024-02-29", "2023-02-29", "0001-01-01", "0000-01-01", "9999-12-31", "1969-12-31", "2024-13-01"]
CLOCKS = ["00:00:00", "23:59:59", "24:00:00", "23:59:60", "01:02:03.5", "01:02:03.123456", "01:02:03.1234567", "1:02"]
ZONES = ["", "Z", "+09:00", "-03:30", "-00:30", "+24:00", "+01:60", "+09"]
MOMENTS = [*DAYS, *(f"{day}{gap}{clock}{zone}" for day in DAYS for gap in "T " for clock in CLOCKS for zone in ZONES)]


@pytest.mark.parametrize(
    ("data_type", "decimal", "cells"),
    [("INT", ".", NUMBERS), ("FLOAT", ".", NUMBERS), ("FLOAT", ",", NUMBERS), ("DATETIME", ".", MOMENTS)],
)
def test_arrow_reads_a_plain_cell_as_the_sql_does(data_type, decimal, cells):
    quick = {cell: read_plain(pa.array([None, cell]), data_type, decimal) for cell in cells}
    quick = {cell: values[1] for cell, values in quick.items() if values is not None}
    with duckdb.connect() as connection:
        given = connection.from_arrow(pa.table({"cell": list(quick)}))
        careful = pa.table(given.project(parsers("cell", data_type, decimal)[0][1])).column(0)
    assert [cell for cell, value in zip(quick, careful, strict=True) if value != quick[cell]] == []
    assert 4 <= len(quick) < len(cells)


def snapshot_of(columns, rows_in_a_batch):
    schema = pa.schema(pa.field(name, pa.string(), metadata={"type": kind}) for name, (kind, _) in columns.items())
    table = pa.table([cells for _, cells in columns.values()], schema=schema)
    specs = tuple(ColumnSpec(name=name, data_type=kind, type_text="") for name, (kind, _) in columns.items())
    return Snapshot(TableSpec(columns=specs, version=""), None, lambda: iter(table.to_batches(rows_in_a_batch)))


@pytest.mark.parametrize("rows_in_a_batch", [2, 6])
def test_the_whole_column_decides_wherever_its_odd_cells_are(monkeypatch, rows_in_a_batch):
    monkeypatch.setattr(copying, "_GROUP_BYTES", 0)
    monkeypatch.setattr(copying, "_GROUP_BYTES_A_COLUMN", 0)
    columns = {
        "fraction": ("INT", ["1", "2", None, " ", "2.0", "0.5"]),
        "word": ("INT", ["N/A", "1", "2", "2", "N/A", "1,000"]),
        "days": ("DATETIME", ["1970-01-02", "1970-01-03", "2/1/1970", None, "13/1/1970", "soon"]),
        "either": ("DATETIME", ["1970-01-02", "1970-01-03", None, None, "2/1/1970", None]),
    }
    with copying.local_copy(snapshot_of(columns, rows_in_a_batch)) as copy:
        metrics = profile_columns(copy).values()
        assert copy.cells([0, 5]) == [[cells[row] for _, cells in columns.values()] for row in (0, 5)]
    names = ("valuesCount", "validCount", "distinctCount", "uniqueCount", "max", "maxLength")
    assert [tuple(map(it.get, names)) for it in metrics] == [
        (4, 4, 3, 2, 2, None),
        (6, 4, 4, 2, 1000, None),
        (5, 4, 4, 3, 12 * 86_400_000, None),
        (3, None, 3, 3, None, 10),
    ]
    assert copy.describe_notes() == [
        "fraction is INT but holds fractions",
        "word has 2 value(s) that are not INT",
        "days has 1 value(s) that are not DATETIME",
        "either could have the day or the month first, so it is read as text",
    ]


def test_a_wide_table_is_measured_from_narrow_files():
    columns = {f"c{n}": ("INT", [str(n), None, "x" if n % 2 else str(n + 2)]) for n in range(100)}
    with copying.local_copy(snapshot_of(columns, 2)) as copy:
        assert [it["max"] for it in profile_columns(copy).values()] == [n if n % 2 else n + 2 for n in range(100)]
        assert copy.cells([2]) == [[cells[2] for _, cells in columns.values()]]
        assert max(Counter(it.view for it in copy.fields.values()).values()) == 32


def test_the_fields_of_a_wide_struct_are_spread_too():
    children = tuple(ColumnSpec(name=f"f{n}", data_type="LONG", type_text="") for n in range(70))
    spec = TableSpec(columns=(ColumnSpec(name="s", data_type="STRUCT", type_text="", children=children),), version="")
    row = {child.name: n for n, child in enumerate(children)}
    with copying.local_copy(Snapshot(spec, None, lambda: iter(pa.table({"s": [None, row]}).to_batches()))) as copy:
        metrics = profile_columns(copy).values()
        assert [(it["nullCount"], it.get("max")) for it in metrics] == [(1, None), *((1, n) for n in range(70))]
        assert (copy.cells([0, 1]), len(copy.bundles)) == ([[None], [row]], 4)


def test_a_table_of_too_many_columns_is_refused_unread():
    columns = tuple(ColumnSpec(name=f"c{n}", data_type="INT", type_text="") for n in range(20_001))
    snapshot = Snapshot(TableSpec(columns=columns, version=""), None, None)
    with pytest.raises(ConfigurationError, match="at most 20,000"), copying.local_copy(snapshot):
        pass


def typed_snapshot(table):
    table = table.cast(pa.schema(it.with_type(plain(it.type)) for it in table.schema))
    return Snapshot(TableSpec(columns=columns_of(table.schema)), None, lambda: iter(table.to_batches()))


def mixed_table(seed, rows):
    r = random.Random(seed)
    makers = {
        "key": lambda n: f"k{n}",
        "nearly": lambda n: f"k{n if r.random() < 0.9 else r.randrange(rows)}",
        "few": lambda n: r.choice(["a", "A", "", "a "]),
        "flag": lambda n: n % 2 == 0,
        "money": lambda n: Decimal(10**20) + Decimal(r.randrange(rows * 5)) / 100,
        "count": lambda n: r.randrange(-50, 50),
        "huge": lambda n: 2**60 + r.randrange(5000),
        "share": lambda n: r.choice([0.0, -0.0, math.nan, math.inf]) if n % 9 == 0 else r.random(),
        "items": lambda n: [r.randrange(rows * 5), None],
    }
    return pa.table(
        {name: [make(n) if r.random() < 0.9 else None for n in range(rows)] for name, make in makers.items()}
    )


@pytest.mark.parametrize("limit", [1, 1000, 10**6])
def test_sorts_in_memory_give_what_queries_give(monkeypatch, limit):
    snapshot = typed_snapshot(mixed_table(limit, 300))
    monkeypatch.setattr(copying, "_CELLS_A_SHARE", limit)
    monkeypatch.setattr(copying, "_TINY_BYTES", limit)
    with copying.local_copy(snapshot) as copy:
        quick = [profile_columns(copy), profile_columns(copy.sampled(100))]
    monkeypatch.setattr(statistics, "fits_in_memory", lambda rows: False)
    with copying.local_copy(snapshot) as copy:
        assert [profile_columns(copy), profile_columns(copy.sampled(100))] == quick


@pytest.mark.parametrize("kinds", [3000, 1000])
def test_a_few_rows_of_long_texts_fit_in_memory(monkeypatch, kinds):
    monkeypatch.setattr(database, "capacity", lambda: Capacity(1, 256 << 20))
    texts = pa.array([str(n % kinds).ljust(1000) for n in range(3000)], pa.large_string())
    with copying.local_copy(typed_snapshot(pa.table({f"c{n}": texts for n in range(16)}))) as copy:
        assert {it["distinctCount"] for it in profile_columns(copy).values()} == {kinds}


def test_values_that_share_a_hash_are_told_apart(monkeypatch):
    monkeypatch.setattr(copying, "_TINY_BYTES", 0)
    words = ["a", "b", "b", None, *("x" * length for length in range(2, 9))]
    with copying.local_copy(typed_snapshot(pa.table({"word": words}))) as copy:
        copy.all("CREATE TEMP MACRO hash(it) AS length(it)::UBIGINT")
        assert copy.one("SELECT hash('a')") == (1,)
        metrics = profile_columns(copy)["word"]
    assert (metrics["distinctCount"], metrics["uniqueCount"]) == (9, 8)


def test_a_small_table_takes_three_queries_and_no_database_of_its_own(monkeypatch):
    snapshot, queries = typed_snapshot(mixed_table(1, 100)), []
    with copying.local_copy(snapshot):
        monkeypatch.setattr(duckdb, "connect", None)
    source = copying.LocalCopy.source
    monkeypatch.setattr(copying.LocalCopy, "source", lambda *it: queries.append(1) or source(*it))
    with copying.local_copy(snapshot) as copy:
        assert len(profile_columns(copy)) == 9
    assert len(queries) == 3


def test_tables_that_are_measured_side_by_side_keep_their_own_rows():
    def greatest(number):
        with copying.local_copy(typed_snapshot(pa.table({"n": [number]}))) as copy:
            return profile_columns(copy)["n"]["max"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(greatest, range(24))) == list(range(24))
