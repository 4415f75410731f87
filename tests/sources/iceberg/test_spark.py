"""Real Spark wrote these tables, and judges our rows. Glue is moto's; the Hive Metastore is a real one."""

import getpass
import json
import socket
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hive_metastore import ThriftHiveMetastore
from thrift.Thrift import TApplicationException

from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.iceberg.rows import freshness
from airflow_provider_omgov.sources.tables import SchemaSpec
from tests.sources.iceberg.reading import only_table, reader_of
from tests.sources.iceberg.spark import written

pytestmark = pytest.mark.stack

FORMATS = ("parquet", "orc", "avro")
TYPES = [f"sql.types_v{version}_{format}" for version in (1, 2, 3) for format in FORMATS]
BY_FORMAT = ("sql.codecs", "sql.deletes", "sql.evolved", "sql.added", "hive.migrated")
TABLES = [
    *TYPES,
    *(f"{name}_{format}" for name in BY_FORMAT for format in FORMATS),
    *("sql.types_partitioned", "sql.vectors", "sql.upgraded", "rest.v1", "rest.v2", "glue.v1", "hive.v1"),
]


def opened(name):
    spark, (catalog, _, table) = written(), name.partition(".")
    return *only_table(spark.catalogs[catalog], include=f"{spark.namespace}.{table}"), spark.tables[name]


def counted(rows):
    return Counter(json.dumps(row, sort_keys=True, ensure_ascii=False) for row in rows)


@pytest.mark.parametrize("name", TABLES)
def test_our_rows_are_sparks(name):
    reader, table, spark = opened(name)
    snapshot = reader.snapshot(table)
    batches = list(snapshot.batches())
    assert snapshot.unreadable == {}
    assert [column.name for column in reader.describe(table).columns] == spark["columns"]
    assert spark["rows"]
    assert counted(row for batch in batches for row in json_rows(batch, len(batch))) == counted(spark["rows"])
    pa.Table.from_batches(batches).validate(full=True)

    sample = reader.sample(table, 50).rows
    assert len(sample) == min(50, len(spark["rows"]))
    assert counted(sample) <= counted(spark["rows"])


