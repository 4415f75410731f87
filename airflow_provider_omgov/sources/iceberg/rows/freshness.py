"""Finds the commit that wrote a table's newest rows."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

import duckdb
import numpy as np
from pyiceberg.table.snapshots import Operation, Snapshot
from pyiceberg.types import NestedField

from airflow_provider_omgov.sources.decoding.files import BATCH_ROWS
from airflow_provider_omgov.sources.iceberg.errors import MissingFileError
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable, read_document
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.facts import ancestry, count, deleted_rows, operation
from airflow_provider_omgov.sources.iceberg.rows.manifests import (
    ADDED,
    ContentFile,
    ManifestEntry,
    changes,
    live_entries,
    live_manifests,
)
from airflow_provider_omgov.sources.iceberg.rows.scan import FEWEST_ROWS, live_rows

MOST_COMPARED_ROWS = 10_000_000
"""How many rows are read for one table, over all its comparisons. Each takes 8 bytes of memory."""


def newest_write(table: IcebergTable) -> int | None:
    """Return the time of the newest commit that is known to have written a live row, or None if there is none.

    Compactions and copy-on-write deletes only copy rows, so their files count for the commits that wrote those rows.
    """
    by_commit: dict[int | None, list[ContentFile]] = defaultdict(list)
    data, deleting = live_manifests(table)
    for entry in live_entries(table, data):
        by_commit[entry.file.snapshot_id].append(entry.file)
    if not by_commit:
        return None
    deletes, comparer = Deletes(table, (it.file for it in live_entries(table, deleting))), _RowComparer(table)

    def has_rows(file: ContentFile) -> bool:
        if not deleting:
            return file.rows != 0
        with closing(live_rows(table, file, deletes, FEWEST_ROWS, {})) as batches:
            return next(batches, None) is not None

    def wrote_new_rows(commit: Snapshot) -> bool:
        added = count(commit, "added-records")
        if operation(commit) in (Operation.REPLACE, Operation.DELETE) or not (added or commit.snapshot_id in by_commit):
            return False
        return added >= count(commit, "deleted-records") or comparer.brought_new_rows(commit)

    later_files: list[ContentFile] = []
    later_growth, has_later_rows = 0.0, False
    for commit in _whole_ancestry(table):
        files = by_commit.get(commit.snapshot_id, [])
        has_own_rows = any(map(has_rows, files))
        if (has_own_rows or has_later_rows) and wrote_new_rows(commit):
            too_few_deleted = -later_growth < max(_growth(commit), 1)
            if has_own_rows or too_few_deleted or comparer.has_copies(commit, later_files, deletes):
                return commit.timestamp_ms
        later_files += files
        later_growth += _growth(commit)
        has_later_rows |= has_own_rows
    return None


def _whole_ancestry(table: IcebergTable) -> Iterator[Snapshot]:
    """The current snapshot and its ancestors. Expired ones come from earlier metadata files, while those last."""
    seen: set[int] = set()
    record: IcebergTable | None = table
    wanted = table.metadata.current_snapshot_id
    while record and (found := list(ancestry(record, wanted, seen))):
        yield from found
        wanted = found[-1].parent_snapshot_id
        record = None if wanted is None else _earlier_metadata(table, found[-1].timestamp_ms)


def _growth(snapshot: Snapshot) -> float:
    """How many rows the commit added to the table at least, less those that it deleted."""
    if operation(snapshot) == Operation.REPLACE:
        return 0
    if snapshot.summary is None or count(snapshot, "added-equality-deletes"):  # one such delete can match every row
        return -math.inf
    return count(snapshot, "added-records") - deleted_rows(snapshot)


def _earlier_metadata(table: IcebergTable, at: int) -> IcebergTable | None:
    """The first metadata that was written from that time on, or else the last before it. None if it is gone."""
    if not (log := table.metadata.metadata_log):
        return None
    entry = next((each for each in log if each.timestamp_ms >= at), log[-1])
    try:
        return IcebergTable.parse(read_document(table.opener, entry.metadata_file), table.opener)
    except MissingFileError:
        return None


class _RowComparer:
    """Compares the rows of data files, where the metadata cannot say whether rows are new, or still there."""

    def __init__(self, table: IcebergTable) -> None:
        self._table = table
        self._rows_left = MOST_COMPARED_ROWS

    def brought_new_rows(self, commit: Snapshot) -> bool:
        """Whether an overwrite wrote a row that was not among those it replaced. False if that cannot be known.

        This tells a reload or a MERGE from a copy-on-write DELETE, which Iceberg records as an overwrite too.
        """
        if commit.summary is not None and commit.summary["replace-partitions"] == "true":
            return True
        if commit.snapshot_id not in self._table.snapshots:  # its manifests expired with it
            return False
        fields = [field for field in self._table.metadata.schema().fields if field.field_type.is_primitive]
        added, removed = _Files(fields), _Files(fields)
        for entry in changes(self._table, commit):
            (added if entry.status == ADDED else removed).add(entry)
        if added.reach_beyond(removed):
            return True
        if commit.parent_snapshot_id not in self._table.snapshots:  # the replaced files expired with it
            return False
        self._rows_left -= sum(file.rows for file in removed.files)
        unreadable: dict[str, str] = {}
        if self._rows_left < 0 or not len(known := self._sorted_hashes(removed.files, unreadable)):
            return False
        differs = not all(_is_in(hashes, known).all() for hashes in self._hashes(added.files, unreadable))
        return differs and not unreadable  # a column that only one side can read makes equal rows differ

    def has_copies(self, commit: Snapshot, files: Sequence[ContentFile], deletes: Deletes) -> bool:
        """Whether a live row of these later files is one that the commit wrote. False if that cannot be known."""
        if self._rows_left <= 0 or commit.snapshot_id not in self._table.snapshots:
            return False
        written = [entry.file for entry in changes(self._table, commit) if entry.status == ADDED]
        self._rows_left -= sum(file.rows for file in written)
        unreadable: dict[str, str] = {}
        if self._rows_left < 0 or not len(known := self._sorted_hashes(written, unreadable)):
            return False
        partitions = {file.partition_key for file in written}
        files = sorted(files, key=lambda file: file.partition_key not in partitions)  # the likeliest first
        for hashes in self._hashes(files, unreadable, deletes):
            if _is_in(hashes, known).any():
                return not unreadable  # a column that neither side can read makes different rows equal
            self._rows_left -= len(hashes)
            if self._rows_left < 0:
                break
        return False

    def _sorted_hashes(self, files: Sequence[ContentFile], unreadable: dict[str, str]) -> np.ndarray:
        return np.sort(np.concatenate([np.empty(0, np.uint64), *self._hashes(files, unreadable)]))

    def _hashes(
        self, files: Sequence[ContentFile], unreadable: dict[str, str], deletes: Deletes | None = None
    ) -> Iterator[np.ndarray]:
        """Yield a hash of each row, a batch at a time. DuckDB makes them, as Arrow cannot hash nested values."""
        deletes = deletes or Deletes(self._table, ())
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
            for file in files:
                for batch in live_rows(self._table, file, deletes, BATCH_ROWS, unreadable):
                    yield database.from_arrow(batch).select("hash(*COLUMNS(*)) AS row").fetchnumpy()["row"]


def _is_in(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Like `np.isin`, without sorting `known` again for each batch."""
    return known.take(known.searchsorted(hashes), mode="clip") == hashes


class _Files:
    """Some data files, and the range of each column over all of them, as their manifests give it."""

    def __init__(self, fields: Sequence[NestedField]) -> None:
        self._fields = fields
        self._ranges: dict[int, tuple | None] = {}
        self.files: list[ContentFile] = []

    def add(self, entry: ManifestEntry) -> None:
        """Add a file, and widen the ranges. One that has values but no bounds makes a column's range unknown."""
        self.files.append(entry.file)
        for field in self._fields:
            if entry.nulls.get(field.field_id) != entry.file.rows:
                new = entry.bounds(field)
                old = self._ranges.get(field.field_id, new)
                self._ranges[field.field_id] = new and old and (min(new[0], old[0]), max(new[1], old[1]))

    def reach_beyond(self, other: "_Files") -> bool:
        pairs = ((ours, other._ranges.get(field_id)) for field_id, ours in self._ranges.items())
        return any(ours[0] < theirs[0] or ours[1] > theirs[1] for ours, theirs in pairs if ours and theirs)
