"""Folders of parts: merged schemas, partitions, facts and cost."""

import os
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.stores import LocalFolder
from airflow_provider_omgov.sources.tables import NOT_READ, ColumnFacts
from tests.sources.files.columnar.support import Read, as_avro, as_orc, as_parquet, only_table, record, refusal


def parts(*tables):
    return {f"t/part-{index}.parquet": as_parquet(it) for index, it in enumerate(tables)}


@pytest.mark.parametrize(
    ("one", "other", "kind", "cells"),
    [
        (pa.array([1], pa.int8()), [2**40], "long", [1, 2**40]),
        ([1], [2.5], "double", [1.0, 2.5]),
        ([None], ["a"], "string", [None, "a"]),
        ([7], [Decimal("1.25")], "decimal(21, 2)", ["7.00", "1.25"]),
        ([Decimal("123.4")], [Decimal("0.001")], "decimal(6, 3)", ["123.400", "0.001"]),
        ([date(2024, 1, 2)], [datetime(2024, 1, 2, 3)], "timestamp", ["2024-01-02T00:00:00", "2024-01-02T03:00:00"]),
        (pa.array([2], "duration[s]"), pa.array([2], "duration[ms]"), "decimal(28, 9)", ["2.000000000", "0.002000000"]),
        ([{"a": 1}], [{"b": "x", "A": 2}], "struct<a: long, b: string>", [{"a": 1, "b": None}, {"a": 2, "b": "x"}]),
        ([[]], [[{"a": 1}]], "list<struct<a: long>>", [[], [{"a": 1}]]),
    ],
)
def test_types_widen(tmp_path, one, other, kind, cells):
    found = Read(tmp_path, parts({"c": one}, {"c": other}))
    assert (found.types, found.rows) == ({"c": kind}, [[cell] for cell in cells])


def test_a_conflict_names_both_parts_and_the_column(tmp_path):
    message = refusal(tmp_path, parts({"s": [{"n": None}]}, {"s": [{"n": 1}]}, {"s": [{"n": "SECRET"}]}))
    assert '"s.n" is long in t/part-1.parquet and string in t/part-2.parquet' in message


def test_a_value_that_the_wider_type_would_round_is_not_read(tmp_path):
    found = Read(tmp_path, parts({"id": [1], "n": [2**53 + 1]}, {"id": [2], "n": [0.5]}))
    assert found.sample.rows == [[1, NOT_READ], [2, NOT_READ]]
    assert "part-0" in found.snapshot.unreadable["n"]


def test_columns_go_by_name_whatever_their_field_ids_or_case(tmp_path):
    def numbered(**columns):
        ids = ({"PARQUET:field_id": str(index)} for index in (1, 2))
        return pa.table(columns, pa.schema(pa.field(it, pa.int64(), False, next(ids)) for it in columns))

    found = Read(tmp_path, parts(numbered(id=[1], a=[2]), numbered(b=[3], ID=[4])))
    assert found.rows == [[1, 2, None], [4, None, 3]]
    assert [(it.name, it.required, it.field_id) for it in found.spec.columns] == [
        ("id", True, None),
        ("a", False, None),
        ("b", False, None),
    ]


def test_names_that_one_part_has_in_two_cases_stay_apart(tmp_path):
    assert Read(tmp_path, parts({"A": ["x"]}, {"a": [1], "A": ["y"]})).rows == [["x", None], ["y", 1]]


def test_parts_that_share_no_column_are_not_one_table(tmp_path):
    assert "part-1.parquet shares no column" in refusal(tmp_path, parts({"a": [1]}, {"b": [1]}))


def test_parts_and_columns_with_no_values_have_no_say(tmp_path):
    (tmp_path / "t").mkdir()
    pd.DataFrame({"id": [], "note": []}).to_parquet(tmp_path / "t/part-0.parquet")
    pd.DataFrame({"id": [1], "note": [np.nan], "x": [np.nan]}).to_parquet(tmp_path / "t/part-1.parquet")
    pd.DataFrame({"id": [2], "note": ["a"]}).to_parquet(tmp_path / "t/part-2.parquet")
    found = Read(tmp_path, {"t/part-3.parquet": b"", "t/part-4.parquet": as_parquet({})})
    assert found.types == {"id": "long", "note": "string", "x": "double"}
    assert found.rows == [[1, None, None], [2, "a", None]]


@pytest.mark.parametrize("format_", ["parquet", "orc", "avro"])
def test_only_a_part_with_rows_makes_its_table_fresh(tmp_path, format_):
    def part(*values):
        if format_ == "avro":
            return as_avro(record(a="long"), [{"a": it} for it in values])
        return {"parquet": as_parquet, "orc": as_orc}[format_]({"a": pa.array(values, pa.int64())})

    empty = Read(tmp_path, {f"t/part-0.{format_}": part()})
    assert (empty.types, empty.snapshot.facts().rows, empty.snapshot.changed_at()) == ({"a": "long"}, 0, None)
    (tmp_path / f"t/part-1.{format_}").write_bytes(part(1))
    os.utime(tmp_path / f"t/part-1.{format_}", (5, 5))
    assert Read(tmp_path).snapshot.changed_at() == 5000


