"""Tells a reload or a merge from a copy-on-write DELETE. Iceberg records each as an overwrite that may lose rows."""

from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.types import NestedField

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.files import BATCH_ROWS
from airflow_provider_omgov.sources.iceberg.rows.manifests import (
    ADDED,
    REMOVED,
    ContentFile,
    ManifestEntry,
    entries,
    manifests_of,
)
from airflow_provider_omgov.sources.iceberg.rows.scan import live_rows
from airflow_provider_omgov.sources.iceberg.storage import Opener

MOST_COMPARED_ROWS = 10_000_000
"""Replaced rows that are read for one table, over all its overwrites. Each takes 8 bytes of memory."""


class Overwrites:
    def __init__(self, table: IcebergTable, opener: Opener) -> None:
        self._table, self._opener = table, opener
        self._rows_left = MOST_COMPARED_ROWS

    def brought_new_rows(self, commit: Snapshot) -> bool:
        """Whether it wrote a row that was not among those it replaced, which a DELETE never does. False if unknown."""
        if commit.summary is not None and commit.summary["replace-partitions"] == "true":
            return True
        if commit.snapshot_id not in self._table.snapshots:  # its manifests expired with it
            return False
        fields = [field for field in self._table.metadata.schema().fields if field.field_type.is_primitive]
        added, removed = _Files(fields), _Files(fields)
        for entry in self._changes(commit):
            (added if entry.status == ADDED else removed).add(entry)
        if added.reach_beyond(removed):
            return True
        if commit.parent_snapshot_id not in self._table.snapshots:  # the replaced files expired with it
            return False
        self._rows_left -= sum(file.rows for file in removed.files)
        return self._rows_left >= 0 and self._has_other_rows(added.files, removed.files)

    def _changes(self, commit: Snapshot) -> Iterator[ManifestEntry]:
        """The data files that it added and removed."""
        for manifest in manifests_of(self._table, commit, self._opener):
            if manifest.snapshot_id == commit.snapshot_id and not manifest.holds_deletes:
                yield from (entry for entry in entries(manifest, self._opener) if entry.status in (ADDED, REMOVED))

    def _has_other_rows(self, new: Sequence[ContentFile], old: Sequence[ContentFile]) -> bool:
        unreadable: dict[str, str] = {}
        if not (parts := list(self._hashes(old, unreadable))):
            return False
        known = np.sort(np.concatenate(parts))
        differs = any(
            (known.take(known.searchsorted(hashes), mode="clip") != hashes).any()
            for hashes in self._hashes(new, unreadable)
        )
        return differs and not unreadable  # a column that only one side can read makes equal rows differ

    def _hashes(self, files: Sequence[ContentFile], unreadable: dict[str, str]) -> Iterator[np.ndarray]:
        """One number for each row, a batch at a time. Arrow itself cannot hash lists, maps or structs."""
        no_deletes = Deletes(self._table, self._opener, ())
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
            for file in files:
                for batch in live_rows(self._table, self._opener, file, no_deletes, BATCH_ROWS, unreadable):
                    yield database.from_arrow(batch).select("hash(*COLUMNS(*)) AS row").fetchnumpy()["row"]


class _Files:
    """Some data files, and the range of each column over all of them, as their manifests give it."""

    def __init__(self, fields: Sequence[NestedField]) -> None:
        self._fields = fields
        self._ranges: dict[int, tuple | None] = {}
        self.files: list[ContentFile] = []

    def add(self, entry: ManifestEntry) -> None:
        """One file that has values but no bounds makes a column's range unknown."""
        self.files.append(entry.file)
        for field in self._fields:
            if entry.nulls.get(field.field_id) != entry.file.rows:
                new = entry.bounds(field)
                old = self._ranges.get(field.field_id, new)
                self._ranges[field.field_id] = new and old and (min(new[0], old[0]), max(new[1], old[1]))

    def reach_beyond(self, other: "_Files") -> bool:
        pairs = ((ours, other._ranges.get(field_id)) for field_id, ours in self._ranges.items())
        return any(ours[0] < theirs[0] or ours[1] > theirs[1] for ours, theirs in pairs if ours and theirs)
