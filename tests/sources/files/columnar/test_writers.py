"""Files as their writers really make them, and files that are broken."""

import io
import json
import random
import zlib
from contextlib import suppress
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyorc
import pytest

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.files.columnar.support import Read, as_avro, as_orc, as_parquet, record, refusal


def test_pandas_row_numbers_are_left_out_but_another_index_is_data(tmp_path):
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "b", None]), "x": [1.5, 0, np.nan]}, index=[7, 1, 3])
    found = Read(tmp_path, {"t.parquet": frame.to_parquet()})
    assert (found.types, found.rows) == ({"kind": "string", "x": "double"}, [["a", 1.5], ["b", 0], [None, None]])
    assert "__index_level_0__" in found.spec.detected
    assert "id" in Read(tmp_path, {"t.parquet": frame.rename_axis("id").to_parquet()}).types
    assert "__index_level_0__" in Read(tmp_path, {"t.parquet": frame.set_axis(list("xyz")).to_parquet()}).types


def test_duckdb(tmp_path):
    uuid = "0f8fad5b-d9cb-469f-a165-70867728950e"
    cells = f"""'{uuid}'::UUID u, '{{"a":1}}'::JSON j, 'x'::ENUM('x') e, MAP {{1: [2]}} m, DATE '12000-01-01' d"""
    duckdb.sql(f"COPY (SELECT {cells}, unnest([1, NULL]) p) TO '{tmp_path}/t' (FORMAT parquet, PARTITION_BY p)")
    assert Read(tmp_path).rows == [[uuid, '{"a":1}', "x", {"1": [2]}, "12000-01-01", p] for p in (1, None)]


def test_an_arrow_dataset(tmp_path):
    rows = pa.table({"n": [1, 2], "city": ["서울 1/2", None]})
    ds.write_dataset(rows, tmp_path / "t", format="parquet", partitioning=["city"], partitioning_flavor="hive")
    assert Read(tmp_path).rows == [[1, "서울 1/2"], [2, None]]


def test_sparks_schema_gives_comments_and_zones(tmp_path):
    declared = [
        {"name": "at", "type": "timestamp", "metadata": {"comment": "When"}},
        {"name": "all", "type": {"type": "array", "elementType": "timestamp"}},
    ]
    notes = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"type": "struct", "fields": declared})}
    far = datetime(9999, 12, 31)
    rows = {"at": [far], "all": [[far]]}
    found = Read(tmp_path, {"t.parquet": as_parquet(rows, notes, flavor="spark", use_compliant_nested_type=False)})
    assert found.rows == [["9999-12-31T00:00:00+00:00", ["9999-12-31T00:00:00+00:00"]]]
    assert found.spec.columns[0].comment == "When"


def test_a_variant_is_json_at_any_depth_and_from_any_writer(tmp_path):
    kind = pa.struct([("value", pa.binary()), pa.field("metadata", pa.binary(), nullable=False)])
    text, cut = ({"value": it, "metadata": b"\1\0\0"} for it in (b"\x05a", b"\x09a"))
    columns = {
        "v": pa.array([text], kind),
        "in": pa.array([{"all": [text]}], pa.struct({"all": pa.list_(kind)})),
        "cut": pa.array([cut], kind),
        "other": [{"value": b"a", "metadata": b"b"}],
    }
    found = Read(tmp_path, {"t.parquet": as_parquet(columns)})
    assert found.sample.rows == [['"a"', {"all": ['"a"']}, NOT_READ, {"value": "a", "metadata": "b"}]]
    assert found.spec.columns[0].data_type == "VARIANT"


@pytest.mark.parametrize(
    ("notes", "first"),
    [({"version": "2.4.8"}, "0001-01-01"), ({"legacyDateTime": ""}, "0001-01-01"), ({}, "0000-12-30")],
)
def test_sparks_julian_dates_are_shown_as_spark_shows_them(tmp_path, notes, first):
    notes = {f"org.apache.spark.{key}": it for key, it in ({"version": "4.0.0"} | notes).items()}
    days = [-719_164, -141_427, None]
    schema = record(
        d=["null", {"type": "int", "logicalType": "date"}],
        n=record("n", all={"type": "array", "items": {"type": "int", "logicalType": "date"}}),
    )
    inner = pa.array([{"all": days[:1]}] * 3, pa.struct({"all": pa.list_(pa.date32())}))
    files = {
        "t.parquet": as_parquet({"d": pa.array(days, pa.date32()), "n": inner}, notes),
        "t.avro": as_avro(schema, [{"d": it, "n": {"all": days[:1]}} for it in days], metadata=notes),
    }
    for name, content in files.items():
        found = Read(tmp_path / name[2:], {name: content})
        assert found.rows == [[it, {"all": [first]}] for it in (first, "1582-10-15", None)]


