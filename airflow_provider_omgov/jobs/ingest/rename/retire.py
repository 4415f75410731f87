"""Closes the entity of a name that a table has left, and opens it again when a table takes that name."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.edits import Edit
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.ingest.columns import move_tests, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.matching import column_moves
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, edges
from airflow_provider_omgov.jobs.ingest.rename.snapshots import snapshot
from airflow_provider_omgov.jobs.source_tables import moved_to, moves_of, occupant, successor, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import RejectedError
from airflow_provider_omgov.openmetadata.lineage import StoredEdge
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Move
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.openmetadata.wire import edited


@dataclass(frozen=True)
class Retirement:
    """Records on an entity what its table takes along, and then soft-deletes it."""

    server: Server
    entity: AnyAsset
    new_fqn: str
    uuid: str | None
    moves: int
    """The table's count of moves before this one."""
    target: StoredAsset | None = None
    """The entity that has the new name, if there is one and the table is yet to get it."""
    new: Asset | None = None
    """The table's new entity, if it has been built."""

    def write(self) -> None:
        """Retire the entity, unless its tests cannot be copied yet. The server shows no test of a deleted table."""
        self.server.http.persist(self._attempt)

    def write_before(self, build: Callable[[], Iterable[Change] | None]) -> list[Change]:
        """Retire the entity and build the new one. If the server refuses that, restore it for people to correct."""
        try:
            self.write()
            return list(build() or ())
        except RejectedError as error:
            if successor(self.server, self.server.assets.read(self.entity, deleted_too=True)):
                raise
            restore_pending.finish(self.server, self.server.assets.revived(self.entity))
            raise ConfigurationError(f"{error} To rename it, correct that on {self.entity.fqn}.") from None

    def _attempt(self) -> None:
        server, assets = self.server, self.server.assets
        table = assets.read(self.entity, deleted_too=True)
        if uuid_of(table) not in (None, self.uuid) or moves_of(table) > self.moves:
            raise OmgovError("another run has given its entity to a table since this run began; run again")
        if is_retired(table) and moved_to(table) == self.new_fqn:
            return
        table = restore_pending.finish(server, assets.revived(table) if table.deleted else table)
        if not uuid_of(table):  # an earlier release retired it, after copying its tests
            copy_extras.drop_superseded_tests(server, table)
        with restore_pending.ONE_AT_A_TIME:
            restore_pending.finish_neighbours(server, table)
            server.delete_rows(table)  # a tag that the table gets later would never reach them
            recorded, cases, around = None, server.quality.cases, server.lineage.around
            while True:
                current = assets.read(table)
                # The deletion takes no condition, so a last look comes just before it.
                if (found := (cases(table, deleted_too=True), around(table, deleted_too=True))) == recorded:
                    break
                if self.new is None and not all(it.deleted for it in found[0]):
                    return
                recorded = found if self._record(current, *found) else None
            assets.soft_delete(table, repeatable=False)

    def _record(self, table: Asset, cases: Sequence[Case], around: Sequence[StoredEdge]) -> bool:
        """Write the record and return True, unless another run has written one, perhaps newer, since `table`."""
        server, live = self.server, [it for it in cases if not it.deleted]
        left = move_tests.copy_to(server, table, self.new, live, column_moves(table, self.new)) if self.new else []
        move = Move(target=occupant(self.target) if self.target else "")
        move.left = ["data contract"] * bool(server.contracts.of(table)) + [it.title(table) for it in left]
        marks = copy_extras.marks(server, table, self.new_fqn, (it for it in cases if it not in left))
        marks |= edges.record(server, table, around, move)

        is_overtaken = False

        def edit(draft: Asset) -> None:
            nonlocal is_overtaken
            is_overtaken = bool(draft.source and table.source and draft.source.move not in (table.source.move, move))
            if (source := draft.source) and not is_overtaken:
                move_tests.note_deleted(server, draft)
                source.uuid, source.moves, source.moved_to = self.uuid, self.moves, self.new_fqn
                source.move, source.took_along, source.restored = move, marks, None

        server.assets.update(table, edit)
        return not is_overtaken


def report_line(old_fqn: str, new_fqn: str, left: Sequence[str] = ()) -> Change:
    """The report's line for an old name."""
    remark = f"; left on the old table: {listed(left)}" if left else ""
    return Change(old_fqn, "deleted", f"renamed; lineage and tests copied to {new_fqn}{remark}")


def is_retired(entity: Asset) -> bool:
    return entity.deleted and entity.source is not None and entity.source.move is not None


def is_due(entity: Asset, uuid: str | None, free_names: Container[str]) -> bool:
    """Whether a table's old entity is yet to be retired: its name is free, or a run was killed as it retired it."""
    if (source := entity.source) is None or source.uuid not in (None, uuid) or is_retired(entity):
        return False
    return entity.fqn in free_names or bool(source.moved_to and not source.restored)


def reopen(server: Server, entity: StoredAsset, tag: Edit, returning: str | None) -> None:
    """Restore a retired entity for a renamed table, and take off it what that table brings in a newer form.

    `returning` is the table's UUID if its edges are to be copied here.
    """
    found = server.assets.read(entity, deleted_too=True)

    def edit(draft: Asset) -> None:
        tag(draft)
        if (source := draft.source) and source.moved_to:
            source.restored = source.restored or snapshot(edited(found, tag))

    server.assets.update(server.assets.revived(found) if found.deleted else found, edit)
    table = restore_pending.finish(server, server.assets.read(found))
    if moved_to(table):
        copy_extras.drop_superseded_tests(server, table)
        if returning:
            edges.drop_superseded(server, table, returning, just_restored=found.deleted)