@pytest.mark.parametrize("name", TABLES)
def test_what_the_manifests_say_is_true_of_the_rows(name):
    reader, table, spark = opened(name)
    snapshot = reader.snapshot(table)
    facts, rows = snapshot.facts(), pa.Table.from_batches(snapshot.batches())
    has_deletes = any(word in name for word in ("deletes", "vectors", "upgraded", "rest.v2"))
    assert facts.rows == (None if has_deletes else len(spark["rows"]))
    assert snapshot.changed_at()
    for column, known in facts.columns.items():
        values = rows[column].filter(pc.invert(pc.is_null(rows[column], nan_is_null=True)))
        assert known.nulls == len(rows) - len(values), column
        if known.bounds and pa.types.is_temporal(values.type):
            micros = values.cast(pa.timestamp("us")).cast(pa.int64()).to_pylist()
            assert known.bounds == (min(micros) // 1000, max(micros) // 1000), column
        elif known.bounds:
            ends = min(values.to_pylist()), max(values.to_pylist())
            assert known.bounds == tuple(end if isinstance(end, int) else float(end) for end in ends), column


@pytest.mark.parametrize(
    "name", ["sql.variants_parquet", "sql.variants_avro", "sql.variants_shredded", "glue.variants"]
)
def test_variants_are_json(name):
    def parsed(rows):
        return {id: [txt, *(text and [json.loads(text)] for text in (v, held["inner"]))] for id, txt, v, held in rows}

    reader, table, spark = opened(name)
    expected = parsed(spark["rows"])
    if 8 in expected:
        assert expected[8][1:] == [["/wA="]] * 2  # Spark shows bytes as base64
        expected[8][1:] = [["0xff00"]] * 2
    sample = reader.sample(table, 100)
    assert (parsed(sample.rows), sample.unreadable) == (expected, {})
    assert reader.describe(table).columns[2].type_text == "variant"


def test_spark_really_shredded_its_variants():
    [file] = written().folder.glob("sql/*/variants_shredded/data/*.parquet")
    assert "typed_value" in str(pq.read_schema(file).field("v").type)


@pytest.mark.parametrize(
    ("history", "commit"),
    [
        ("empty_append", "before"),
        ("some_deleted", "before"),
        ("some_deleted_by_position", "before"),
        ("new_rows_deleted", "before"),
        ("new_rows_deleted_and_compacted", "before"),
        ("compacted_and_new_rows_deleted", "before"),
        ("old_rows_deleted_and_compacted", "before"),
        ("rolled_back", "before"),
        ("compacted", "before"),
        ("compacted_and_expired", "before"),
        ("some_deleted_and_expired", "before"),
        ("on_a_branch", "before"),
        ("all_deleted", None),
        ("all_deleted_by_position", None),
        ("overwritten_with_nothing", None),
        ("compacted_and_forgotten", None),
        ("appended", "last"),
        ("updated", "last"),
        ("overwritten_with_fewer", "last"),
        ("reloaded_within_range", "last"),
        ("merged_into_fewer", "last"),
    ],
)
def test_a_table_is_as_fresh_as_its_newest_rows(history, commit):
    reader, table, spark = opened(f"sql.history_{history}")
    snapshot = reader.snapshot(table)
    assert snapshot.changed_at() == (commit and spark[commit])
    assert sum(map(len, snapshot.batches())) == len(spark["rows"])


@pytest.mark.parametrize("format", FORMATS)
def test_rows_of_every_type_that_a_delete_copied_are_not_new(format):
    reader, table, spark = opened(f"sql.copied_{format}")
    assert reader.snapshot(table).changed_at() == spark["before"]


def test_past_the_limit_an_overwrite_is_judged_by_its_ranges_alone(monkeypatch):
    monkeypatch.setattr(freshness, "MOST_COMPARED_ROWS", 19)
    reader, table, spark = opened("sql.history_overwritten_with_fewer")
    assert reader.snapshot(table).changed_at() == spark["last"]
    reader, table, _ = opened("sql.history_reloaded_within_range")
    snapshot = reader.snapshot(table)  # it may have been a DELETE, which left only rows of the first commit
    assert snapshot.changed_at() == snapshot.facts().commits[0].at


@pytest.mark.parametrize("catalog", ["sql", "rest", "glue", "hive"])
def test_a_namespace_has_its_comment_and_owner(catalog):
    spark = written()
    listing = reader_of(spark.catalogs[catalog], include=f"{spark.namespace}.*").list_tables()
    assert not listing.failures
    assert listing.describe_schema(spark.namespace) == SchemaSpec(comment="Written by Spark", owner=getpass.getuser())


@pytest.mark.parametrize("catalog", ["sql", "hive"])
def test_an_iceberg_view_is_catalogued(catalog):
    spark = written()
    reader, table = only_table(spark.catalogs[catalog], include=f"{spark.namespace}.iceberg_view")
    view = reader.describe(table)
    assert (view.is_view, view.definition, view.comment) == (True, "SELECT 1 AS one", "One row")


@pytest.mark.parametrize("catalog", ["glue", "hive"])
def test_what_is_not_iceberg_is_counted_as_skipped(catalog):
    spark = written()
    listing = reader_of(spark.catalogs[catalog], include=f"{spark.namespace}.plain_*").list_tables()
    assert listing.tables == []
    assert listing.skipped == {
        f"{spark.namespace}.plain_table": "it is not an Iceberg table",
        f"{spark.namespace}.plain_view": "it is not an Iceberg view",
    }


def test_glue_takes_a_number_of_retries():
    spark = written()
    assert only_table(spark.catalogs["glue"] | {"glue.max-retries": 1}, include=f"{spark.namespace}.v1")


def test_a_second_hive_metastore_stands_in_for_one_that_is_down():
    spark = written()
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        uri = f"thrift://127.0.0.1:{down.getsockname()[1]},{spark.catalogs['hive']['uri']}"
        assert only_table({"uri": uri}, include=f"{spark.namespace}.v1")


def test_a_metastore_without_the_calls_that_hive_4_dropped(monkeypatch):
    def dropped(*arguments):
        raise TApplicationException(TApplicationException.UNKNOWN_METHOD)

    for name in ("get_table", "get_table_objects_by_name"):
        monkeypatch.setattr(ThriftHiveMetastore.Client, name, dropped)
    reader, table, spark = opened("hive.v1")
    assert counted(reader.sample(table, 50).rows) == counted(spark["rows"])
