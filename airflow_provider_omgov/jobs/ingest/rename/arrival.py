"""Gives a renamed table's new entity what the table had under its old name: in its first write, and then the rest."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.provenance.renames import carry_claims
from airflow_provider_omgov.jobs.ingest.columns import move_tests, profiler_settings, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.matching import column_moves, renamed_constraints
from airflow_provider_omgov.jobs.ingest.merge import merged_labels
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, edges
from airflow_provider_omgov.jobs.ingest.rename.retire import Retirement, is_due, report_line
from airflow_provider_omgov.jobs.ingest.rename.snapshots import earlier_version, held_by, is_editable, snapshot
from airflow_provider_omgov.jobs.ingest.source_scan import SourceScan
from airflow_provider_omgov.jobs.source_tables import moved_from, moved_to, moves_of, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled, own
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Move, MovedFrom, SourceState
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import edited

MAX_HELD = 3


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """What renames add to the update of one table. The default adds nothing."""

    old: StoredAsset | None = None
    """The entity or snapshot that has the table's curation, if the table's own name does not."""
    moves: int = 0
    """The table's count of moves once it has arrived."""
    is_copy: bool = False
    """Whether the old entity goes on as it is, as when the source has the table under both names."""
    left: Sequence[str] = ()
    """In words, what stays on the old entity because its name is still in use."""
    is_needed: Callable[[Asset], bool] = lambda _: False
    """Whether a table that loses its entity still needs the curation on it."""

    def refreshed(self, server: Server) -> "Arrival":
        """The same with the old entity as it is now. An overlapping run may have dropped its snapshot."""
        entity = self.old and server.assets.read(self.old, deleted_too=True)
        old = entity and self.old and earlier_version(entity, uuid_of(self.old), self.moves)
        return replace(self, old=StoredAsset.of(old)) if old else self

    def due(self, table: Asset) -> Asset | None:
        """The curation that this entity is to get. None once an overlapping run has brought it."""
        if self.old is None or (uuid_of(table) == uuid_of(self.old) and moves_of(table) >= self.moves):
            return None
        return self.old.load()

    def histories(self, server: Server, table: Asset) -> list[Asset]:
        """The entities whose curation the table gets. The first wins where they disagree."""
        own = [table.model_copy()] if table.id else []
        if (old := self.due(table)) is None:
            return own
        if table.source and table.source.restored:
            _apply_late_edits(server, Asset.model_validate(table.source.restored), table, old)
        is_same_table = uuid_of(table) == uuid_of(old)
        if moved_to(table) or (is_same_table and table.fqn in moved_from(old)):  # what it has is out of date
            return [old]
        return [*own, old] if is_same_table and moves_of(table) >= moves_of(old) else [old, *own]

    def note(self, server: Server, table: Asset, uuid: str | None, source: SourceState) -> None:
        """Add to the entity's next state what is left to do of renames, for this table and for the one it had."""
        old, before = self.due(table), table.source or source
        source.former = before.former
        if uuid_of(table) == uuid and not old:
            source.moves, source.moved_from = before.moves, before.moved_from
            source.copied = before.copied if before.moved_from else {}
            return
        source.moves = self.moves
        if uuid_of(table) and self.is_needed(table):
            others = [it.as_json() for it in held_by(table) if uuid_of(it) != uuid_of(table)]
            source.former = [*others, snapshot(profiler_settings.with_extras(server, table))][-MAX_HELD:]
        if old and old.source and not self.is_copy:
            original = snapshot(old) if is_editable(old) else None
            link = [MovedFrom(fqn=old.fqn, original=original)] if original or moved_to(old) else []
            source.moved_from = [*old.source.moved_from, *link]
            source.copied = before.took_along if link else {}


def finish_renames(server: Server, scan: SourceScan, fqn: str) -> Iterator[Change]:
    """Give a table what is left under each of its old names. It waits for an entity that is yet to be handed over."""
    if (table := server.assets.find("table", fqn)) is None or table.source is None:
        return
    uuid, moves = table.source.uuid, table.source.moves
    for link in reversed(table.source.moved_from):
        table = restore_pending.finish(server, table)
        entity = server.assets.find("table", link.fqn, deleted_too=True)
        if entity and link.original and moves_of(entity) < moves and is_due(entity, uuid, scan.absent):
            Retirement(server, entity, fqn, uuid, moves_of(entity), new=table).write()
            entity, table = server.assets.read(entity, deleted_too=True), server.assets.read(table)
        if old := entity and earlier_version(entity, uuid, moves):
            if link.original and is_editable(old) and not scan.stays_open(old.fqn, uuid):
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
            _apply_late_edits(server, Asset.model_validate(link.original), old, draft)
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


def _apply_late_edits(server: Server, before: Asset, after: Asset, table: Asset) -> None:
    """Change `table`, in memory, as people changed an entity from its snapshot `before` into `after`."""
    old_paths, new_paths = column_moves(after, before), column_moves(after, table)
    old_parts, new_parts = before.parts(), table.parts()
    for path, part in after.parts().items():
        if path in old_paths and path in new_paths:
            _apply_to_part(server, old_parts[old_paths[path]], part, new_parts[new_paths[path]])
    for field in ("owners", "domains"):
        if [it.id for it in own(getattr(before, field))] != [it.id for it in own(getattr(after, field))]:
            setattr(table, field, getattr(after, field))
    for name in before.custom_properties | after.custom_properties:
        if (value := after.extension.get(name)) != before.extension.get(name):
            table.extension = {key: it for key, it in (table.extension | {name: value}).items() if it is not None}
    old, new = renamed_constraints(before, column_moves(before, table)), renamed_constraints(after, new_paths)
    kept = [it for it in table.table_constraints if it in new or it not in old]
    table.table_constraints = kept + [it for it in new if it not in old and it not in kept]


def _apply_to_part(server: Server, before: Labelled, after: Labelled, part: Labelled) -> None:
    more = ("extension", "constraint") if isinstance(part, Column) else ()
    for field in ("description", "display_name", *more):
        if (value := getattr(after, field) or None) != (getattr(before, field) or None):
            setattr(part, field, value)
    part.tags = [it for it in part.tags if it.tag in after.tag_names or it.tag not in before.tag_names]
    if added := [it for it in after.own_labels if it.tag not in before.tag_names]:
        part.tags = merged_labels(server, [added, part.tags])
