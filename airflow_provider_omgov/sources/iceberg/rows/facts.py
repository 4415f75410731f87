"""Sizes, commits and column statistics from a table's metadata and manifests. No data file is opened."""

import math
from collections.abc import Iterator
from typing import Any

from pyiceberg.table.snapshots import Operation, Snapshot
from pyiceberg.types import NestedField

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.manifests import ManifestEntry, live_entries, live_manifests
from airflow_provider_omgov.sources.tables import ColumnFacts, Commit, Facts

# From the stored number to a profile's: milliseconds for dates. Bounds of text are cut short, so they are not exact.
_UNITS: dict[str, Any] = {
    **dict.fromkeys(("int", "long"), int),
    **dict.fromkeys(("double", "decimal"), float),
    **dict.fromkeys(("timestamp", "timestamptz"), lambda micros: micros // 1000),
    "date": lambda days: days * 86_400_000,
}
_UNBOUNDED = -math.inf, math.inf
_REMOVALS = ("deleted-records", "added-position-deletes", "added-equality-deletes")
_RESTATED = "removed-position-deletes"
"""The summary's count of rows deleted before, which a new vector, or their file's removal, counts again."""


def facts_of(table: IcebergTable) -> Facts:
    fields = [field for field in table.metadata.schema().fields if field.field_type.is_primitive]
    columns = {field.name: ColumnFacts(0) for field in fields}
    data = []
    manifests, deleting = live_manifests(table)
    for entry in live_entries(table, manifests):
        data.append(entry.file)
        for field in () if deleting else (field for field in fields if field.name in columns):
            if (found := _of_file(entry, field)) is None:
                del columns[field.name]
            else:
                columns[field.name] = _merged(columns[field.name], found)
    columns |= {name: ColumnFacts(it.nulls) for name, it in columns.items() if it.bounds == _UNBOUNDED}
    is_exact = not deleting and all(file.rows >= 0 for file in data)
    return Facts(
        size=sum(file.size for file in data),
        files=len(data),
        partitions=len({file.partition_key for file in data if file.partition}),
        commits=_commits(table),
        rows=sum(file.rows for file in data) if is_exact else None,
        columns=columns if is_exact else {},
    )


def _of_file(entry: ManifestEntry, field: NestedField) -> ColumnFacts | None:
    """Return a column's nulls and bounds in one file, or None if it has no counts: a missing count is not zero."""
    kind = str(field.field_type).partition("(")[0]
    nulls = entry.nulls.get(field.field_id)
    nans = entry.nans.get(field.field_id) if kind in ("float", "double") else 0
    if nulls is None or nans is None:
        return None
    if kind in _UNITS and (bounds := entry.bounds(field)):
        least, greatest = map(_UNITS[kind], bounds)
        if math.isfinite(least + greatest):
            return ColumnFacts(nulls + nans, (least, greatest))
    return ColumnFacts(nulls + nans, _UNBOUNDED if nulls + nans < entry.file.rows else None)


def _merged(one: ColumnFacts, other: ColumnFacts) -> ColumnFacts:
    ends = [*(one.bounds or ()), *(other.bounds or ())]
    return ColumnFacts(one.nulls + other.nulls, (min(ends), max(ends)) if ends else None)


def _commits(table: IcebergTable) -> list[Commit]:
    """Return the commits that have not expired, oldest first. Compactions change no row, and are left out."""
    found = [
        Commit(at=snapshot.timestamp_ms, inserted=count(snapshot, "added-records"), deleted=deleted_rows(snapshot))
        for snapshot in ancestry(table, table.metadata.current_snapshot_id, set())
        if operation(snapshot) != Operation.REPLACE
    ]
    return sorted(found, key=lambda commit: commit.at)


def operation(snapshot: Snapshot) -> Operation | None:
    return None if snapshot.summary is None else snapshot.summary.operation


def count(snapshot: Snapshot, key: str) -> int:
    return 0 if snapshot.summary is None else int(snapshot.summary[key] or 0)


def deleted_rows(snapshot: Snapshot) -> int:
    return max(0, sum(count(snapshot, key) for key in _REMOVALS) - count(snapshot, _RESTATED))


def ancestry(table: IcebergTable, snapshot_id: int | None, seen: set[int]) -> Iterator[Snapshot]:
    """A snapshot and its ancestors, as far as this metadata has them. `seen` ends a circle of parents."""
    while (snapshot := table.snapshots.get(snapshot_id)) and snapshot.snapshot_id not in seen:
        seen.add(snapshot.snapshot_id)
        yield snapshot
        snapshot_id = snapshot.parent_snapshot_id
