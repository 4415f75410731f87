"""What the log alone tells, and which of its files that takes."""

import json
import tempfile
import time
import uuid

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.delta import actions as actions_module
from airflow_provider_omgov.sources.delta import replay_pool
from airflow_provider_omgov.sources.delta import table as table_module
from airflow_provider_omgov.sources.stores import LocalFolder
from tests.sources.delta.writing import (
    actions,
    alter,
    commit,
    commits,
    delete_by_vector,
    needing,
    opened,
    rows_of,
    snapshot_of,
    write,
)


@pytest.fixture
def fetched(monkeypatch):
    names = []
    for method in ("open", "read"):

        def noting(store, file, *rest, original=getattr(LocalFolder, method)):  # noqa: B008
            names.append(file.key.rpartition("/")[2].lstrip("0"))
            return original(store, file, *rest)

        monkeypatch.setattr(LocalFolder, method, noting)
    return names


def test_columns_have_their_types_and_comments(folder):
    point = pa.struct([pa.field("x", pa.int16(), metadata={"comment": "East"})])
    fields = [pa.field("id", pa.int64(), False, {"comment": "주문"}), ("at", pa.timestamp("us")), ("point", point)]
    write_deltalake(folder, pa.schema(fields).empty_table(), description="Every order")
    snapshot = snapshot_of(folder)
    id_, at, point = snapshot.table.columns
    assert (snapshot.table.comment, snapshot.table.location) == ("Every order", folder.as_uri())
    assert (id_.data_type, id_.required, id_.comment, at.data_type) == ("LONG", True, "주문", "TIMESTAMP")
    assert [(it.name, it.data_type, it.comment) for it in point.children] == [("x", "INT", "East")]
    assert (rows_of(snapshot), snapshot.facts().rows, snapshot.changed_at()) == ([], 0, None)


def test_describing_reads_only_from_the_last_checkpoint_on(folder, fetched):
    for number in range(5):
        table = write(folder, id=[number])
        if number in (1, 3):
            table.create_checkpoint()
    reader, table = opened(folder)
    reader.describe(table)
    assert set(fetched) == {"3.checkpoint.parquet", "4.json"}
    assert len(reader.sample(table, 9).rows) == 5
    assert {name for name in fetched if not name.startswith("part-")} == {"3.checkpoint.parquet", "4.json"}


def test_a_checkpoint_counts_only_with_all_of_its_parts(folder):
    write(folder, id=[1])
    write(folder, id=[2]).create_checkpoint()
    [whole] = folder.glob("_delta_log/*.parquet")
    rows = pq.read_table(whole)
    whole.write_bytes(b"")
    parts = [whole.with_suffix(f".{part:010}.{len(rows):010}.parquet") for part in range(1, len(rows) + 1)]
    for index, part in enumerate(parts):
        assert sorted(rows_of(snapshot_of(folder))) == [[1], [2]]
        pq.write_table(rows.slice(index, 1), part)
    for file in commits(folder):
        file.unlink()
    assert sorted(rows_of(snapshot_of(folder))) == [[1], [2]]


def test_files_with_no_statistics_give_no_row_count(folder):
    write(folder, id=[1, 2])
    commits(folder)[0].write_text(commits(folder)[0].read_text().replace('"stats"', '"other"'))
    snapshot = snapshot_of(folder)
    assert (snapshot.facts().rows, snapshot.facts().commits, len(rows_of(snapshot))) == (None, [], 2)
    assert snapshot.changed_at() == actions(folder, "commitInfo")[0]["timestamp"]


def nested(levels):
    return {"type": "array", "elementType": nested(levels - 1), "containsNull": True} if levels else "long"


def naming_sidecar(folder, path):
    checkpoint = commits(folder)[-1].with_suffix(f".checkpoint.{uuid.uuid4()}.json")
    checkpoint.write_text(json.dumps({"sidecar": {"path": path, "sizeInBytes": 1, "modificationTime": 1}}))


