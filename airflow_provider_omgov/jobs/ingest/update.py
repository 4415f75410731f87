"""Plans and writes the creation or the update of one table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import UnfitError
from airflow_provider_omgov.common.spool import Spooled
from airflow_provider_omgov.engine.edits import Edit, apply_edit, plan_creation, plan_edit, refusal
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions
from airflow_provider_omgov.engine.summaries import describe, listed
from airflow_provider_omgov.jobs.ingest.columns import move_tests, profiler_settings, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.dropped import DroppedColumns, excluded_before
from airflow_provider_omgov.jobs.ingest.columns.foreign_keys import Referrers
from airflow_provider_omgov.jobs.ingest.columns.matching import ColumnMatch
from airflow_provider_omgov.jobs.ingest.merge import Merge
from airflow_provider_omgov.jobs.ingest.rename import copy_extras
from airflow_provider_omgov.jobs.ingest.rename.arrival import Arrival
from airflow_provider_omgov.jobs.ingest.rename.snapshots import is_snapshot
from airflow_provider_omgov.jobs.source_tables import Located, field_ids, is_anothers, moved_to, moves_of, uuid_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import RejectedError
from airflow_provider_omgov.openmetadata.patch import difference, same_shape
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import edited
from airflow_provider_omgov.sources.tables import TableSpec

Restrictions = Callable[[], Sequence[Restriction]]
"""Gives the restrictions as they are after the writes. One may have been made during this run."""


@dataclass(frozen=True, kw_only=True)
class TableUpdate:
    """Gives one entity the definition that the source has for its name."""

    server: Server
    located: Located
    spec: TableSpec | None
    """None where the listing showed that the definition has not changed."""
    origins: Sequence[str]
    """Those that mark a stored table as this source's, today's first."""
    referrers: Referrers
    tag: Edit
    protect: Callable[[Asset], None] = lambda _: None
    """Gives a new table the sensitive tags that its rows had elsewhere."""
    force: bool
    overwrite_descriptions: bool = False
    arrival: Arrival = field(default_factory=Arrival)

    def definition_for(self, table: Asset) -> TableSpec | None:
        """The definition to give this version of the entity, if any. Each try of the write asks again."""
        return self.spec

    def new_source(self) -> SourceState:
        """The state that says where the definition came from."""
        return SourceState(origin=self.origins[0], key=self.located.ref.key, version=self.located.ref.version)

    def refreshed(self) -> "TableUpdate":
        """The same with a renamed table's old entity as it is now."""
        return replace(self, arrival=self.arrival.refreshed(self.server))

    def draft(self) -> tuple[Asset, Change]:
        """A new table as its first write will have it, restricted from the start, and its line in the report."""
        blank = Asset.new("table", *names.split(self.located.fqn))
        if blank.name != self.located.ref.name:
            blank.display_name = self.located.ref.name
        if problems := self._edit(table := blank.clone()):
            return table, refusal(table, problems)
        self.protect(table)
        table.state.pending = restore_pending.survey_new(table)
        self._bring_settings(blank, table)
        detail = self._detail(f"{len(table.columns)} columns", listed(sorted(table.tag_names)))
        return table, Change(table.fqn, "created", detail)

    def plan(self, stored: StoredAsset) -> Step | Change:
        """The step that updates an entity, or the finding that it needs none."""
        spec, table, draft = self.spec, stored.load(), stored.load()
        if spec and not self.force and all(is_anothers(table, it, spec.uuid, spec.version) for it in self.origins):
            raise UnfitError(
                "another source has a table of this name here; give one of them its own database, "
                "or run once with force=True if this source has replaced the other, or is that one with new settings"
            )
        problems = self._edit(draft)
        self.server.assets.settle_terms(table, draft)
        operations = difference(table, draft)
        if not (operations or table.deleted or table.state.pending):
            return refusal(table, problems) if problems else Change(table.fqn, "unchanged")
        change = refusal(table, problems) if problems else Change(table.fqn, "updated", self._describe(table, draft))
        is_disturbed = table.deleted or table.state.pending or self.arrival.old or _outdates_sample(table, draft)
        later = self._set_aside()
        if is_disturbed or not same_shape(table.columns, draft.columns):
            return Step(
                [change],
                lambda: later().refreshed()._write(stored),
                content=digest(operations, length=32),
                drafts=lambda: later()._drafts(stored),
            )
        step = plan_edit(self.server, stored, lambda it: later()._edit_and_survey(it))
        return replace(step, changes=[change]) if isinstance(step, Step) else step

    def _set_aside(self) -> Callable[[], "TableUpdate"]:
        """A function that gives this update again. Its definition is spooled, as a plan may have very many."""
        bare, spec = replace(self, spec=None), Spooled(self.spec)
        return lambda: replace(bare, spec=spec.load())

    def _describe(self, table: Asset, draft: Asset) -> str:
        events = {
            "restored": table.deleted,
            "adopted": not table.source,
            "replaced at the source": uuid_of(table) not in (None, uuid_of(draft)),
            "an interrupted change finished": table.state.pending and not table.deleted,
        }
        new_paths, freed = self._new_paths(table), self._freed_paths(table)
        is_profiled = freed and (table.state.profile if table.deleted else self.server.profiles.has_any(table, 0))
        return self._detail(
            *(event for event, happened in events.items() if happened),
            describe(table, draft, new_paths),
            f"earlier profiles of {listed(freed)} are deleted" if is_profiled else "",
            *(() if table.deleted else move_tests.remarks(self.server, table, draft, new_paths)),
        )

    def _drafts(self, stored: StoredAsset) -> list[Draft]:
        return [draft_of(settled(edited(stored.load(), self._edit)), stored.load())]

    def _write(self, stored: StoredAsset) -> list[Change]:
        server = self.server
        if stored.deleted or moved_to(stored):  # it cannot be tagged until it is back, so that comes first
            server.assets.update(server.assets.revived(stored), self.tag)
        table = restore_pending.finish(server, server.assets.read(stored))
        draft = edited(table, self._edit)
        freed = self._freed_paths(table)
        if _outdates_sample(table, draft):
            server.delete_rows(table, hides=freed.__contains__)
        for path in freed:
            server.profiles.purge(table, path)
        copy_extras.leave_copied_products(server, table, draft)
        moves_links = restore_pending.disturbed(table, draft, self._new_paths(table))
        with restore_pending.ONE_AT_A_TIME if moves_links else nullcontext():
            if moves_links:
                restore_pending.finish_neighbours(server, table)
            outcomes = apply_edit(server, table, self._edit_and_survey)
            restore_pending.finish(server, server.assets.read(table))
        return outcomes

    def _freed_paths(self, table: Asset) -> list[str]:
        """The paths whose column leaves. Profiles stay with a path, where no tag that the column gets reaches them."""
        is_own = self._is_returning(table) or (self.spec and self.spec.uuid and self.spec.uuid == uuid_of(table))
        staying = self._new_paths(table) if is_own or not moved_to(table) else {}
        return [path for path in table.columns_by_path() if staying.get(path) != path]

    def _is_returning(self, table: Asset) -> bool:
        """Whether the table comes back to this entity from the name that it left it for."""
        return self.arrival.old is not None and moved_to(table) == self.arrival.old.fqn

    def _edit_and_survey(self, table: Asset) -> list[str]:
        """Edit the table, and record on it what the server will drop in this write."""
        before = table.clone()
        problems = self._edit(table)
        self.server.assets.settle_terms(before, table)  # first, as it may add labels that the server will drop
        new_paths = self._new_paths(before)
        if surveyed := restore_pending.survey(self.server, before, table, new_paths):
            surveyed.foreign_keys = self.referrers.moves(table, new_paths)
            if self.spec:
                surveyed.settings = profiler_settings.renamed(self.server, ColumnMatch(before, self.spec))
        table.state.pending = surveyed or before.state.pending
        self._bring_settings(before, table)
        return problems

    def _bring_settings(self, before: Asset, after: Asset) -> None:
        if (old := self.arrival.due(before)) and self.spec:
            profiler_settings.bring(self.server, old, self.spec, before, after)
        histories = [old] if self._is_returning(before) else [before, old]  # its own memory is out of date
        profiler_settings.keep_out(self.server, before, after, excluded_before(after, filter(None, histories)))

    def _edit(self, table: Asset) -> list[str]:
        if spec := self.definition_for(table):
            histories = self.arrival.histories(self.server, table)
            for history in histories:
                restore_pending.restore_columns(self.server, history)
            matches = [ColumnMatch(history, spec) for history in histories]
            spec = matches[0].spec if matches else spec
            dropped = DroppedColumns(matches, spec, self.server)
            if not self.force:
                dropped.check()
            self.arrival.note(self.server, table, spec.uuid, source := self.new_source())
            before = table.model_copy()  # shallow will do: the merge replaces the columns, and edits a copied state
            table.state = table.state.clone()
            Merge(self.server, spec, matches, dropped, self.overwrite_descriptions).apply(table, source)
            if table.state.sample and _outdates_sample(before, table):
                table.state.sample = None
        return list(self.tag(table))

    def _new_paths(self, table: Asset) -> dict[str, str]:
        spec = self.definition_for(table)
        return ColumnMatch(table, spec).new_paths if spec else {path: path for path in table.parts()}

    def _detail(self, *parts: str) -> str:
        old, owner = self.arrival.old, self.spec and self.spec.owner
        renamed = f"renamed from {old.fqn}" if old and old.fqn != self.located.fqn else ""
        unowned = (
            f'its owner "{owner}" is no user or group here' if owner and not self.server.people.owner(owner) else ""
        )
        left = f"left on the old table: {listed(self.arrival.left)}" if self.arrival.left else ""
        return "; ".join(filter(None, (renamed, *parts, self.spec.detected if self.spec else None, unowned, left)))


