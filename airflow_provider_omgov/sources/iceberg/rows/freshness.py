"""Finds the commit that wrote a table's newest rows."""

from collections import defaultdict
from contextlib import closing

from pyiceberg.table.snapshots import Operation, Snapshot

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.comparison import RowComparer
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.history import count, growth, operation, whole_ancestry
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile, live_entries, live_manifests
from airflow_provider_omgov.sources.iceberg.rows.scan import FEWEST_ROWS, live_rows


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
    deletes, comparer = Deletes(table, deleting), RowComparer(table)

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
    for commit in whole_ancestry(table):
        files = by_commit.get(commit.snapshot_id, [])
        has_own_rows = any(map(has_rows, files))
        if (has_own_rows or has_later_rows) and wrote_new_rows(commit):
            too_few_deleted = -later_growth < max(growth(commit), 1)
            if has_own_rows or too_few_deleted or comparer.has_copies(commit, later_files, deletes):
                return commit.timestamp_ms
        later_files += files
        later_growth += growth(commit)
        has_later_rows |= has_own_rows
    return None
