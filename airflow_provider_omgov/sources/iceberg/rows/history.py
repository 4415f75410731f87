"""The commits that led to a table's current snapshot."""

import math
from collections.abc import Iterator

from pyiceberg.table.snapshots import Operation, Snapshot

from airflow_provider_omgov.sources.iceberg.errors import MissingFileError
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable, read_document
from airflow_provider_omgov.sources.tables import Commit

_REMOVALS = ("deleted-records", "added-position-deletes", "added-equality-deletes")
_RESTATED = "removed-position-deletes"
"""The summary's count of rows deleted before, which a new vector, or their file's removal, counts again."""


def commits(table: IcebergTable) -> list[Commit]:
    """Return the commits that have not expired, oldest first. Compactions change no row, and are left out."""
    found = [
        Commit(
            at=snapshot.timestamp_ms,
            inserted=count(snapshot, "added-records"),
            deleted=_deleted_rows(snapshot),
        )
        for snapshot in _ancestry(table, table.metadata.current_snapshot_id, set())
        if operation(snapshot) != Operation.REPLACE
    ]
    return sorted(found, key=lambda commit: commit.at)


def whole_ancestry(table: IcebergTable) -> Iterator[Snapshot]:
    """The current snapshot and its ancestors. Expired ones come from earlier metadata files, while those last."""
    seen: set[int] = set()
    record: IcebergTable | None = table
    wanted = table.metadata.current_snapshot_id
    while record and (found := list(_ancestry(record, wanted, seen))):
        yield from found
        wanted = found[-1].parent_snapshot_id
        record = None if wanted is None else _earlier_metadata(table, found[-1].timestamp_ms)


def operation(snapshot: Snapshot) -> Operation | None:
    return None if snapshot.summary is None else snapshot.summary.operation


def count(snapshot: Snapshot, key: str) -> int:
    return 0 if snapshot.summary is None else int(snapshot.summary[key] or 0)


def growth(snapshot: Snapshot) -> float:
    """How many rows the commit added to the table at least, less those that it deleted."""
    if operation(snapshot) == Operation.REPLACE:
        return 0
    if snapshot.summary is None or count(snapshot, "added-equality-deletes"):  # one such delete can match every row
        return -math.inf
    return count(snapshot, "added-records") - _deleted_rows(snapshot)


def _deleted_rows(snapshot: Snapshot) -> int:
    return max(0, sum(count(snapshot, key) for key in _REMOVALS) - count(snapshot, _RESTATED))


def _ancestry(table: IcebergTable, snapshot_id: int | None, seen: set[int]) -> Iterator[Snapshot]:
    """A snapshot and its ancestors, as far as this metadata has them. `seen` ends a circle of parents."""
    while (snapshot := table.snapshots.get(snapshot_id)) and snapshot.snapshot_id not in seen:
        seen.add(snapshot.snapshot_id)
        yield snapshot
        snapshot_id = snapshot.parent_snapshot_id


def _earlier_metadata(table: IcebergTable, at: int) -> IcebergTable | None:
    """The first metadata that was written from that time on, or else the last before it. None if it is gone."""
    if not (log := table.metadata.metadata_log):
        return None
    entry = next((each for each in log if each.timestamp_ms >= at), log[-1])
    try:
        return IcebergTable.parse(read_document(table.opener, entry.metadata_file), table.opener)
    except MissingFileError:
        return None