@pytest.mark.parametrize(
    ("texts", "kind", "cells"),
    [
        (["-1", "20", "__HIVE_DEFAULT_PARTITION__"], "long", [-1, 20, None]),
        (["1", "NULL"], "long", [1, None]),
        (["NULL", "a%2Fb"], "string", ["NULL", "a/b"]),
        (["01", "12"], "string", ["01", "12"]),
        (["1.1", "1.10"], "string", ["1.1", "1.10"]),
        (["0.5", "2.0"], "double", [0.5, 2.0]),
        (["9" * 20], "string", ["9" * 20]),
        (["2024-02-29"], "date", ["2024-02-29"]),
        (["2023-02-29"], "string", ["2023-02-29"]),
        (["2024-01-02 03%3A04%3A05"], "timestamp", ["2024-01-02T03:04:05"]),
    ],
)
def test_partition_columns_are_typed_where_nothing_is_lost(tmp_path, texts, kind, cells):
    found = Read(tmp_path, {f"t/p={text}/part-0.parquet": as_parquet({"a": [1]}) for text in texts})
    assert (found.types["p"], [row[1] for row in found.rows]) == (kind, cells)
    assert ([it.column for it in found.spec.partitions], found.snapshot.facts().partitions) == (["p"], len(texts))


def test_a_partition_column_that_files_hold_keeps_their_type(tmp_path):
    files = {"t/m=01/part-0.parquet": as_parquet({"M": [1], "a": [0]}), "t/m=02/part-0.parquet": as_parquet({"a": [0]})}
    found = Read(tmp_path, files)
    assert (found.rows, found.spec.partitions[0].column) == ([[1, 0], [2, 0]], "M")
    assert "partitioned differently" in refusal(tmp_path, {"t/x=1/part-0.parquet": as_parquet({"a": [0]})})


def test_column_facts_are_given_only_where_they_are_exact(tmp_path):
    one = {"n": [5, None], "f": [np.nan, 1.0], "s": ["a", None], "l": [[1], []]}
    other = {"n": [-2], "d": [date(1970, 1, 2)], "t": [datetime(1970, 1, 1, 0, 0, 1)]}
    files = parts(one, other) | {"t/part-2.parquet": as_parquet({"s": ["b"]}, write_statistics=False)}
    assert Read(tmp_path, files).snapshot.facts().columns == {
        "n": ColumnFacts(2, (-2, 5)),
        "d": ColumnFacts(3, (86_400_000, 86_400_000)),
        "t": ColumnFacts(3, (1000, 1000)),
    }


@pytest.fixture
def reads(monkeypatch):
    sizes, read = [], LocalFolder.read
    monkeypatch.setattr(LocalFolder, "read", lambda *args: sizes.append(len(data := read(*args))) or data)
    return sizes


@pytest.fixture(params=["parquet", "orc", "avro"])
def large_file(request):
    """About 6 MB."""
    noise = np.random.default_rng(0)
    cells = [noise.bytes(200) for _ in range(30_000)]
    if request.param == "avro":
        return {"t.avro": as_avro(record(a="bytes"), ({"a": it} for it in cells))}
    return {f"t.{request.param}": {"parquet": as_parquet, "orc": as_orc}[request.param]({"a": cells})}


def test_a_schema_takes_a_few_kilobytes_and_a_sample_less_than_the_file(tmp_path, large_file, reads):
    reader, table = only_table(tmp_path, large_file)
    reader.describe(table)
    assert sum(reads) < 100_000
    assert len(reader.sample(table, 50).rows) == 50
    assert sum(reads) < 4_000_000


@pytest.mark.parametrize("failing", [0, 1, 3])
def test_a_stores_error_comes_out_as_itself(tmp_path, large_file, monkeypatch, failing):
    reader, table = only_table(tmp_path, large_file)
    calls, read = iter(range(1000)), LocalFolder.read

    def flaky(*args):
        if next(calls) == failing:
            raise SourceError("the store is down")
        return read(*args)

    monkeypatch.setattr(LocalFolder, "read", flaky)
    with pytest.raises(SourceError, match=r"^the store is down$"):
        list(reader.snapshot(table).batches())


def test_each_of_many_parts_takes_one_request_and_may_add_a_column(tmp_path, reads):
    reader, table = only_table(tmp_path, parts(*({"id": [n], f"c{n}": [n]} for n in range(300))))
    assert (len(reader.describe(table).columns), len(reads)) == (301, 300)


def test_a_long_value_that_repeats_makes_no_huge_batch(tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 20_000])
    reader, table = only_table(tmp_path, {"t.parquet": as_parquet({"a": repeated}, store_schema=False)})
    sizes = [batch.nbytes for batch in reader.snapshot(table).batches()]
    assert max(sizes) < 20_000_000 < 100_000_000 < sum(sizes)
