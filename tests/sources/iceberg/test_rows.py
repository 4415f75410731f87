import datetime as dt
import io
import json
import random
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyiceberg.typedef import Record

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.iceberg.storage import Opener
from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.iceberg.builder import TableBuilder, field, list_of, map_of, stored, struct_of
from tests.sources.iceberg.reading import only_table, opened, sampled
from tests.support import lake

ID = field(1, "id", "long")
UUID = uuid.UUID("1571effb-facd-42a3-90e9-0af522e9b6c2")
POINT = struct_of(field(10, "x", "float"), field(11, "on", "date"))
WATCHED_POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # must outlive every buffer taken from it


@pytest.mark.parametrize(
    ("kind", "values", "cells"),
    [
        ("boolean", [True, False], [True, False]),
        ("long", [2**53, 2**53 + 1, -(2**63)], [2**53, "9007199254740993", "-9223372036854775808"]),
        ("float", [0.1, 3.4e38, float("nan")], [0.1, 3.4e38, "NaN"]),
        ("double", [0.1 + 0.2, float("inf"), float("-inf")], [0.30000000000000004, "Infinity", "-Infinity"]),
        ("decimal(38,10)", [Decimal("9" * 28), Decimal("-1E-10")], ["9" * 28 + ".0000000000", "-0.0000000001"]),
        ("string", ["서울역", "", "a\0b"], ["서울역", "", "a\0b"]),
        ("uuid", [UUID.bytes], [str(UUID)]),
        ("binary", ["역".encode(), b"\xff\0", b"0x41", b""], ["역", "0xff00", "0x30783431", ""]),
        ("fixed[2]", [b"\1\2"], ["0x0102"]),
        ("date", [0, -719163, 2**31 - 1], ["1970-01-01", "0000-12-31", "5881580-07-11"]),
        ("time", [0, 86_399_999_999], ["00:00:00", "23:59:59.999999"]),
        ("timestamp", [-1, 2**63 - 1], ["1969-12-31T23:59:59.999999", "294247-01-10T04:00:54.775807"]),
        ("timestamptz", [0, -(2**63)], ["1970-01-01T00:00:00+00:00", "-290308-12-21T19:59:05.224192+00:00"]),
        ("timestamptz_ns", [1], ["1970-01-01T00:00:00.000000001+00:00"]),
        (POINT, [{"x": 0.1, "on": 1}, {}], [{"x": 0.1, "on": "1970-01-02"}, {"x": None, "on": None}]),
        (list_of(2, POINT), [[], [None, {"x": 1}]], [[], [None, {"x": 1.0, "on": None}]]),
        (list_of(2, list_of(3, "long")), [[[2**60], None, []]], [[[str(2**60)], None, []]]),
        (map_of(2, "int", POINT), [[(1, None)], []], [{"1": None}, {}]),
        (map_of(2, "date", "decimal(3,1)"), [[(0, Decimal("1.5"))]], [{"1970-01-01": "1.5"}]),
        (map_of(2, POINT, "boolean"), [[({"x": 2}, True)]], [{'{"x": 2.0, "on": null}': True}]),
    ],
)
def test_values(tmp_path, kind, values, cells):
    table = TableBuilder(tmp_path, field(1, "c", kind))
    path = table.add([(value,) for value in (values[0], None, *values)])
    table.delete_at([(path, 0)])
    assert sampled(table.commit()) == [[cell] for cell in (None, *cells)]


def test_values_that_other_writers_store_differently(tmp_path):
    table = TableBuilder(
        tmp_path,
        field(1, "text", "string"),
        field(2, "ms", "timestamptz"),
        field(3, "ns", "timestamp"),
        field(4, "small", "int"),
        field(5, "ids", list_of(9, "uuid")),
        field(6, "place", "geometry(srid:4326)"),
    )
    columns = {
        "text": pa.array([b"caf\xe9"]).view(pa.string()),
        "ms": pa.array([1], pa.timestamp("ms")),
        "ns": pa.array([1999], pa.timestamp("ns")),
        "small": pa.array([7], pa.int8()),
        "ids": pa.array([[UUID.bytes, None]], pa.list_(pa.binary(16))),
        "place": pa.array([b"\1\1\0"]),
    }
    table.add(stored(**columns))
    moments = ["1970-01-01T00:00:00.001000+00:00", "1970-01-01T00:00:00.000001"]
    assert sampled(table.commit()) == [["caf\ufffd", *moments, 7, [str(UUID), None], "0x010100"]]


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_columns_follow_their_ids_in_every_format(tmp_path, format):
    point = struct_of(field(10, "x", "float"), field(11, "y", "int"))
    table = TableBuilder(
        tmp_path,
        field(1, "a", "int"),
        field(2, "b", "string"),
        field(3, "ps", list_of(4, point)),
        field(5, "d", "date"),
    )
    points = [Record(0.5, 1)] if format == "avro" else [{"x": 0.5, "y": 1}]
    table.add([(1, "dropped", points, 1), (2, None, None, None)], format=format)
    moved = struct_of(field(11, "x", "long"), field(10, "y", "double"), field(12, "z", "uuid"))
    table.commit().evolve(
        field(3, "qs", list_of(4, moved)), field(6, "b", "string"), field(1, "z", "long"), field(5, "d", "timestamp")
    )
    assert sampled(table) == [[[{"x": 1, "y": 0.5, "z": None}], None, 1, "1970-01-02T00:00:00"], [None, None, 2, None]]


