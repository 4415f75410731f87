"""Soft-deletes the tables that have left the source."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.ingest.columns import move_tests
from airflow_provider_omgov.jobs.ingest.rename.planner import Renames
from airflow_provider_omgov.jobs.ingest.source_scan import SourceScan
from airflow_provider_omgov.jobs.source_tables import moved_to
from airflow_provider_omgov.openmetadata.drafts import deletion
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset

MAX_SHARE = 0.3
SHARE_APPLIES_FROM = 10


def plan_deletions(server: Server, scan: SourceScan, renames: Renames, allow_mass: bool) -> Iterator[Step | Change]:
    """The steps for this shard's missing tables. Whether too many are missing is judged over all shards."""
    live = [it for it in scan.covered if not it.deleted]
    gone = [it for it in live if it.fqn in scan.absent and it.fqn not in renames.retired and not renames.is_moving(it)]
    lost = sum(not moved_to(it) for it in gone)
    too_many = lost == len(live) or (len(live) >= SHARE_APPLIES_FROM and lost > len(live) * MAX_SHARE)
    unread = sorted(scan.errors.keys() - scan.stored.keys())
    for table in gone:
        if scan.scope.only or not (source := table.source) or not scan.scope.in_shard(source.key):
            continue
        if unread and source.uuid:
            yield Change(table.fqn, "skipped", f"missing, but kept: it may have become {listed(unread, 3)}")
        elif too_many and not allow_mass and not source.moved_to:
            reason = (
                f"{lost} of {len(live)} tables are missing from the source, which may only be hiding them, so none was "
                "deleted; if they are really gone, run once with allow_mass_deletion=True"
            )
            yield Change(table.fqn, "failed", reason, permanent=True)
        else:
            change = Change(table.fqn, "deleted", "gone from the source; soft-deleted")
            yield Step([change], partial(_delete, server, table), drafts=partial(deletion, table))


def _delete(server: Server, table: StoredAsset) -> None:
    def edit(draft: Asset) -> None:
        move_tests.note_deleted(server, draft)
        if draft.source:
            draft.source.move = None  # an interrupted retirement's record may be out of date

    with suppress(NotFoundError):  # an overlapping run has deleted it
        server.delete_rows(entity := table.load())  # they would come back with it, whatever was tagged meanwhile
        server.assets.update(entity, edit)
    server.assets.soft_delete(table)