def test_orc_with_a_union_odd_names_and_a_far_timestamp(tmp_path):
    near, far = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2000, 9999))
    with pyorc.Writer(out := io.BytesIO(), "struct<`a.b`:int,u:uniontype<int,string>,t:timestamp>") as writer:
        writer.writerows([(1, 5, near), (2, "x", far)])
    assert Read(tmp_path, {"t.orc": out.getvalue()}).rows == [
        [1, {"member0": 5, "member1": None}, "2000-01-01T00:00:00"],
        [2, {"member0": None, "member1": "x"}, "9999-01-01T00:00:00"],
    ]


@pytest.mark.parametrize("codec", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_orcs_footer_is_checked_under_each_codec(tmp_path, codec):
    wide = {f"{'a long name ' * 30}{n}": [n] for n in range(250)}  # more than one chunk
    assert Read(tmp_path, {"t.orc": as_orc(wide, compression=codec)}).rows == [list(range(250))]
    kind = "struct<a:" * 201 + "int" + ">" * 201
    compression = pyorc.CompressionKind["NONE" if codec == "uncompressed" else codec.upper()]
    pyorc.Writer(out := io.BytesIO(), kind, compression=compression).close()
    assert "nested too deeply" in refusal(tmp_path, {"t.orc": out.getvalue()})


def test_orcs_nanoseconds_are_not_rounded(tmp_path):
    found = Read(tmp_path, {"t.orc": as_orc({n: pa.array([int(n)], "timestamp[ns]") for n in ("1", "1000")})})
    assert found.sample.rows == [[NOT_READ, "1970-01-01T00:00:00.000001"]]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avros_types_and_docs(tmp_path, codec):
    schema = record(
        day={"type": "int", "logicalType": "date"},
        at={"type": "long", "logicalType": "timestamp-millis"},
        local={"type": "long", "logicalType": "local-timestamp-micros"},
        money={"type": "fixed", "name": "m", "size": 4, "logicalType": "decimal", "precision": 5, "scale": 2},
        again=["null", "m"],
        wide=["int", "long"],
        either=["null", "string", record("a.p", x="int"), record("b.p", y="boolean")],
        other="a.p",
        suit={"type": "enum", "name": "e", "symbols": ["A"]},
    ) | {"doc": "Things"}
    schema["fields"][0]["doc"] = "The day"
    row = {"day": date(2024, 1, 2), "at": 1, "local": 2**62, "money": Decimal("1.50"), "again": Decimal("-2.00")}
    row |= {"wide": 3, "either": {"y": True}, "other": {"x": 1}, "suit": "A"}
    found = Read(tmp_path, {"t.avro": as_avro(schema, [row], codec=codec)})
    moments = ["2024-01-02", "1970-01-01T00:00:00.001000+00:00", "148108-07-06T14:00:27.387904"]
    either = {"member0": None, "member1": None, "member2": {"y": True}}
    assert found.rows == [[*moments, "1.50", "-2.00", 3, either, {"x": 1}, "A"]]
    assert (found.spec.comment, found.spec.columns[0].comment) == ("Things", "The day")


def test_avro_values_that_are_not_records(tmp_path):
    assert Read(tmp_path, {"t.avro": as_avro("string", ["a"])}).rows == [["a"]]


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def one_block(schema, count, data, codec="null"):
    header = as_avro(schema, [], codec=codec)
    return header + varint(2 * count) + varint(2 * len(data)) + data + header[-16:]


CHAIN = record(id="int", chain=record("link", next=["null", "link"]))
NO_ITEMS = record(a={"type": "array", "items": "null"})


def test_an_avro_array_that_is_always_empty_is_read(tmp_path):
    assert Read(tmp_path, {"t.avro": as_avro(NO_ITEMS, [{"a": []}])}).rows == [[[]]]


def test_a_recursive_avro_column_is_not_read(tmp_path):
    found = Read(tmp_path, {"t.avro": as_avro(CHAIN, [{"id": 1, "chain": {"next": {"next": None}}}])})
    assert found.sample.rows == [[1, NOT_READ]]
    assert "contains itself" in found.sample.unreadable["chain"]


def test_text_that_is_not_utf8_is_not_read(tmp_path):
    found = Read(tmp_path, {"t.parquet": as_parquet({"id": [1], "s": pa.array([b"SECRET\xff"]).view(pa.string())})})
    assert found.sample.rows == [[1, NOT_READ]]
    assert "SECRET" not in found.sample.unreadable["s"]


def deep_parquet(levels):
    groups = b"\x35\x02\x18\x01a\x15\x02\x00" * levels
    footer = b"\x15\x02\x19\xfc" + varint(levels + 1) + groups + b"\x15\x02\x25\x02\x18\x01a\x00\x16\x00\x19\x0c\x00"
    return b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"


def deep_orc(levels):
    kinds = [b"\x08\x0c\x10" + varint(level + 1) + b"\x1a\x01a" for level in range(levels)] + [b"\x08\x03"]
    footer = b"\x08\x03\x10\x03" + b"".join(b"\x22" + varint(len(it)) + it for it in kinds) + b"\x30\x00"
    script = b"\x08" + varint(len(footer)) + b"\x10\x00\x22\x02\x00\x0c\x28\x00\x82\xf4\x03\x03ORC"
    return b"ORC" + footer + script + bytes([len(script)])


def doubling_avro():
    schema = record("r0", a="int")
    for level in range(1, 60):
        schema = record(f"r{level}", a=schema, b=f"r{level - 1}")
    text = json.dumps(schema).encode()
    return b"Obj\1\2\x16avro.schema" + varint(2 * len(text)) + text + b"\0" * 17


ACID = {name: [1] for name in ("operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row")}
REFUSED = {
    "empty.parquet": (lambda: b"", "is empty"),
    "text.parquet": (lambda: b"SECRET,b\n1,2\n", "does not end as a Parquet file"),
    "text.orc": (lambda: b"SECRET,b\n1,2\n", "could not be decoded"),
    "text.avro": (lambda: b"SECRET,b\n1,2\n", "does not start as an Avro file"),
    "encrypted.parquet": (lambda: b"PARE\0\0\0\0PARE", "is encrypted"),
    "iceberg.parquet": (lambda: as_parquet({"a": [1]}, {"iceberg.schema": "{}"}), "IcebergSource"),
    "iceberg.avro": (lambda: as_avro(record(a="int"), [], metadata={"iceberg.schema": "{}"}), "IcebergSource"),
    "acid.orc": (lambda: as_orc(ACID), "Hive ACID"),
    "twice.parquet": (lambda: as_parquet(pa.table([[1], [2]], ["a", "a"])), 'two columns named "a"'),
    "none.parquet": (lambda: as_parquet({}), "has no columns"),
    "wide.avro": (lambda: as_avro(record(**{f"c{n}": "int" for n in range(16_385)}), []), "limit of 16,384"),
    "deep.parquet": (lambda: deep_parquet(40), "limit of 32 levels"),
    "deeper.parquet": (lambda: deep_parquet(100_000), "nested too deeply"),
    "deep.orc": (lambda: deep_orc(40), "limit of 32 levels"),
    "deeper.orc": (lambda: deep_orc(100_000), "nested too deeply"),
    "doubling.avro": (doubling_avro, "limit of 200,000 types"),
    "chain.avro": (lambda: one_block(CHAIN, 1, b"\2" * 200_000 + b"\0"), "could not be decoded"),
    "endless.avro": (lambda: one_block(NO_ITEMS, 1, varint(2**60) + b"\0"), "can hold nothing"),
    "count.avro": (lambda: one_block(record(a="null"), 2**60, b""), "could not be decoded"),
    "short.avro": (lambda: one_block(record(a="int"), 1, b"\2\2"), "could not be decoded"),
    "bomb.avro": (lambda: one_block(record(a="int"), 1, zlib.compress(bytes(65 << 20), 1)[2:], "deflate"), "64 MiB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_is_refused_with_the_cause(tmp_path, name):
    make, cause = REFUSED[name]
    message = refusal(tmp_path, {name: make()})
    assert name in message
    assert cause in message


@pytest.mark.parametrize("format_", ["parquet", "orc", "avro"])
def test_damage_anywhere_gives_rows_or_a_content_error(tmp_path, format_):
    rows, dice = pa.table({"n": range(20), "s": ["SECRET"] * 20, "l": [[1, 2]] * 20}), random.Random(format_)
    schema = record(n="long", s="string", l={"type": "array", "items": "long"})
    whole = {"parquet": as_parquet(rows), "orc": as_orc(rows), "avro": as_avro(schema, rows.to_pylist())}[format_]
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.randrange(256)
        with suppress(ContentError):
            Read(tmp_path, {f"t.{format_}": bytes(damaged)})
    assert "could not be decoded" in refusal(tmp_path, {f"t.{format_}": whole[:-9]})