def test_all_batches_have_one_schema(tmp_path):
    table = TableBuilder(tmp_path, field(1, "n", "int", True))
    table.add([(1,)])
    table.commit().evolve(field(1, "n", "long"), field(2, "u", "uuid"), field(3, "m", map_of(4, "string", POINT)))
    table.add([(2, UUID.bytes, [("k", {"x": 1})])])
    reader, ref = opened(table.commit())
    whole = pa.Table.from_batches(reader.snapshot(ref).batches())
    whole.validate(full=True)
    assert whole["u"].to_pylist() == [UUID, None]


def test_older_files_get_the_initial_default(tmp_path):
    table = TableBuilder(tmp_path, ID)
    table.add([(1,)])
    defaults = [
        ("decimal(3,1)", "1.5"),
        ("timestamp_ns", "2020-01-01T00:00:00.000000001"),
        ("uuid", str(UUID)),
        (list_of(20, "date"), ["2020-01-01"]),
        (map_of(21, "string", "int"), {"keys": ["k"], "values": [0]}),
        (struct_of(field(23, "x", "boolean", **{"initial-default": False})), {}),
    ]
    added = [field(n, f"c{n}", kind, **{"initial-default": value}) for n, (kind, value) in enumerate(defaults, 2)]
    table.commit().evolve(*added)
    assert sampled(table) == [[*(value for _, value in defaults[:4]), {"k": 0}, {"x": False}]]


def test_imported_files_go_by_name_mapping_and_partition_values(tmp_path):
    table = TableBuilder(tmp_path, ID, field(2, "day", "date"), field(3, "ps", list_of(4, POINT)))
    table.partition_by(("identity", 2))
    table.add(pa.table({"old_id": [7], "ps": [[{"x": 1.5}]]}), partition=(1,))
    with pytest.raises(SourceError, match="no name mapping"):
        sampled(table.commit())
    element = {"field-id": 4, "names": ["element"], "fields": [{"field-id": 10, "names": ["x"]}]}
    mapping = [{"field-id": 1, "names": ["id", "old_id"]}, {"field-id": 3, "names": ["ps"], "fields": [element]}]
    table.document["properties"]["schema.name-mapping.default"] = json.dumps(mapping)
    assert sampled(table) == [[7, "1970-01-02", [{"x": 1.5, "on": None}]]]


def test_an_empty_table_has_no_rows(tmp_path):
    table = TableBuilder(tmp_path, ID)
    assert sampled(table) == sampled(table.commit()) == []
    table.add([])
    assert sampled(table.commit()) == []


@pytest.mark.parametrize(
    ("encoded", "text"),
    [
        (b"\x00", "null"),
        (b"\x30" + (1).to_bytes(8, "little"), '"1970-01-01T00:00:00.000001+00:00"'),
        (b"\x34" + (253402214400 * 10**6).to_bytes(8, "little"), '"9999-12-31T00:00:00"'),
        (b"\x44" + (10**6).to_bytes(8, "little"), '"00:00:01"'),
        (b"\x4c" + (1).to_bytes(8, "little"), '"1970-01-01T00:00:00.000000001"'),
        (b"\x50" + UUID.bytes, f'"{UUID}"'),
        (b"\x1c" + b"\0" * 6 + b"\xf8\x7f", '"NaN"'),
        (b"\x28\x02" + (-(10**37) - 1).to_bytes(16, "little", signed=True), "-1" + "0" * 35 + ".01"),
        (b"\x18\x01", NOT_READ),  # a long of one byte
        (b"\xfc", NOT_READ),  # a type of the future
    ],
)
def test_variants_that_spark_does_not_judge(tmp_path, encoded, text):
    table = TableBuilder(tmp_path, ID)
    table.add([(1,)])
    table.commit().evolve(ID, field(2, "v", "variant"))
    assert sampled(table) == [[1, None]]
    table.add(stored(id=pa.array([2]), v=pa.array([{"metadata": b"\1\0\0", "value": encoded}])))
    assert sampled(table.commit(), 1) == [[2, text]]


