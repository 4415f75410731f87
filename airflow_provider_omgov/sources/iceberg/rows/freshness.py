"""Finds the commit that wrote a table's newest rows."""

from collections import defaultdict
from contextlib import closing

from pyiceberg.table.snapshots import Operation, Snapshot

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.history import count, operation, whole_ancestry
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile, live_entries, live_manifests
from airflow_provider_omgov.sources.iceberg.rows.overwrites import Overwrites
from airflow_provider_omgov.sources.iceberg.rows.scan import FEWEST_ROWS, live_rows
from airflow_provider_omgov.sources.iceberg.storage import Opener


def newest_write(table: IcebergTable, opener: Opener) -> int | None:
    """When the newest live rows were committed. None if there are none, or nothing records their commit any more.

    A file that only copies older rows is as new as the last commit before it that wrote any.
    """
    by_commit: dict[int | None, list[ContentFile]] = defaultdict(list)
    deleting: list[ContentFile] = []
    for manifest in live_manifests(table, opener):
        for entry in live_entries(manifest, opener):
            (deleting if manifest.holds_deletes else by_commit[entry.file.snapshot_id]).append(entry.file)
    if not by_commit:
        return None
    deletes, overwrites = Deletes(table, opener, deleting), Overwrites(table, opener)

    def has_rows(file: ContentFile) -> bool:
        if not deleting:
            return file.rows != 0
        with closing(live_rows(table, opener, file, deletes, FEWEST_ROWS, {})) as batches:
            return next(batches, None) is not None

    def wrote_new_rows(commit: Snapshot) -> bool:
        added = count(commit, "added-records")
        if operation(commit) in (Operation.REPLACE, Operation.DELETE) or not (added or commit.snapshot_id in by_commit):
            return False
        return added >= count(commit, "deleted-records") or overwrites.brought_new_rows(commit)

    has_met_rows = False
    for commit in whole_ancestry(table, opener):
        has_met_rows = has_met_rows or any(map(has_rows, by_commit.get(commit.snapshot_id, ())))
        if has_met_rows and wrote_new_rows(commit):
            return commit.timestamp_ms
    return None
