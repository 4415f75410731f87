"""`deltalake` wrote these tables, and judges our rows."""

import datetime as dt
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.arrow_types import conform
from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.delta import schema as schema_module
from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.delta.writing import (
    actions,
    alter,
    commit,
    counted,
    delete_by_vector,
    needing,
    opened,
    rename,
    rows_of,
    snapshot_of,
    write,
)


def their_rows(folder):
    table = pa.table(QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT * FROM t").read_all())
    batches = (conform(batch, table.schema) for batch in table.to_batches())
    return [dict(zip(table.column_names, row, strict=True)) for it in batches for row in json_rows(it, len(it))]


@pytest.mark.parametrize("seed", range(2))
def test_any_history_gives_the_writers_rows_and_counts(folder, seed):
    seeded, numbers = random.Random(seed), iter(range(10**6))
    partition = {"partition_by": ["part"] if seed % 2 else None}

    def new(**more):
        ids = [next(numbers) for _ in range(seeded.randint(1, 9))]
        parts = pa.array([seeded.choice(["a b", "역/=%41+", None]) for _ in ids], pa.string())
        nested = [{"xs": [it, None], "txt": f"역 {it}"} if it % 4 else None for it in [1, *ids]]
        return pa.table({"id": ids, "part": parts, "nested": pa.array(nested)[1:], **dict.fromkeys(more, ids)})

    def merge(table):
        source = pa.table({"id": seeded.sample(range(30), 8)})
        merging = table.merge(source, "t.id = s.id", source_alias="s", target_alias="t")
        merging.when_matched_delete("s.id % 2 = 0").when_matched_update({"part": "'merged'"}).execute()

    def clean_up(table):
        table.create_checkpoint()
        table.cleanup_metadata()
        table.vacuum(0, dry_run=False, enforce_retention_duration=False)

    steps = [
        *[lambda table: write_deltalake(table, new(), mode="append", schema_mode="merge")] * 2,
        lambda table: write_deltalake(table, new(**{f"c{table.version()}": 1}), mode="append", schema_mode="merge"),
        lambda table: write_deltalake(table, new(), mode="overwrite", schema_mode="overwrite", **partition),
        lambda table: table.delete(f"id % 3 = {seeded.randrange(3)}"),
        lambda table: table.update({"part": "'updated'"}, predicate=f"id % 4 = {seeded.randrange(4)}"),
        lambda table: table.optimize.compact(),
        merge,
        clean_up,
    ]
    settings = {"delta.logRetentionDuration": "interval 0 days", "delta.enableChangeDataFeed": str(seed == 0).lower()}
    write_deltalake(folder, new(), configuration=settings, **partition)
    before, last = len(their_rows(folder)), snapshot_of(folder).facts().commits[-1].at
    for step in seeded.sample(steps, len(steps)):
        step(DeltaTable(folder))
        snapshot, theirs = snapshot_of(folder), their_rows(folder)
        names, facts = [it.name for it in snapshot.table.columns], snapshot.facts()
        assert counted(dict(zip(names, row, strict=True)) for row in rows_of(snapshot)) == counted(theirs)
        assert (facts.rows, facts.files, snapshot.unreadable) == (len(theirs), len(DeltaTable(folder).file_uris()), {})
        assert sum(it.inserted - it.deleted for it in facts.commits if it.at > last) == len(theirs) - before
        before, last = len(theirs), max([last, *(it.at for it in facts.commits)])


def test_a_partitions_value_has_its_columns_type(folder):
    cases = [
        (True, True),
        (-7, -7),
        (0.1, 0.1),
        (Decimal("12.30"), "12.30"),
        ("a/b=c %20+:역", "a/b=c %20+:역"),
        (b"\xff\x00", "0xff00"),
        (dt.date(2025, 1, 4), "2025-01-04"),
        (dt.datetime.fromisoformat("2025-01-04T05:06:07.000008"), "2025-01-04T05:06:07.000008"),
        (dt.datetime.fromisoformat("2025-01-04T05:06:07+00:00"), "2025-01-04T05:06:07+00:00"),
    ]
    parts = {f"p{index}": [value, None] for index, (value, _) in enumerate(cases)}
    write(folder, options={"partition_by": list(parts)}, **parts, id=[1, 2])
    snapshot = snapshot_of(folder)
    assert counted(rows_of(snapshot)) == counted([[*(shown for _, shown in cases), 1], [*[None] * len(cases), 2]])
    assert ([it.column for it in snapshot.table.partitions], snapshot.facts().partitions) == (list(parts), 2)


@pytest.mark.parametrize("storage", ["u", "i", "p"])
def test_a_deletion_vector_replaces_the_one_before(folder, storage):
    write(folder, id=range(70_000))
    first = delete_by_vector(folder, actions(folder, "add")[0], [0, 1], storage)
    delete_by_vector(folder, first, gone := {0, 1, *range(5, 66_000), 69_999}, storage)
    reader, table = opened(folder)
    snapshot, kept = reader.snapshot(table), [it for it in range(70_000) if it not in gone]
    assert pa.Table.from_batches(snapshot.batches())["id"].to_pylist() == kept
    assert sorted(it["id"] for it in their_rows(folder)) == kept
    assert reader.sample(table, 4).rows == [[2], [3], [4], [66_000]]
    assert snapshot.facts().rows == len(kept)
    assert [(it.inserted, it.deleted) for it in snapshot.facts().commits] == [(70_000, 0), (0, 2), (0, len(gone) - 2)]


def test_a_damaged_or_missing_vector_never_brings_rows_back(folder):
    write(folder, id=[1, 2, 3])
    delete_by_vector(folder, actions(folder, "add")[0], [1])
    [file] = folder.glob("ab/*.bin")
    file.write_bytes(file.read_bytes()[:-5] + b"\x01" + file.read_bytes()[-4:])
    with pytest.raises(ContentError, match="checksum"):
        rows_of(snapshot_of(folder))
    file.unlink()
    with pytest.raises(SourceError, match="was not listed"):
        rows_of(snapshot_of(folder))


def test_a_file_with_other_rows_than_the_log_says_is_refused(folder):
    write(folder, id=[1, 2, 3])
    pq.write_table(pa.table({"id": [1]}), folder / actions(folder, "add")[0]["path"])
    with pytest.raises(ContentError, match="has 1 rows, which is not what the log says"):
        rows_of(snapshot_of(folder))


@pytest.mark.parametrize("path", ["{other}", "../other/{name}", "{own}/../other/{name}", "s3://another/orders/{name}"])
def test_a_file_outside_the_folder_is_not_opened(folder, path):
    write(folder, id=[1])
    write(other := folder.with_name("other"), id=[2])
    [add] = actions(other, "add")
    path = path.format(other=(other / add["path"]).as_uri(), own=folder.as_uri(), name=add["path"])
    commit(folder, {"add": add | {"path": path}})
    snapshot = snapshot_of(folder)
    assert snapshot.facts().rows == 2
    with pytest.raises(ContentError, match="outside its folder, as a shallow clone's"):
        rows_of(snapshot)


def test_an_absolute_path_into_the_folder_is_read(folder):
    write(folder, id=[1])
    [add] = actions(folder, "add")
    commit(folder, {"remove": add}, {"add": add | {"path": f"file:{folder}/{add['path']}"}})
    assert rows_of(snapshot_of(folder)) == [[1]]


def test_a_column_that_was_dropped_and_added_again_has_none_of_its_old_values(folder):
    write(folder, id=[1], secret=["old"])
    rename(folder)
    alter(folder, lambda fields: fields[1]["metadata"].update({"delta.columnMapping.physicalName": "col-2"}))
    assert rows_of(snapshot_of(folder)) == [[1, None]]


def test_mapping_by_id_goes_by_the_files_ids_and_needs_them(folder):
    write(folder, a=[1], b=[2])
    rename(folder, mode="id")
    with pytest.raises(ContentError, match="has no field ids"):
        rows_of(snapshot_of(folder))
    schema = pa.schema(pa.field(name, pa.int64(), metadata={"PARQUET:field_id": id}) for name, id in ("a2", "b1"))
    pq.write_table(pa.table([[2], [1]], schema=schema), folder / actions(folder, "add")[0]["path"])
    assert rows_of(snapshot_of(folder)) == [[1, 2]]


def test_a_type_that_is_not_known_costs_only_its_column(folder):
    write(folder, id=[1], wait=[5], misfit=["a secret"])
    alter(folder, lambda fields: (fields[1].update(type="interval day"), fields[2].update(type="long")))
    reader, table = opened(folder)
    sample = reader.sample(table, 5)
    assert sample.rows == [[1, NOT_READ, NOT_READ]]
    assert (sample.table.columns[1].data_type, sample.table.columns[1].type_text[:12]) == ("UNKNOWN", "interval day")
    assert "interval day" in sample.unreadable["wait"]
    assert "secret" not in json.dumps(sample.unreadable)


@pytest.mark.parametrize(
    ("feature", "named"), [("timeMachine", "timeMachine"), ("catalogManaged", "catalog.?[Mm]anaged")]
)
def test_a_feature_that_deltalake_refuses_is_named(folder, feature, named):
    write(folder, id=[1])
    commit(folder, needing("deletionVectors", feature))
    with pytest.raises(ContentError, match=named):
        snapshot_of(folder)


def test_a_feature_that_only_deltalake_knows_is_named_and_leaves_the_columns(folder, monkeypatch):
    monkeypatch.setattr(schema_module, "_FEATURES", set())
    write(folder, id=[1])
    commit(folder, needing("deletionVectors"))
    reader, table = opened(folder)
    assert "deletionVectors" in reader.describe(table).detected
    with pytest.raises(ContentError, match="not supported: deletionVectors;"):
        reader.sample(table, 5)


def test_a_uniform_table_is_read_by_its_delta_log(folder):
    write(folder, id=[1, 2]).delete("id = 1")
    (folder / "metadata").mkdir()
    for name in ("v1.metadata.json", "snap-1-1-a.avro"):
        (folder / "metadata" / name).write_text("{}")
    assert rows_of(snapshot_of(folder)) == [[2]]


def test_column_mapping_counts_only_if_the_protocol_has_it(folder):
    def give_physical_names(fields):
        fields[0]["metadata"] |= {"delta.columnMapping.physicalName": "col-1", "delta.columnMapping.id": 1}

    write(folder, id=[1, 2])
    alter(folder, give_physical_names, **{"delta.columnMapping.mode": "name"})
    assert [it for batch in snapshot_of(folder).batches() for it in batch["id"].to_pylist()] == [1, 2]