@pytest.mark.parametrize("ending", ["parquet", "manifest.avro", "list.avro"])
@pytest.mark.parametrize("damage", ["lost", "garbled", "cut"])
def test_a_bad_file_is_named(tmp_path, ending, damage):
    table = TableBuilder(tmp_path, ID)
    table.add([(1,)])
    table.commit()
    [file] = tmp_path.glob(f"*.{ending}")
    content = file.read_bytes()
    file.write_bytes(content[:-30] if damage == "cut" else b"not what it should be")
    if damage == "lost":
        file.unlink()
    with pytest.raises(SourceError, match=file.name):
        sampled(table)


def test_keys_that_run_out_in_the_middle_of_a_file_are_replaced():
    class ShortLived(io.BytesIO):
        def read(self, size=-1):
            if self.__dict__.setdefault("began", self.tell()) != self.tell():
                raise PermissionError("expired")
            return super().read(size)

    class Renewing(Opener):
        def open(self, location):
            return ShortLived(b"abcdef")

        def renew(self):
            return True

        def reason(self, error):
            return str(error)

    with Renewing().new_input("file") as file:
        assert [file.read(2) for _ in range(3)] == [b"ab", b"cd", b"ef"]


def test_a_sample_opens_one_manifest_and_one_data_file(tmp_path, opens):
    table = TableBuilder(tmp_path, ID)
    for size in [100_000] * 20 + [1] * 3:
        table.add(stored(id=pa.array(np.arange(size))))
        table.commit()
    assert len(sampled(table, 50)) == 50
    assert [path.rpartition(".")[2] for path in opens] == ["json", "avro", "avro", "parquet"]


def test_a_sample_goes_on_until_it_is_full_and_skips_deleted_files(tmp_path, opens):
    table = TableBuilder(tmp_path, ID)
    gone = table.add([(-1,)] * 10)
    table.delete_at([(gone, position) for position in range(10)])
    for start in range(0, 20, 2):
        table.add([(start,), (start + 1,)])
    assert sampled(table.commit(), 5) == [[0], [1], [2], [3], [4]]
    assert gone not in opens
    assert sum(path.endswith("parquet") for path in opens) == 1 + 3


def test_memory_does_not_grow_with_the_file(tmp_path):
    table = TableBuilder(tmp_path, field(1, "blob", "binary"))
    noise = random.Random(0).randbytes
    path = table.add(stored(blob=pa.array([noise(500) for _ in range(200_000)])))
    assert Path(path).stat().st_size > 100e6
    reader, ref = opened(table.commit())
    usual = pa.default_memory_pool()
    pa.set_memory_pool(WATCHED_POOL)
    try:
        assert len(reader.sample(ref, 50).rows) == 50
    finally:
        pa.set_memory_pool(usual)
    assert 0 < WATCHED_POOL.max_memory() < 8e6
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() - before for _ in reader.snapshot(ref).batches()) < 80e6


@pytest.mark.parametrize("through", [{}, {"type": None, "py-catalog-impl": "pyiceberg.catalog.sql.SqlCatalog"}])
def test_a_table_that_pyiceberg_wrote(tmp_path, through):
    catalog = lake.sqlite_catalog(tmp_path)
    catalog.create_namespace("a.b")
    rows = pa.table({"id": [1, 2, 3], "day": [dt.date(2020, 1, day) for day in (1, 1, 2)]})
    table = catalog.create_table("a.b.t", rows.schema, properties={"comment": "Days"})
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(rows)
    table.delete("id = 1")
    reader, ref = only_table(lake.sqlite_properties(tmp_path) | through)
    sample = reader.sample(ref, 50)
    assert sorted(sample.rows) == [[2, "2020-01-01"], [3, "2020-01-02"]]
    assert sample.table == reader.describe(ref)
    assert (ref.key, sample.table.comment, sample.table.uuid) == ("a.b.t", "Days", str(table.metadata.table_uuid))