def settled(draft: Asset) -> Asset:
    """Make a draft what its table is at the end of the run: not deleted, and with no unfinished work."""
    draft.deleted, draft.state.pending = False, None
    if source := draft.source:
        source.moved_from, source.former, source.copied = [], [], {}
    return draft


def _outdates_sample(before: Asset, after: Asset) -> bool:
    """Whether the stored sample must go. The server keeps one when its columns go, and can then no longer mask it."""
    new_paths, new_ids = after.columns_by_path(), field_ids(after)
    return (
        uuid_of(before) not in (None, uuid_of(after))
        or (uuid_of(before) is not None and moves_of(before) != moves_of(after))
        or bool(moved_to(before))
        or any(path not in new_paths for path in before.columns_by_path())
        or any(new_ids.get(path) != field_id for path, field_id in field_ids(before).items())
    )


def plan_table(update: TableUpdate, restrictions: Restrictions, *, in_bulk: bool) -> Step | Change:
    """The step that creates a table, or the failure that prevents it."""
    table, change = update.draft()
    if change.action == "failed":
        return change
    server = update.server
    if not update.arrival.old:
        step = plan_creation(server, table, change, in_bulk=in_bulk)
        return replace(step, check=partial(_verify, server, step.asset, restrictions))
    sent = StoredAsset.of(table)

    def write() -> Iterator[Change]:
        current = update.refreshed()
        yield from _create_renamed(server, fresh := current.draft()[0], current.arrival.old)
        stored = restore_pending.finish(server, server.assets.read(fresh))
        yield from _verify(server, StoredAsset.of(fresh), restrictions, stored)

    return Step([change], write, content=digest(table.as_json()), drafts=lambda: [draft_of(settled(sent.load()))])


