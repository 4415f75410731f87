"""Real Spark wrote these Delta tables and plain folders, and judges our rows."""

import json
from functools import cache, partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.runtime.sources import store_client
from airflow_provider_omgov.sources.files.reader import FileReader
from tests.sources.delta.writing import counted, rows_of
from tests.sources.iceberg.spark import written
from tests.support.buckets import OnAzure, OnGcs, OnS3

pytestmark = pytest.mark.stack

COLUMNAR = ("parquet", "orc", "avro")
DELTA = ("types", "typed_partitions", "odd_partitions", "vectors", "v2_checkpoint", "mapped_by_name", "mapped_by_id")
TYPED = [
    *(f"delta_{name}" for name in DELTA),
    *(f"{format}_{name}" for format in (*COLUMNAR, "json") for name in ("partitioned", "odd_partitions", "evolved")),
    *(f"{format}_types" for format in COLUMNAR),
]


@cache
def listed():
    reader = FileReader(FileSource(service="lake", uri=(written().folder / "lake").as_uri()), pytest.fail)
    return reader, reader.list_tables()


def opened(name):
    reader, listing = listed()
    return reader, next(it for it in listing.tables if it.key == name), written().folders[name]


def test_each_folder_is_one_table_and_nothing_is_left_out():
    _, listing = listed()
    assert ([it.key for it in listing.tables], listing.failures, listing.skipped) == (sorted(written().folders), {}, {})


@pytest.mark.parametrize("name", TYPED)
def test_our_rows_are_sparks(name):
    reader, table, spark = opened(name)
    snapshot, sample = reader.snapshot(table), reader.sample(table, 50).rows
    assert [column.name for column in snapshot.table.columns] == spark["columns"]
    assert spark["rows"]
    if name == "orc_types":  # Spark stores its instants in ORC's type that has no zone
        spark = json.loads(json.dumps(spark).replace("+00:00", ""))
    assert (counted(rows_of(snapshot)), snapshot.unreadable) == (counted(spark["rows"]), {})
    pa.Table.from_batches(snapshot.batches()).validate(full=True)
    assert len(sample) == min(50, len(spark["rows"]))
    assert counted(sample) <= counted(spark["rows"])
    assert snapshot.facts().rows in (len(spark["rows"]), *[None] * name.startswith(("avro", "json")))
    assert snapshot.changed_at()


@pytest.mark.parametrize("kind", [OnS3, OnGcs, OnAzure])
@pytest.mark.parametrize("name", ["delta_odd_partitions", "delta_vectors", "delta_v2_checkpoint"])
def test_a_delta_table_that_fills_a_bucket_has_the_same_rows(kind, name, monkeypatch):
    bucket = kind(monkeypatch)
    bucket.copy(written().folder / "lake" / name)
    reader = FileReader(FileSource(service="lake", uri=bucket.uri), partial(store_client, bucket.conn_id))
    [table] = reader.list_tables().tables
    assert counted(rows_of(reader.snapshot(table))) == counted(written().folders[name]["rows"])


@pytest.mark.parametrize("name", ["csv_partitioned", "csv_odd_partitions"])
def test_our_csv_cells_are_sparks_as_text(name):
    reader, table, spark = opened(name)
    texts = ([None if cell is None else str(cell) for cell in row] for row in spark["rows"])
    assert counted(rows_of(reader.snapshot(table))) == counted(texts)


@pytest.mark.parametrize("name", ["delta_variants", "delta_shredded"])
def test_a_variant_is_sparks_json(name):
    def parsed(rows):
        texts = {id: (whole, held["inner"]) for id, _, whole, held in rows if id != 8}  # Spark shows bytes in base64
        return {id: [text and json.loads(text) for text in both] for id, both in texts.items()}

    reader, table, spark = opened(name)
    snapshot = reader.snapshot(table)
    assert (parsed(rows_of(snapshot)), snapshot.unreadable) == (parsed(spark["rows"]), {})
    assert snapshot.table.columns[2].data_type == "VARIANT"
    stored = pq.read_schema(next((written().folder / "lake" / name).glob("*.parquet"))).field("v").type
    assert ("typed_value" in str(stored)) == (name == "delta_shredded")


@pytest.mark.parametrize(
    ("name", "checkpoint", "changes", "newest"),
    [
        ("delta_vectors", "*.checkpoint.0000000002.*.parquet", [(3000, 0), (0, 1000), (200, 200), (2, 2)], 3),
        ("delta_v2_checkpoint", "_sidecars/*.parquet", [(30, 0), (10, 0), (0, 10)], 1),
    ],
)
def test_history_is_what_spark_did(name, checkpoint, changes, newest):
    reader, table, _ = opened(name)
    snapshot = reader.snapshot(table)
    commits = snapshot.facts().commits
    assert any((written().folder / "lake" / name / "_delta_log").glob(checkpoint))
    assert ([(it.inserted, it.deleted) for it in commits], snapshot.changed_at()) == (changes, commits[newest].at)


def test_comments_are_sparks():
    reader, commented, _ = opened("delta_types")
    assert reader.describe(commented).comment == "Every type"
    mapped = reader.describe(opened("delta_mapped_by_name")[1])
    assert (mapped.columns[0].comment, [it.column for it in mapped.partitions]) == ("A new one", ["부분"])
