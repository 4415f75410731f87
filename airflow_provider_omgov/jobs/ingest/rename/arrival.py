"""Builds a table's entity from what the table had under its old name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.jobs.ingest.columns import profiler_settings
from airflow_provider_omgov.jobs.ingest.rename import late_edits
from airflow_provider_omgov.jobs.ingest.rename.snapshots import earlier_version, held_by, is_editable, snapshot
from airflow_provider_omgov.jobs.source_tables import moved_from, moved_to, moves_of, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import MovedFrom, SourceState
from airflow_provider_omgov.openmetadata.stored import StoredAsset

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
            late_edits.apply(server, Asset.model_validate(table.source.restored), table, old)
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
