"""What a table's commits did, and which of them wrote its newest rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from pyiceberg.table.snapshots import Operation, Snapshot

from airflow_provider_omgov.model.facts import Commit
from airflow_provider_omgov.readers.iceberg.metadata import Table
from airflow_provider_omgov.readers.iceberg.rows.manifests import ADDED, REMOVED, Entry, File, entries, manifests_of
from airflow_provider_omgov.readers.iceberg.storage import Opener

_REMOVALS = ("deleted-records", "added-position-deletes", "added-equality-deletes")
_RESTATED = "removed-position-deletes"
"""Rows that were deleted before. A new deletion vector, or the removal of their file, counts them again."""


class History:
    def __init__(self, table: Table, opener: Opener) -> None:
        self._table, self._opener = table, opener
        self._snapshots: dict[int | None, Snapshot] = {each.snapshot_id: each for each in table.metadata.snapshots}

    def commits(self) -> list[Commit]:
        """Those that led to the current snapshot, oldest first. Compactions change no row, and are left out."""
        commits = [
            Commit(
                at=snapshot.timestamp_ms,
                inserted=_count(snapshot, "added-records"),
                deleted=max(0, sum(_count(snapshot, key) for key in _REMOVALS) - _count(snapshot, _RESTATED)),
            )
            for snapshot in self._lineage(self._table.metadata.current_snapshot_id)
            if not _is(snapshot, Operation.REPLACE)
        ]
        return sorted(commits, key=lambda commit: commit.at)

    def newest_write(self, files: Iterable[File], has_rows: Callable[[File], bool]) -> int | None:
        """When the newest rows of these live files were committed. None if there are none, or that commit has expired.

        A file that only copies older rows is as new as the last commit before it that wrote any.
        """
        by_commit: dict[int | None, list[File]] = defaultdict(list)
        for file in files:
            by_commit[file.snapshot_id].append(file)
        known = (self._snapshots[each] for each in by_commit if each in self._snapshots)
        newest: int | None = None
        copying: set[int] = set()
        for commit in sorted(known, key=lambda each: -each.timestamp_ms):
            if newest is not None and commit.timestamp_ms <= newest:
                break
            if commit.snapshot_id in copying or not any(map(has_rows, by_commit[commit.snapshot_id])):
                continue
            for each in self._lineage(commit.snapshot_id):
                adds_rows = each.snapshot_id in by_commit or _count(each, "added-records")
                if adds_rows and not self._only_copies(each):
                    newest = max(newest or 0, each.timestamp_ms)
                    break
                copying.add(each.snapshot_id)
        return newest

    def _lineage(self, snapshot_id: int | None) -> Iterator[Snapshot]:
        """A snapshot and its ancestors, as far as they have not expired."""
        for _ in self._snapshots:  # a bound, in case the parents form a circle
            if (snapshot := self._snapshots.get(snapshot_id)) is None:
                return
            yield snapshot
            snapshot_id = snapshot.parent_snapshot_id

    def _only_copies(self, snapshot: Snapshot) -> bool:
        """Whether the files that a commit added hold only older rows, as those of a compaction do.

        A copy-on-write DELETE calls itself an overwrite, just as a reload does. It is known by what it leaves: fewer
        rows, and no value outside the range of the files that it removed.
        """
        if _is(snapshot, Operation.REPLACE) or _is(snapshot, Operation.DELETE):
            return True
        shrinks = _count(snapshot, "added-records") < _count(snapshot, "deleted-records")
        if not shrinks or (snapshot.summary is not None and snapshot.summary["replace-partitions"] == "true"):
            return False
        own = (it for it in manifests_of(self._table, snapshot, self._opener) if it.snapshot_id == snapshot.snapshot_id)
        ranges: dict[int, dict[int, tuple | None]] = {ADDED: {}, REMOVED: {}}
        for entry in (entry for it in own if not it.holds_deletes for entry in entries(it, self._opener)):
            if entry.status in ranges:
                self._widen(ranges[entry.status], entry)
        pairs = ((new, ranges[REMOVED].get(field_id)) for field_id, new in ranges[ADDED].items())
        return not any(new[0] < old[0] or new[1] > old[1] for new, old in pairs if new and old)

    def _widen(self, ranges: dict[int, tuple | None], entry: Entry) -> None:
        """Adds a file to each column's range. One file that has values but no bounds makes the range unknown."""
        for field in self._table.metadata.schema().fields:
            if field.field_type.is_primitive and entry.nulls.get(field.field_id) != entry.file.rows:
                bounds = entry.bounds(field)
                known = ranges.get(field.field_id, bounds)
                ranges[field.field_id] = bounds and known and (min(bounds[0], known[0]), max(bounds[1], known[1]))


def _is(snapshot: Snapshot, operation: Operation) -> bool:
    return snapshot.summary is not None and snapshot.summary.operation == operation


def _count(snapshot: Snapshot, key: str) -> int:
    return 0 if snapshot.summary is None else int(snapshot.summary[key] or 0)
