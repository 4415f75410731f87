"""One unreadable column costs only that column, and no damage gives wrong rows."""

import datetime as dt
import io
import random
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pyorc
import pytest
from pyarrow import orc
from pyiceberg.manifest import DataFileContent

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.iceberg.storage import FileOpener
from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.iceberg.builder import TableBuilder, field, list_of, map_of, stored, struct_of
from tests.sources.iceberg.reading import opened, printed, sampled

ID, NAME = field(1, "id", "long"), field(2, "name", "string")


def read(table):
    reader, ref = opened(table)
    snapshot = reader.snapshot(ref)
    return pa.Table.from_batches(snapshot.batches()), snapshot.unreadable


def spoil_the_end_of(path, column):
    chunk = pq.read_metadata(path).row_group(0).column(column)
    end = (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size
    length = chunk.total_compressed_size // 4
    with Path(path).open("r+b") as file:
        file.seek(end - length)
        file.write(b"\xff" * length)


@pytest.mark.parametrize(
    "kind", ["long", "tensor", struct_of(field(3, "x", "int")), list_of(3, "int"), map_of(3, "int", "int"), "variant"]
)
def test_a_column_that_does_not_fit_its_type(tmp_path, kind):
    table = TableBuilder(tmp_path, ID, field(2, "odd", kind))
    table.add(stored(id=pa.array([1])))
    table.add(stored(id=pa.array([2]), odd=pa.array(["kim@example.com"])))
    rows, unreadable = read(table.commit())
    assert rows.to_pydict() == {"id": [1, 2], "odd": [None, None]}
    assert list(unreadable) == ["odd"]
    assert not any(word in unreadable["odd"] for word in ("kim@", "damaged"))
    assert sampled(table) == [[1, NOT_READ], [2, NOT_READ]]


def test_a_parquet_column_that_breaks_off_midway(tmp_path):
    table, count = TableBuilder(tmp_path, ID, NAME), 200_000
    path = table.add(stored(id=pa.array(range(count)), name=pa.array(f"name {n}" for n in range(count))))
    table.delete_at([(path, 0), (path, count - 2)])
    spoil_the_end_of(path, 1)
    rows, unreadable = read(table.commit())
    assert rows["id"].to_pylist() == [*range(1, count - 2), count - 1]
    assert rows["name"][0].as_py() == "name 1"
    assert Path(path).name in unreadable["name"]

    table.evolve(ID)
    assert read(table)[1] == {}  # a dropped column costs nothing
    table.delete_equal([NAME], [("name 5",)])
    with pytest.raises(ContentError, match="its deletes go by the column name"):
        read(table.commit())


def test_an_imported_avro_file_with_a_union_of_types_and_no_row_count(tmp_path):
    table = TableBuilder(tmp_path, ID, NAME)
    fields = [{"name": "id", "type": "int"}, {"name": "name", "type": ["null", "int", "string"]}]
    with (path := tmp_path / "hive.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, [{"id": 1, "name": "a"}], "bzip2")
    table._stage(DataFileContent.DATA, str(path), "avro", -1)
    mapping = '[{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["name"]}]'
    table.commit().document["properties"]["schema.name-mapping.default"] = mapping
    assert sampled(table) == [[1, NOT_READ]]
    reader, ref = opened(table)
    assert reader.snapshot(ref).facts().rows is None


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_a_file_that_is_cut_anywhere_fails_its_table(tmp_path, format):
    table = TableBuilder(tmp_path, ID, NAME)
    path = Path(table.add([(n, "kim@example.com") for n in range(100)], format=format))
    reader, ref = opened(table.commit())
    content = path.read_bytes()
    after_header = content.find(content[-16:]) + 16 if format == "avro" else 4
    for size in (0, after_header, *random.Random(0).sample(range(len(content)), 20)):
        path.write_bytes(content[:size])
        with pytest.raises(ContentError, match=path.name) as raised:
            list(reader.snapshot(ref).batches())
        assert "kim@" not in printed(raised.value)


def test_a_deletion_vector_with_a_flipped_bit_is_refused(tmp_path):
    table = TableBuilder(tmp_path, ID)
    data = table.add([(1,), (2,)])
    vector = Path(table.commit().delete_by_vector({data: [0]}))
    assert sampled(table.commit()) == [[2]]
    content = bytearray(vector.read_bytes())
    content[-6] ^= 1
    vector.write_bytes(content)
    with pytest.raises(ContentError, match="checksum"):
        sampled(table)


def test_an_encrypted_file_is_called_that(tmp_path):
    table = TableBuilder(tmp_path, ID)
    table.add([(1,)], key_metadata=b"key")
    with pytest.raises(ContentError, match="is encrypted"):
        sampled(table.commit())


def test_a_file_that_has_just_gone_is_worth_another_try(tmp_path):
    table = TableBuilder(tmp_path, ID)
    path = Path(table.add([(1,)]))
    table.commit()
    path.unlink()
    with pytest.raises(SourceError) as raised:
        sampled(table)
    assert not isinstance(raised.value, ContentError)


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_a_failure_of_the_storage_is_never_blamed_on_a_column(tmp_path, monkeypatch, format):
    """Decoders wrap the errors of the stream that they read, so theirs cannot tell the two apart."""

    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() <= broken < self.tell() + size:
                raise ConnectionResetError("the peer hung up")
            return super().read(size)

    table, noise = TableBuilder(tmp_path, ID, field(2, "blob", "binary")), random.Random(0).randbytes
    path = table.add([(n, noise(1000)) for n in range(6000)], format=format)
    reader, ref = opened(table.commit())
    content, usual = Path(path).read_bytes(), FileOpener.open
    broken = len(content) // 2
    monkeypatch.setattr(FileOpener, "open", lambda self, it: Failing(content) if it == path else usual(self, it))
    with pytest.raises(SourceError, match="the peer hung up") as raised:
        list(reader.snapshot(ref).batches())
    assert not isinstance(raised.value, ContentError)


def test_far_timestamps_in_each_stripe_of_a_large_orc_file(tmp_path):
    table = TableBuilder(tmp_path, ID, field(2, "blob", "binary"), field(3, "until", "timestamptz"))
    kinds = {"id": pyorc.BigInt(), "blob": pyorc.Binary(), "until": pyorc.TimestampInstant()}
    for number, kind in enumerate(kinds.values(), start=1):
        kind.set_attributes({"iceberg.id": str(number)})
    noise = random.Random(0).randbytes
    moments = [dt.datetime(9999 if n % 2000 == 1 else 2020, 12, 31, tzinfo=dt.timezone.utc) for n in range(6000)]
    path = tmp_path / "large.orc"
    with path.open("wb") as file, pyorc.Writer(file, pyorc.Struct(**kinds), stripe_size=1 << 20) as writer:
        writer.writerows((n, noise(1000), moment) for n, moment in enumerate(moments))
    assert orc.ORCFile(path).nstripes > 1
    table._stage(DataFileContent.DATA, str(path), "orc", len(moments))
    rows, unreadable = read(table.commit())
    assert (rows["until"].to_pylist(), unreadable) == (moments, {})
