"""Ends a rename: copies what the new entity's first write could not hold, and clears the records."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.provenance.renames import carry_claims
from airflow_provider_omgov.jobs.ingest.columns import move_tests, profiler_settings, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.matching import column_moves
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, edges, late_edits
from airflow_provider_omgov.jobs.ingest.rename.retire import Retirement, is_due, report_line
from airflow_provider_omgov.jobs.ingest.rename.snapshots import earlier_version, held_by, is_editable
from airflow_provider_omgov.jobs.source_tables import moved_from, moves_of, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Move, MovedFrom
from airflow_provider_omgov.openmetadata.wire import edited


def finish_renames(
    server: Server, fqn: str, free_names: Container[str], stays_open: Callable[[str, str | None], bool]
) -> Iterator[Change]:
    """Give a table what is left under each of its old names. It waits for an entity that is yet to be handed over."""
    if (table := server.assets.find("table", fqn)) is None or table.source is None:
        return
    uuid, moves = table.source.uuid, table.source.moves
    for link in reversed(table.source.moved_from):
        table = restore_pending.finish(server, table)
        entity = server.assets.find("table", link.fqn, deleted_too=True)
        if entity and link.original and moves_of(entity) < moves and is_due(entity, uuid, free_names):
            Retirement(server, entity, fqn, uuid, moves_of(entity), new=table).write()
            entity, table = server.assets.read(entity, deleted_too=True), server.assets.read(table)
        if old := entity and earlier_version(entity, uuid, moves):
            if link.original and is_editable(old) and not stays_open(old.fqn, uuid):
                yield Change(fqn, "unchanged")
                return
            if link.original:
                table = _catch_up(server, link, old, table)
            if old.source and old.source.move:
                yield from _copy_recorded(server, old, table, old.source.move)
        server.assets.update(server.assets.read(table), partial(_clear, link))
        table = server.assets.read(table)


def drop_snapshots(server: Server, fqn: str, new_fqns: Mapping[str, str], unwanted: Collection[object]) -> None:
    """Take off an entity the snapshots of tables that have all their curation, and those with an `unwanted` UUID."""

    def is_needed(copy: Asset) -> bool:
        new_fqn = new_fqns.get(uuid := uuid_of(copy) or "")
        new = server.assets.find("table", new_fqn) if new_fqn else None
        has_arrived = new and uuid_of(new) == uuid and moves_of(new) >= moves_of(copy) and fqn not in moved_from(new)
        return not has_arrived and uuid not in unwanted

    def edit(entity: Asset) -> None:
        if entity.source:
            entity.source.former = [it.as_json() for it in held_by(entity) if is_needed(it)]

    if entity := server.assets.find("table", fqn):
        server.assets.update(entity, edit)


def _catch_up(server: Server, link: MovedFrom, old: Asset, table: Asset) -> Asset:
    """Bring over the edits that were made on the old entity after the table was built from it."""

    def edit(draft: Asset) -> None:
        if draft.source and link in (links := draft.source.moved_from):  # or an overlapping run has done it
            links[links.index(link)] = MovedFrom(fqn=link.fqn)
            late_edits.apply(server, Asset.model_validate(link.original), old, draft)
            carry_claims(draft, [(it.clone(), column_moves(it, draft)) for it in (draft, old)])
            profiler_settings.catch_up(server, old, draft)

    copy_extras.leave_copied_products(server, table, edited(table, edit))
    server.assets.update(table, edit)
    return restore_pending.finish(server, server.assets.read(table))


def _copy_recorded(server: Server, old: Asset, table: Asset, move: Move) -> Iterator[Change]:
    """Copy a retired entity's edges and extras, and report what could not be copied."""
    with restore_pending.ONE_AT_A_TIME:
        edges.copy(server, old, table, move)
    left = [*copy_extras.display_name_left(old, table), *move.left, *copy_extras.copy(server, old, table)]
    copy_extras.log_left(old, table.fqn, left)
    if old.deleted or left:
        yield report_line(old.fqn, table.fqn, left)


def _clear(link: MovedFrom, table: Asset) -> None:
    """Note in memory that the table has all that it is to get from this old name."""
    if (source := table.source) and link.fqn in moved_from(table):
        source.moved_from, source.copied = [it for it in source.moved_from if it.fqn != link.fqn], {}
    move_tests.forget_revived(table)