def add_again(folder):
    vector = {"storageType": "i", "pathOrInlineDv": "", "sizeInBytes": 0, "cardinality": 1}
    commit(folder, {"add": actions(folder, "add")[0] | {"deletionVector": vector}})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda it: commits(it)[1].unlink(), "lacks commit 1"),
        (lambda it: commits(it)[0].unlink(), "lacks commit 0"),
        (lambda it: [file.rename(file.with_suffix(".tmp")) for file in commits(it)], "has no commit"),
        (lambda it: commits(it)[0].write_text("{}"), "could not be decoded"),
        (lambda it: commits(it)[2].write_text('{"add": {"stats": "a secret'), "could not be decoded"),
        (lambda it: commits(it)[2].write_text("[" * 50_000), "could not be decoded"),
        (lambda it: commits(it)[2].write_text(" " * 70_000), "has a line over the limit"),
        (lambda it: commits(it)[2].with_suffix(".checkpoint.parquet").write_text("a secret"), "could not be decoded"),
        (lambda it: commit(it, {"add": {"size": "a secret"}}), "could not be decoded"),
        (lambda it: commit(it, {"metaData": {"id": "1", "schemaString": "a secret"}}), "could not be decoded"),
        (lambda it: commit(it, {"commitInfo": {"timestamp": "a secret"}}), "could not be decoded"),
        (lambda it: commit(it, {"protocol": needing()["protocol"] | {"minReaderVersion": 4}}), "deltalake refuses it"),
        (lambda it: alter(it, lambda fields: fields[0].update(type={"type": "udt", "sqlType": "long"})), "udt"),
        (lambda it: naming_sidecar(it, (it.parent / "other.parquet").as_uri()), "names a sidecar by a path"),
        (lambda it: naming_sidecar(it, "%2E%2E%2Fother.parquet"), "names a sidecar by a path"),
        (lambda it: alter(it, lambda fields: fields.append(fields[0] | {"name": "ID"})), "uplicate.*ID"),
        (lambda it: alter(it, lambda fields: fields[0].update(name="")), "a missing column or name"),
        (lambda it: alter(it, lambda fields: fields[0].update(type=nested(40))), "32 levels"),
        (add_again, "adds a file twice"),
    ],
)
def test_a_broken_log_is_refused_without_its_values(folder, monkeypatch, damage, message):
    monkeypatch.setattr(actions_module, "MAX_LINE_BYTES", 60_000)
    for number in range(3):
        write(folder, id=[number])
    damage(folder)
    with pytest.raises(ContentError, match=message) as raised:
        snapshot_of(folder).facts()
    assert "orders" in str(raised.value)
    assert "secret" not in str(raised.value).replace(str(folder), "")


def test_a_partition_value_that_deltalake_quotes_is_not_shown(folder, capfd):
    write(folder, options={"partition_by": "part"}, part=[1], id=[1])
    commit(folder, {"add": actions(folder, "add")[0] | {"partitionValues": {"part": "hidden"}}})
    with pytest.raises(ContentError, match="could not be decoded") as raised:
        snapshot_of(folder).facts()
    assert "hidden" not in f"{raised.value} {capfd.readouterr()}"


@pytest.mark.parametrize(
    ("ending", "error", "message"),
    [
        ("raise BaseException('hidden')", ContentError, "could not be decoded"),
        ("os.abort()", ContentError, "crashed"),
        ("os.kill(os.getpid(), 9)", SourceError, "was stopped"),
    ],
)
def test_a_crash_in_deltalake_costs_its_table_and_no_named_file_held_the_log(
    folder, tmp_path, monkeypatch, capfd, ending, error, message
):
    write(folder, id=[1])
    (scratch := tmp_path / "scratch").mkdir()
    (fake := tmp_path / "fake").mkdir()
    (fake / "deltalake.py").write_text(
        "import os, pathlib, sys\n"
        "def DeltaTable(view, **options):\n"
        f"    found = [it.is_symlink() for it in pathlib.Path('{scratch}').rglob('*') if it.is_file()]\n"
        f"    pathlib.Path('{fake}/seen').write_text(str((found, 'AWS_SECRET_ACCESS_KEY' in os.environ)))\n"
        "    print('hidden', file=sys.stderr, flush=True)\n"
        f"    {ending}\n"
    )
    replay_pool.stop_idle()
    monkeypatch.syspath_prepend(fake)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a key")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pytest.raises(error, match=message) as raised:
        snapshot_of(folder)
    assert "hidden" not in f"{raised.value} {capfd.readouterr()}"
    assert ((fake / "seen").read_text(), list(scratch.iterdir())) == ("([True], False)", [])


def test_a_log_that_needs_too_much_memory_is_refused(folder, monkeypatch):
    write(folder, id=[1])
    monkeypatch.setattr(replay_pool, "MEMORY_SHARE", 0)
    with pytest.raises(ContentError, match="needs more than the limit of 0 MiB"):
        snapshot_of(folder)


def replaying():
    return [
        it for it in psutil.Process().children() if it.status() != "zombie" and "replay_process" in str(it.cmdline())
    ]


def test_small_tables_share_a_process_that_keeps_no_log_and_is_replaced_if_it_dies_or_grows(folder, monkeypatch):
    write(folder, id=[1])
    write(other := folder.with_name("other"), code=["a"])
    replay_pool.stop_idle()
    assert rows_of(snapshot_of(folder)) == [[1]]
    [process] = replaying()
    open_files = process.num_fds()
    assert rows_of(snapshot_of(other)) == [["a"]]
    assert (replaying(), process.num_fds()) == ([process], open_files)

    process.kill()
    while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
        time.sleep(0.01)
    assert rows_of(snapshot_of(folder)) == [[1]]
    monkeypatch.setattr(replay_pool, "IDLE_BYTES", 0)
    snapshot_of(folder)
    assert replaying() == []


