"""When a table's newest rows were written, after deletes and rewrites by pyiceberg."""

import json
import random
import time
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.transforms import TruncateTransform
from pyiceberg.types import LongType, NestedField

from airflow_provider_omgov.sources.iceberg.rows import freshness
from tests.sources.iceberg.reading import only_table
from tests.support import lake


class History(NoopCatalog):
    """A table of ids, which remembers when each was written. It is its own catalog."""

    def __init__(self, folder: Path, *, partitioned: bool = False):
        super().__init__("history")
        spec = PartitionSpec(*[PartitionField(1, 1000, TruncateTransform(10), "tens")] * partitioned)
        schema = Schema(NestedField(1, "id", LongType()))
        metadata = new_table_metadata(schema, spec, UNSORTED_SORT_ORDER, f"file://{folder}")
        self.table = Table(("ns", "t"), metadata, "unsaved", load_file_io({}, metadata.location), self)
        self.folder, self.written, self.compactions = folder, {}, set()

    def commit_table(self, table, requirements, updates):
        time.sleep(0.002)  # no two commits in one millisecond
        metadata = update_table_metadata(table.metadata, updates)
        return CommitTableResponse(metadata=metadata, metadata_location="unsaved")

    def append(self, start, stop):
        self.table.append(pa.table({"id": range(start, stop)}))
        self.written |= dict.fromkeys(range(start, stop), self.table.current_snapshot().timestamp_ms)

    def delete(self, start, stop):
        if gone := self.written.keys() & range(start, stop):
            self.table.delete(f"id >= {start} and id < {stop}")
            self.written = {key: at for key, at in self.written.items() if key not in gone}

    def compact(self):
        """pyiceberg has no compaction, so this is an overwrite that `changed_at` relabels."""
        if not self.written:
            return
        scan = self.table.scan()
        with self.table.transaction() as transaction, transaction.update_snapshot().overwrite() as rewrite:
            for task in scan.plan_files():
                rewrite.delete_data_file(task.file)
            for file in _dataframe_to_data_files(self.table.metadata, scan.to_arrow(), self.table.io):
                rewrite.append_data_file(file)
        self.compactions.add(self.table.current_snapshot().snapshot_id)

    def changed_at(self):
        document = json.loads(self.table.metadata.model_dump_json())
        for snapshot in document["snapshots"]:
            if snapshot["snapshot-id"] in self.compactions:
                snapshot["summary"]["operation"] = "replace"
        (path := self.folder / "last.metadata.json").write_text(json.dumps(document))
        lake.register(self.folder, "ns.t", str(path))
        reader, table = only_table(lake.sqlite_properties(self.folder))
        return reader.snapshot(table).changed_at()


@pytest.mark.parametrize(
    ("steps", "newest_id"),
    [
        ([("delete", 20, 23), ("compact",)], 19),
        ([("delete", 20, 23), ("delete", 3, 4)], 19),
        ([("compact",), ("delete", 20, 23)], 19),
        ([("delete", 18, 23)], 17),
        ([("delete", 20, 22), ("compact",)], 22),
        ([("delete", 0, 10), ("compact",)], 22),
        ([("compact",), ("delete", 0, 10)], 22),
    ],
)
def test_an_append_counts_only_while_one_of_its_rows_is_left(tmp_path, steps, newest_id):
    history = History(tmp_path)
    history.append(0, 20)
    history.append(20, 23)
    for step, *ids in steps:
        getattr(history, step)(*ids)
    assert history.changed_at() == history.written[newest_id]


def test_an_append_that_may_be_gone_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr(freshness, "MOST_COMPARED_ROWS", 0)
    history = History(tmp_path)
    history.append(0, 20)
    history.append(20, 23)
    history.delete(0, 10)
    history.compact()
    assert history.changed_at() == history.written[19]


@pytest.mark.parametrize("seed", range(6))
def test_any_history_is_as_fresh_as_its_newest_row(tmp_path, seed):
    rng, history, end = random.Random(seed), History(tmp_path, partitioned=seed % 2 == 1), 0
    for _ in range(4):
        history.append(end, end := end + rng.randint(1, 9))
    for _ in range(4):
        if rng.random() < 0.4:
            history.compact()
        else:
            history.delete(start := rng.randrange(end), rng.choice([end, start + 4]))
        assert history.changed_at() == max(history.written.values(), default=None)
