"""Sizes, commits and column statistics from a table's metadata and manifests. No data file is opened."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFile, ManifestContent
from pyiceberg.table.snapshots import Operation, ancestors_of
from pyiceberg.types import NestedField

from airflow_provider_omgov.model.facts import ColumnFacts, Commit, Facts
from airflow_provider_omgov.readers.iceberg.metadata import Table
from airflow_provider_omgov.readers.iceberg.rows.files import File
from airflow_provider_omgov.readers.iceberg.rows.scan import live_entries, live_manifests

# From the stored number to a profile's: milliseconds for dates. Bounds of text are cut short, so they are not exact.
_UNITS: dict[str, Any] = {
    **dict.fromkeys(("int", "long"), int),
    **dict.fromkeys(("double", "decimal"), float),
    **dict.fromkeys(("timestamp", "timestamptz"), lambda micros: micros // 1000),
    "date": lambda days: days * 86_400_000,
}
_REMOVALS = ("deleted-records", "added-position-deletes", "added-equality-deletes")
_RESTATED = "removed-position-deletes"
"""Rows that were deleted before. A new deletion vector, or the removal of their file, counts them again."""


def facts_of(table: Table, io: Any) -> Facts:
    fields = [field for field in table.metadata.schema().fields if field.field_type.is_primitive]
    columns = {field.name: ColumnFacts(0) for field in fields}
    unbounded: set[str] = set()
    partitions = set()
    size = files = rows = 0
    has_deletes = False
    for manifest in live_manifests(table, io):
        for entry in live_entries(manifest, io):
            file = File.of(entry)
            if manifest.content == ManifestContent.DELETES:
                has_deletes = True
                continue
            size, files, rows = size + file.size, files + 1, rows + file.rows
            if file.partition:
                partitions.add((file.spec_id, file.partition))
            for field in (field for field in fields if field.name in columns):
                if (found := _of_file(entry.data_file, field)) is None:
                    del columns[field.name]
                    continue
                if not found.bounds and found.nulls < file.rows:
                    unbounded.add(field.name)
                columns[field.name] = _merged(columns[field.name], found)
    columns |= {name: replace(columns[name], bounds=None) for name in unbounded & columns.keys()}
    commits = sorted(_commits(table), key=lambda commit: commit.at)
    return Facts(
        size=size,
        files=files,
        partitions=len(partitions),
        changed_at=commits[-1].at if commits else None,
        commits=commits,
        rows=None if has_deletes else rows,
        columns={} if has_deletes else columns,
    )


def _of_file(file: DataFile, field: NestedField) -> ColumnFacts | None:
    """None unless the file has counted: a missing count is not zero."""
    kind, key = str(field.field_type).partition("(")[0], field.field_id
    nulls = (file.null_value_counts or {}).get(key)
    nans = (file.nan_value_counts or {}).get(key) if kind in ("float", "double") else 0
    if nulls is None or nans is None:
        return None
    ends = [(bounds or {}).get(key) for bounds in (file.lower_bounds, file.upper_bounds)]
    if kind not in _UNITS or None in ends:
        return ColumnFacts(nulls + nans)
    least, greatest = (_UNITS[kind](from_bytes(field.field_type, end)) for end in ends)  # type: ignore[arg-type]
    return ColumnFacts(nulls + nans, (least, greatest) if math.isfinite(least + greatest) else None)


def _merged(one: ColumnFacts, other: ColumnFacts) -> ColumnFacts:
    ends = [*(one.bounds or ()), *(other.bounds or ())]
    return ColumnFacts(one.nulls + other.nulls, (min(ends), max(ends)) if ends else None)


def _commits(table: Table) -> Iterator[Commit]:
    """Those that led to the current snapshot, without compactions, which change no row."""
    for snapshot in ancestors_of(table.metadata.current_snapshot(), table.metadata):
        summary = snapshot.summary
        if summary is None or summary.operation != Operation.REPLACE:
            added, restated, *removed = (
                int(summary[key] or 0) if summary is not None else 0 for key in ("added-records", _RESTATED, *_REMOVALS)
            )
            yield Commit(snapshot.timestamp_ms, added, max(0, sum(removed) - restated))
