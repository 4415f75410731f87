"""Sizes, commits and column statistics from a table's metadata and manifests. No data file is opened."""

import math
from dataclasses import replace
from typing import Any

from pyiceberg.types import NestedField

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.history import commits
from airflow_provider_omgov.sources.iceberg.rows.manifests import (
    ContentFile,
    ManifestEntry,
    live_entries,
    live_manifests,
)
from airflow_provider_omgov.sources.tables import ColumnFacts, Facts

# From the stored number to a profile's: milliseconds for dates. Bounds of text are cut short, so they are not exact.
_UNITS: dict[str, Any] = {
    **dict.fromkeys(("int", "long"), int),
    **dict.fromkeys(("double", "decimal"), float),
    **dict.fromkeys(("timestamp", "timestamptz"), lambda micros: micros // 1000),
    "date": lambda days: days * 86_400_000,
}


def facts_of(table: IcebergTable) -> Facts:
    fields = [field for field in table.metadata.schema().fields if field.field_type.is_primitive]
    columns = {field.name: ColumnFacts(0) for field in fields}
    unbounded: set[str] = set()
    data: list[ContentFile] = []
    manifests, deleting = live_manifests(table)
    for entry in live_entries(table, manifests):
        data.append(entry.file)
        for field in () if deleting else (field for field in fields if field.name in columns):
            if (found := _of_file(entry, field)) is None:
                del columns[field.name]
                continue
            if not found.bounds and found.nulls < entry.file.rows:
                unbounded.add(field.name)
            columns[field.name] = _merged(columns[field.name], found)
    columns |= {name: replace(columns[name], bounds=None) for name in unbounded & columns.keys()}
    is_exact = not deleting and all(file.rows >= 0 for file in data)
    return Facts(
        size=sum(file.size for file in data),
        files=len(data),
        partitions=len({file.partition_key for file in data if file.partition}),
        commits=commits(table),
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
    if kind not in _UNITS or not (bounds := entry.bounds(field)):
        return ColumnFacts(nulls + nans)
    least, greatest = map(_UNITS[kind], bounds)
    return ColumnFacts(nulls + nans, (least, greatest) if math.isfinite(least + greatest) else None)


def _merged(one: ColumnFacts, other: ColumnFacts) -> ColumnFacts:
    ends = [*(one.bounds or ()), *(other.bounds or ())]
    return ColumnFacts(one.nulls + other.nulls, (min(ends), max(ends)) if ends else None)
