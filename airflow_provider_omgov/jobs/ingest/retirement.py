"""Soft-deletes tables that have left the source."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.ingest.columns import move_tests, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.matching import Past
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, old_edges, renaming
from airflow_provider_omgov.jobs.source_tables import Located, uuid_of
from airflow_provider_omgov.openmetadata.drafts import deletion
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.lineage import StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.sources.tables import Listing, TableSpec
from airflow_provider_omgov.spec.scope import Scope

MAX_SHARE = 0.3
SHARE_APPLIES_FROM = 10


@dataclass
class Retirement:
    server: Server
    scope: Scope
    in_scope: list[tuple[Asset, SourceState]]
    """The tables, of every shard, that this source made and would list if they existed."""
    absent: list[tuple[Asset, SourceState]]

    @classmethod
    def of(
        cls,
        server: Server,
        scope: Scope,
        origins: Sequence[str],
        listing: Listing,
        located: Sequence[Located],
        stored: Mapping[str, Asset],
    ) -> "Retirement":
        sourced = ((table, source) for table in stored.values() if (source := table.source))
        in_scope = [(table, it) for table, it in sourced if it.origin in origins and listing.covers(it.key)]
        keys, fqns = {ref.key for ref in listing.tables}, {table.fqn for table in located}
        absent = [(table, it) for table, it in in_scope if it.key not in keys and table.fqn not in fqns]
        return cls(server, scope, in_scope, [] if scope.only else absent)

    @property
    def suspects_renames(self) -> bool:
        live = (it for table, it in self.absent if not table.deleted and self.scope.in_shard(it.key))
        return any(it.uuid or it.moved_to for it in live)

    def renamed(self, heirs: Mapping[str, tuple[str, TableSpec, Step | None]]) -> Iterator[Step]:
        """`heirs` gives this shard's tables by UUID. The shard of the new name retires the old one."""
        for table, source in self.absent:
            if source.uuid and source.uuid in heirs:
                fqn, spec, step = heirs[source.uuid]
                write = partial(self._retire_renamed, table, fqn, spec)
                yield Step([_retired(table, fqn)], write, needs=[step] if step else [], drafts=partial(deletion, table))

    def dropped(
        self, homes: Mapping[str, str], strangers: Sequence[str], allow_mass_deletion: bool
    ) -> Iterator[Step | Change]:
        """`strangers` are new tables that could not be read. Any of them may be a missing one under a new name."""
        gone = [(table, it) for table, it in self.absent if not table.deleted and it.uuid not in homes]
        lost = sum(not source.moved_to for _, source in gone)
        total = sum(not table.deleted for table, _ in self.in_scope)
        too_many = lost == total or (total >= SHARE_APPLIES_FROM and lost > total * MAX_SHARE)
        for table, source in gone:
            if not self.scope.in_shard(source.key):
                continue
            if strangers and source.uuid:
                yield Change(table.fqn, "skipped", f"missing, but kept: it may have become {listed(strangers, 3)}")
            elif too_many and not allow_mass_deletion and not source.moved_to:
                reason = (
                    f"{lost} of {total} tables are missing from the source, which may only be hiding them, so none was "
                    "deleted; if they are really gone, run once with allow_mass_deletion=True"
                )
                yield Change(table.fqn, "failed", reason, permanent=True)
            else:
                change = Change(table.fqn, "deleted", "gone from the source; soft-deleted")
                yield Step([change], partial(self._drop, table), drafts=partial(deletion, table))

    def _drop(self, table: Asset) -> None:
        with suppress(NotFoundError):  # an overlapping run has deleted it
            self.server.assets.update(table, partial(move_tests.note_deleted, self.server))
        self.server.assets.soft_delete(table)

    def _retire_renamed(self, planned: Asset, fqn: str, spec: TableSpec) -> list[Change]:
        assets = self.server.assets
        heir = assets.find("table", fqn)
        if heir is None or uuid_of(heir) != spec.uuid:
            raise OmgovError(f"it was renamed, and stays until {fqn} has been ingested")
        original = renaming.original_of(heir, planned)
        old = assets.read(planned, deleted_too=True)
        if not original and old.deleted and not uuid_of(old):  # an overlapping run has done it all
            return []
        heir = restore_pending.finish(self.server, heir)  # or a setting that is yet to arrive would seem to be deleted

        def check(table: Asset) -> None:
            if renaming.is_edited(table, since=original or planned):
                raise OmgovError(f"it was edited while it was renamed to {fqn}; the next run copies that edit")

        def mark(shared: dict[str, str], draft: Asset) -> None:
            check(draft)
            if source := draft.source:
                source.uuid, source.moved_to, source.copied = None, fqn, shared

        def end(draft: Asset) -> None:
            renaming.forget_original(planned, draft)
            move_tests.forget_revived(draft)

        new_paths = Past(planned, spec).new_paths
        edges: list[StoredEdge] = []
        copy = partial(restore_pending.hand_over, self.server, heir=heir, new_paths=new_paths, copied=edges)

        def retire() -> list[str]:
            live = assets.revived(planned)  # the edges of a deleted table cannot be read
            copy_extras.drop_superseded_tests(self.server, live)  # an earlier try may have got that far
            move_tests.finish(self.server, live)
            shared, _ = copy_extras.carry(self.server, live, heir, new_paths)
            shared |= copy_extras.superseded_tests(self.server, live, heir, new_paths)
            unmovable = copy_extras.unmovable(self.server, live, heir)
            unmovable += move_tests.left(self.server, live, heir, new_paths) + old_edges.left(self.server, live)
            with restore_pending.ONE_AT_A_TIME:
                restore_pending.finish_neighbours(self.server, live)
                copy(live)
                self.server.delete_rows(live)  # a tag that the heir gets later would never reach them
                assets.update(live, partial(mark, shared | old_edges.notes(edges, spec.uuid)))
                copy(live)  # what has come since: the deletion takes no condition
                assets.soft_delete(live, repeatable=False)
            return unmovable

        unmovable = self.server.http.persist(retire)
        check(assets.read(planned, deleted_too=True))  # only now can nobody edit it
        _, stayed = copy_extras.carry(self.server, planned, heir, new_paths)
        assets.update(assets.read(heir), end)
        copy_extras.announce(planned, fqn, unmovable + stayed)
        return [_retired(planned, fqn, unmovable + stayed)]


def _retired(table: Asset, fqn: str, stayed: Sequence[str] = ()) -> Change:
    left = f"; left on the old table: {listed(stayed)}" if stayed else ""
    return Change(table.fqn, "deleted", f"renamed; lineage and tests copied to {fqn}{left}")
