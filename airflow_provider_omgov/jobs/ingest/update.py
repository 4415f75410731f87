"""Plans and writes one table."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import Edit, apply_edit, refusal
from airflow_provider_omgov.engine.outcomes import OLD_REPORT, superseded
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.summaries import describe, listed
from airflow_provider_omgov.jobs.ingest.columns import move_tests, profiler_settings, restore_pending
from airflow_provider_omgov.jobs.ingest.columns.dropped import Departures, excluded_before
from airflow_provider_omgov.jobs.ingest.columns.foreign_keys import Referrers
from airflow_provider_omgov.jobs.ingest.columns.matching import Past
from airflow_provider_omgov.jobs.ingest.merge import Merge
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, old_edges, renaming
from airflow_provider_omgov.jobs.ingest.rename.succession import Succession
from airflow_provider_omgov.jobs.source_tables import Located, field_ids, moved_to, uuid_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.patch import difference, same_shape
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.openmetadata.wire import edited
from airflow_provider_omgov.sources.tables import TableSpec


@dataclass(frozen=True, kw_only=True)
class TableUpdate:
    server: Server
    located: Located
    spec: TableSpec | None
    """None where the listing showed that the definition has not changed."""
    origin: str
    succession: Succession
    referrers: Referrers
    predecessor: Asset | None
    """If the table was renamed, its curation under the old name."""
    left: Sequence[str] = ()
    """What stays on the predecessor, if that is not going to be retired."""
    tag: Edit
    force: bool
    overwrite_descriptions: bool
    as_of: int = 0
    """When the definition was true, for a source whose reports may arrive late or twice."""

    def draft(self) -> tuple[Asset, Change]:
        """A new table as its first write will have it, restricted from the start."""
        table = self._blank()
        if problems := self._edit(table):
            return table, refusal(table, problems)
        table.state.pending = restore_pending.survey_new(table)
        if self.predecessor:
            self._bring_settings(self._blank(), table)
        detail = self._detail(f"{len(table.columns)} columns", listed(sorted(table.tag_names)))
        return table, Change(table.fqn, "created", detail)

    def plan(self, table: Asset) -> Step | Change:
        if table.deleted and self._has_heard(table):
            return Change(table.fqn, "skipped", "it was deleted after this was reported", OLD_REPORT)
        draft = table.clone()
        problems = self._edit(draft)
        operations = difference(table, draft)
        if not (operations or table.deleted or table.state.pending):
            return refusal(table, problems) if problems else self._idle(table)
        events = {
            "restored": table.deleted,
            "adopted": not table.source,
            "replaced at the source": uuid_of(table) not in (None, uuid_of(draft)),
            "an interrupted change finished": table.state.pending and not table.deleted,
        }
        new_paths, vacated = self._new_paths(table), self._vacated(table)
        is_profiled = vacated and (table.state.profile if table.deleted else self.server.profiles.has_any(table, 0))
        detail = self._detail(
            *(event for event, happened in events.items() if happened),
            describe(table, draft, new_paths),
            f"earlier profiles of {listed(vacated)} are deleted" if is_profiled else "",
            *(() if table.deleted else move_tests.remarks(self.server, table, draft, new_paths)),
        )
        change = refusal(table, problems) if problems else Change(table.fqn, "updated", detail)
        return Step(
            [change], lambda: self.refreshed().write(table), content=operations, drafts=lambda: self._drafts(table)
        )

    def _drafts(self, table: Asset) -> list[Draft]:
        draft = edited(table, self._edit)
        if _outdates_sample(table, draft):
            draft.state.sample = None
        return [draft_of(settled(draft), table)]

    def refreshed(self) -> "TableUpdate":
        """With the predecessor as it is now: people may have edited it since the plan was made."""
        if self.predecessor is None:
            return self
        now = self.server.assets.read(self.predecessor, deleted_too=True)
        return replace(self, predecessor=renaming.latest(self.predecessor, now))

    def _blank(self) -> Asset:
        table = Asset.new("table", *names.split(self.located.fqn))
        if table.name != self.located.ref.name:
            table.display_name = self.located.ref.name
        return table

    def _has_heard(self, table: Asset) -> bool:
        """Whether the table has this report, or a later one. Each edit asks anew, so a race cannot get past it."""
        source = table.source
        return bool(self.as_of and source and source.origin == self.origin and source.as_of >= self.as_of)

    def _idle(self, table: Asset) -> Change:
        if self._has_heard(table) and table.source and table.source.version != self.located.ref.version:
            return superseded(table.fqn)
        return Change(table.fqn, "unchanged")

    def write(self, table: Asset) -> list[Change]:
        server, was_deleted = self.server, table.deleted
        if was_deleted:  # it cannot be tagged until it is back, so that comes first
            server.assets.update(server.assets.revived(table), self.tag)
            table = server.assets.read(table)
        table = restore_pending.finish(server, table)
        if self.predecessor:
            copy_extras.drop_superseded_tests(server, table)
            if self.succession.will_retire(self.predecessor):  # or no copies would come
                old_edges.drop(server, table, uuid_of(self.predecessor), just_restored=was_deleted)
        draft = edited(table, self._edit)
        if _outdates_sample(table, draft):
            server.delete_rows(table)
        for path in self._vacated(table):
            server.profiles.purge(table, path)
        if {it.id for it in own(table.domains)} != {it.id for it in own(draft.domains)}:
            copy_extras.leave_copied_products(server, table)
        carries = restore_pending.disturbed(table, draft, self._new_paths(table))
        with restore_pending.ONE_AT_A_TIME if carries else nullcontext():
            if carries:
                restore_pending.finish_neighbours(server, table)
            outcomes = apply_edit(server, table, self._edit_and_survey)
            if carries or self.predecessor or not same_shape(table.columns, draft.columns):
                restore_pending.finish(server, server.assets.read(table))
        return outcomes

    def _vacated(self, table: Asset) -> list[str]:
        """The paths whose column leaves. Profiles stay with a path, where no tag that the column gets reaches them."""
        has_left = moved_to(table) not in (None, self.predecessor and self.predecessor.fqn)
        staying = {} if has_left else self._new_paths(table)
        return [path for path in table.columns_by_path() if staying.get(path) != path]

    def _edit_and_survey(self, table: Asset) -> list[str]:
        before = table.clone()
        problems = self._edit(table)
        new_paths = self._new_paths(before)
        if surveyed := restore_pending.survey(self.server, before, table, new_paths):
            surveyed.foreign_keys = self.referrers.moves(table, new_paths)
            surveyed.settings = profiler_settings.renamed(self.server, Past(before, self.spec)) if self.spec else []
        table.state.pending = surveyed or before.state.pending
        self._bring_settings(before, table)
        if _outdates_sample(before, table):
            table.state.sample = None
        return problems

    def _bring_settings(self, before: Asset, after: Asset) -> None:
        if (spec := self.spec) and (old := self.predecessor):
            if uuid_of(before) != uuid_of(after):
                profiler_settings.bring(self.server, old, spec, before, after)
            elif renaming.has_lost_entity(old) and renaming.original_of(before, old):
                profiler_settings.catch_up(self.server, old, spec, before, after)
        is_back = self.predecessor and moved_to(before) == self.predecessor.fqn  # its own memory is out of date
        histories = [self.predecessor] if is_back else [before, self.predecessor]
        profiler_settings.keep_out(self.server, before, after, excluded_before(after, filter(None, histories)))

    def _edit(self, table: Asset) -> list[str]:
        if (spec := self.spec) and not self._has_heard(table):
            predecessor = self._predecessor_of(table)
            pasts = [Past(history, spec) for history in self._histories(table, predecessor)]
            departures = Departures(pasts, spec, self.server)
            if not self.force:
                departures.check()
            source = self._next_source(table, spec, predecessor)
            table.state = table.state.clone()
            Merge(self.server, spec, pasts, departures, self.overwrite_descriptions).apply(table, source)
        return list(self.tag(table))

    def _next_source(self, table: Asset, spec: TableSpec, predecessor: Asset | None) -> SourceState:
        """With what a rename has to remember. The merge adds what the source says."""
        ref = self.located.ref
        source = SourceState(origin=self.origin, key=ref.key, version=ref.version, as_of=self.as_of)
        if held := self.succession.to_hold(table, spec.uuid):
            profiler_settings.note(self.server, table)
            source.former = list(map(renaming.copy_to_hold, held))
        if predecessor and self.succession.will_retire(predecessor):
            source.former.append(renaming.copy_to_hold(predecessor))
            source.copied = table.source.copied if table.source else {}
        elif predecessor and self.succession.will_be_taken(predecessor):
            source.former.append(renaming.copy_to_hold(predecessor, name_in_use=True))
            source.copied = table.source.copied if table.source and uuid_of(table) == spec.uuid else {}
        return source

    def _predecessor_of(self, table: Asset) -> Asset | None:
        """Never an earlier one than an overlapping run has copied, and none once that run has finished the rename."""
        if (old := self.predecessor) is None:
            return None
        if original := renaming.original_of(table, old):
            return max(old, original, key=lambda it: it.updated_at)
        if uuid_of(table) != uuid_of(old):
            return old
        is_due = self.succession.will_retire(old) or self.succession.returns(table.fqn, uuid_of(table))
        return old if is_due and moved_to(old) != table.fqn else None

    def _histories(self, table: Asset, predecessor: Asset | None) -> list[Asset]:
        """The entities whose curation the table gets, the one that wins a disagreement first."""
        histories = [predecessor.clone()] if predecessor else []
        # What an entity had when its table was renamed away has been edited under the new name since.
        if table.id and not (histories and moved_to(table)):
            histories.append(table.model_copy())
        if len(set(map(uuid_of, histories))) == 1:  # a rename that is half done, so both are this table
            histories.sort(key=lambda history: -history.updated_at)
        for history in histories:
            restore_pending.restore_columns(self.server, history)
        if predecessor and (original := renaming.original_of(table, predecessor)):
            old, heir = sorted(histories, key=lambda history: history.id == table.id)
            return renaming.caught_up(heir, old, original)
        return histories

    def _new_paths(self, table: Asset) -> dict[str, str]:
        if self.spec and not self._has_heard(table):
            return Past(table, self.spec).new_paths
        return {path: path for path in table.parts()}

    def _detail(self, *parts: str) -> str:
        old = self.predecessor
        renamed = f"renamed from {old.fqn}" if old and old.fqn != self.located.fqn else ""
        owner = self.spec and self.spec.owner
        unowned = (
            f'its owner "{owner}" is no user or group here' if owner and not self.server.people.owner(owner) else ""
        )
        left = f"left on the old table: {listed(self.left)}" if self.left else ""
        return "; ".join(filter(None, (renamed, *parts, self.spec.detected if self.spec else None, unowned, left)))


def settled(draft: Asset) -> Asset:
    """Make a draft what its table is at the end of the run: restored if it was deleted, and with nothing pending."""
    draft.deleted, draft.state.pending = False, None
    return draft


def _outdates_sample(before: Asset, after: Asset) -> bool:
    """The server keeps a sample when its columns go, and can then no longer mask it."""
    new_paths, new_ids = after.columns_by_path(), field_ids(after)
    return (
        uuid_of(before) not in (None, uuid_of(after))
        or bool(moved_to(before))
        or any(path not in new_paths for path in before.columns_by_path())
        or any(new_ids.get(path) != field_id for path, field_id in field_ids(before).items())
    )