def test_the_stores_error_is_not_taken_for_a_broken_checkpoint(folder, monkeypatch):
    def fail(*_):
        raise SourceError("the store is busy")

    write(folder, id=[1]).create_checkpoint()
    monkeypatch.setattr(LocalFolder, "read", fail)
    with pytest.raises(SourceError, match="the store is busy"):
        snapshot_of(folder)


def compact(folder):
    DeltaTable(folder).optimize.compact()


def vacuum(folder):
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)


def deleting(condition):
    return lambda folder: DeltaTable(folder).delete(condition)


def merge_that_deletes(folder):
    merging = DeltaTable(folder).merge(pa.table({"id": [11]}), "t.id = s.id", source_alias="s", target_alias="t")
    merging.when_matched_delete().execute()


def clean_up(folder):
    DeltaTable(folder).create_checkpoint()
    for file in commits(folder)[:-1]:
        file.unlink()


@pytest.mark.parametrize(
    ("steps", "version", "last_commit"),
    [
        ([], 1, (5, 0)),
        ([compact, vacuum], 1, (5, 0)),
        ([lambda it: DeltaTable(it).alter.set_table_properties({"delta.appendOnly": "true"})], 1, (5, 0)),
        ([lambda it: write(it, id=pa.array([], pa.int64()))], 1, (5, 0)),
        ([lambda it: [commit(it, {"commitInfo": {"operation": "VACUUM END"}}) for _ in range(20)]], 1, (5, 0)),
        ([deleting("id = 11")], 1, (0, 1)),
        ([deleting("id = 1"), compact], 1, (0, 1)),
        ([merge_that_deletes], 1, (0, 1)),
        ([deleting("id >= 10 OR id = 1")], 0, (0, 6)),
        ([deleting("id >= 10"), compact], 0, (0, 5)),
        ([compact, deleting("id >= 10")], 0, (0, 5)),
        ([compact, deleting("id > 10")], 1, (0, 4)),
        ([compact, deleting("id > 11"), deleting("id >= 10")], 0, (0, 2)),
        ([compact, lambda it: delete_by_vector(it, actions(it, "add")[-1], range(5))], 0, (0, 5)),
        ([compact, deleting("id >= 10"), lambda it: DeltaTable(it).restore(2)], 1, (15, 10)),
        ([lambda it: DeltaTable(it).update({"id": "99"}, predicate="id = 11"), deleting("id = 99")], 1, (0, 1)),
        ([lambda it: delete_by_vector(it, actions(it, "add")[-1], range(5))], 0, (0, 5)),
        ([lambda it: DeltaTable(it).restore(0)], 0, (0, 5)),
        ([deleting("id >= 10"), lambda it: DeltaTable(it).restore(1)], 1, (5, 0)),
        ([deleting("id >= 0")], None, (0, 15)),
        ([lambda it: DeltaTable(it).update({"id": "99"}, predicate="id = 1")], 2, (1, 1)),
        ([lambda it: write(it, "overwrite", id=[1, 2])], 2, (2, 15)),
        ([clean_up], 1, (5, 0)),
        ([clean_up, deleting("id = 1")], 1, (0, 1)),
        ([compact, clean_up], None, None),
    ],
)
def test_history_tells_what_changed_and_when_the_newest_rows_came(folder, steps, version, last_commit):
    write(folder, id=range(10))
    write(folder, id=range(10, 15))
    for step in steps:
        step(folder)
    for file in commits(folder):  # a second apart, so that no two have the same time
        lines = [json.loads(line) for line in file.read_text().splitlines()]
        for line in lines:
            line.get("commitInfo", {})["timestamp"] = 1000 * (1 + int(file.stem))
        file.write_text("\n".join(map(json.dumps, lines)))
    snapshot = snapshot_of(folder)
    assert snapshot.changed_at() == (None if version is None else 1000 * (1 + version))
    assert [(it.inserted, it.deleted) for it in snapshot.facts().commits[-1:]] == ([last_commit] if last_commit else [])


def test_history_is_the_newest_commits(folder, monkeypatch):
    monkeypatch.setattr(table_module, "MOST_COMMITS", 2)
    for size in (1, 2, 3):
        write(folder, id=range(size))
    facts = snapshot_of(folder).facts()
    assert ([it.inserted for it in facts.commits], facts.rows) == ([2, 3], 6)