def _create_renamed(server: Server, table: Asset, old: StoredAsset | None) -> Iterator[Change]:
    """Create a renamed table. Nobody can correct a snapshot, so what has gone out of date in one is left out."""
    try:
        server.assets.create(table)
    except RejectedError as error:
        if not (old and is_snapshot(old.load())):
            raise
        properties, keys = table.custom_properties, table.table_constraints
        table.extension, table.table_constraints = {}, [it for it in keys if not it.referred_columns]
        server.assets.create(table)
        left = [f'custom property "{it[0]}"' for it in properties.items() if not _add_property(server, table, *it)]
        left += ["foreign keys"] * (table.table_constraints != keys)
        detail = f"{error} So it was created without its {listed(left)}; see {old.fqn}."
        yield from [Change(table.fqn, "failed", detail, permanent=True)] if left else ()


def _add_property(server: Server, table: Asset, name: str, value: object) -> bool:
    """Set a custom property that the table lacks, and return whether the server took it."""
    try:
        server.assets.update(server.assets.read(table), lambda draft: draft.extension.setdefault(name, value))
    except RejectedError:
        return False
    return True


def _verify(server: Server, sent: StoredAsset, restrictions: Restrictions, stored: Asset) -> Iterator[Change]:
    """The failures that a new table shows when it is read back. A restriction that it lacks is added."""
    draft = sent.load()
    if stored.source and _maker(draft) != _maker(stored):
        yield Change(draft.fqn, "failed", "another run created it at the same moment; run again")
    elif lost := _lost(draft, stored):
        yield Change(draft.fqn, "failed", f"OpenMetadata stored it without {lost}; run again")
    elif any(it.covers(stored) and it.tag not in stored.tag_names for it in restrictions()):
        yield from apply_edit(server, stored, partial(apply_restrictions, restrictions()))


def _maker(table: Asset) -> object:
    return (source := table.source) and (source.origin, source.uuid, source.version)


def _lost(draft: Asset, stored: Asset) -> str | None:
    """In words, something of the draft that the stored table lacks."""
    parts = stored.parts()
    for path, part in draft.parts().items():
        if path not in parts:
            return f'column "{path}"'
        for label in part.own_labels:
            if label.tag not in parts[path].tag_names:
                return label.tag
    return None if stored.source else "this provider's notes"
