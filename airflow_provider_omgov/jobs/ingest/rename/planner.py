"""Finds renamed tables by their UUIDs, and orders the steps that move them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.edits import AssetStep, Edit
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.ingest.columns.matching import ColumnMatch
from airflow_provider_omgov.jobs.ingest.columns.restore_pending import NewEnds
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, edges
from airflow_provider_omgov.jobs.ingest.rename.arrival import Arrival, drop_snapshots, finish_renames
from airflow_provider_omgov.jobs.ingest.rename.retire import Retirement, is_due, reopen, report_line
from airflow_provider_omgov.jobs.ingest.rename.snapshots import held_by, versions_in
from airflow_provider_omgov.jobs.ingest.source_scan import SourceScan
from airflow_provider_omgov.jobs.ingest.update import settled
from airflow_provider_omgov.jobs.source_tables import Located, is_built_from, moved_from, moved_to, moves_of, uuid_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import Draft, deletion, draft_of, made_up_id
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.openmetadata.wire import Ref

_StepOnEntities = tuple[Step, Iterable[str]]
"""A step, and the FQNs of the entities that it reads or writes."""


class Renames:
    """What the source and the catalog show of renames, finished or not."""

    def __init__(self, server: Server, scan: SourceScan) -> None:
        self._server, self._scan, self._stored = server, scan, scan.stored
        self._versions: dict[str | None, list[StoredAsset]] = defaultdict(list)
        """By UUID, a table's versions: each entity that it has had, and each snapshot of one."""
        for entity in self._stored.values():
            for version in versions_in(entity):
                self._versions[uuid_of(version)].append(version)
        self._arrivals: dict[str, Arrival] = {}
        self.retired: set[str] = set()
        """The FQNs of the entities that the planned steps retire."""

    def tables(self) -> list[Located]:
        """This run's tables, and those that have their old names. They close the old entities, whatever their shard."""
        scan, located = self._scan, {it.fqn: it for it in self._scan.located}
        chosen = {it.fqn: it for it in scan.mine}
        waiting = [*chosen, *(it.fqn for it in self._unfinished(chosen))]
        for fqn in waiting:
            uuid = scan.uuid_at(fqn)
            for version in filter(None, (self._old_version(fqn, uuid), self._stored.get(fqn))):
                for name in (it for it in (version.fqn, *moved_from(version)) if it in located and it not in chosen):
                    chosen[name] = located[name]
                    waiting.append(name)
        return list(chosen.values())

    def arrival(self, fqn: str) -> Arrival:
        """What the update of the table that has this name must do about renames."""
        scan, uuid, own = self._scan, self._scan.uuid_at(fqn), self._stored.get(fqn)
        moves = max((moves_of(it) + 1 for it in self._versions.get(uuid, ())), default=0)
        arrival = Arrival(old=(old := self._old_version(fqn, uuid)), moves=moves, is_needed=self._is_needed)
        if old and old.fqn != fqn and not (self._is_leaving(old) or moved_to(old)):
            is_copy = old is self._stored[old.fqn] and scan.stays_open(old.fqn, uuid)
            if old is self._stored[old.fqn] and not (is_copy or old.fqn in scan.definitions):
                raise OmgovError(
                    f"its old name {old.fqn} cannot be read in the source, so its rename has to wait; fix that"
                )
            left = copy_extras.left_behind(self._server, self._stored[old.fqn].load(), own.load() if own else None)
            copy_extras.log_left(old, fqn, left)
            arrival = replace(arrival, is_copy=is_copy, left=left)
        return self._arrivals.setdefault(fqn, arrival)

    def is_moving(self, entity: StoredAsset) -> bool:
        """Whether this entity's table is in the source under another name, and has yet to get its curation."""
        return uuid_of(entity) in self._scan.names and (not moved_to(entity) or self._is_needed(entity))

    def add_steps(self, plan: Plan, updates: Mapping[str, Step], tag: Edit) -> None:
        """Add the tables' steps, among those that close old entities before them and finish renames after them."""
        earlier: dict[str, list[Step]] = defaultdict(list)
        parents = {it.entity: step for step in plan.steps for it in step.changes if it.action == "created"}

        def add(stage: Iterable[_StepOnEntities]) -> None:
            """Each step waits for the next run if an earlier step on one of its entities has failed."""
            added = [(_after(step, [it for fqn in fqns for it in earlier[fqn]]), fqns) for step, fqns in stage]
            for step, fqns in added:
                for fqn in fqns:
                    earlier[fqn].append(step)
            plan.add(*(step for step, _ in added))

        stored, drafts = self._stored, cache(partial(self._edge_drafts, updates))
        updates = {fqn: _with_drafts(step, fqn, drafts) for fqn, step in updates.items()}
        olds = {fqn: old for fqn in updates if (old := self._arrivals[fqn].old)}
        unfinished = {it.fqn: it for it in self._unfinished(self._arrivals)}
        add(self._resume(table) for table in unfinished.values() if not table.deleted)
        add((step, [fqn]) for fqn, step in updates.items() if fqn not in olds)
        add(self._reopen(fqn, old, tag) for fqn, old in olds.items() if (it := stored.get(fqn)) and moved_to(it))
        for exists in (True, False):  # an entity that a table takes is closed to the table that had it
            add(self._move(old, fqn, updates[fqn], parents) for fqn, old in olds.items() if (fqn in stored) == exists)
        shown = (fqn for fqn, table in unfinished.items() if fqn in updates or not table.deleted)
        staying = [fqn for fqn in shown if fqn not in self.retired and fqn not in olds]
        add(self._finish(fqn, olds.get(fqn)) for fqn in (*olds, *staying))
        add((step, [fqn]) for fqn in self._arrivals if (step := self._drop_snapshots(fqn, fqn in updates)))

    def _edge_drafts(self, updates: Mapping[str, Step]) -> dict[str, list[Draft]]:
        """By the FQN of each table whose name or column names change, its edges as they will be."""
        olds, ends = {}, NewEnds()
        for fqn in (fqn for fqn, step in updates.items() if not isinstance(step, AssetStep)):
            own, old = self._stored.get(fqn), self._arrivals[fqn].old
            if (entity := old if old and self._is_leaving(old) else own) and fqn in self._scan.definitions:
                new = own.ref if own else Ref(id=made_up_id("table", fqn), type="table", fully_qualified_name=fqn)
                paths = ColumnMatch(entity.load(), self._scan.definitions[fqn]).new_paths
                if entity is not own or any(was != now for was, now in paths.items()):
                    olds[fqn], ends[entity.id] = entity, (new, paths)
        return {fqn: list(edges.drafts(self._server, old.load(), ends)) for fqn, old in olds.items()}

    def _old_version(self, fqn: str, uuid: str | None) -> StoredAsset | None:
        """The entity or snapshot from which the table of this name has to get its curation, if any."""
        own, versions = self._stored.get(fqn), self._versions.get(uuid, ())
        if own and uuid and uuid_of(own) == uuid and not (own.deleted or moved_to(own) or self._is_awaited(own)):
            # It is in its place. But the source may have had it under a second name too.
            others = (it for it in versions if self._is_leaving(it) and not self._is_awaited(it))
            return next((it for it in others if (self._is_needed(it) if moved_to(it) else not it.deleted)), None)
        latest = max(versions, key=self._recency, default=own)
        if latest and own and not own.source and moved_to(latest) and is_built_from(latest.load(), own):
            return None  # a person has cleared the new entity's state
        return None if latest is own else latest

    def _recency(self, version: StoredAsset) -> tuple[int, ...]:
        """Sorts a table's versions, the latest last. An earlier release counted no moves, so there may be ties."""
        is_live_entity = version is self._stored[version.fqn] and not version.deleted
        return moves_of(version), not version.deleted, is_live_entity, self._is_leaving(version), version.updated_at

    def _is_leaving(self, version: StoredAsset) -> bool:
        """Whether this version is to be retired: it is no snapshot, and no table has its name any more."""
        return version is self._stored[version.fqn] and version.fqn in self._scan.absent

    def _is_awaited(self, version: AnyAsset) -> bool:
        """Whether a later entity of the same table has yet to get something from this one."""
        later = (it for it in self._versions.get(uuid_of(version), ()) if moves_of(it) > moves_of(version))
        return any(version.fqn in moved_from(it) for it in later)

    def _is_needed(self, version: AnyAsset) -> bool:
        """Whether its table, unless that has left the source, may still need something from it."""
        uuid = uuid_of(version)
        is_latest = all(moves_of(it) <= moves_of(version) for it in self._versions.get(uuid, ()))
        return self._is_awaited(version) or (is_latest and (uuid in self._scan.names or not self._scan.is_complete))

    def _unfinished(self, fqns: Iterable[str]) -> list[StoredAsset]:
        """The entities with an unfinished rename that is in this run's scope, or concerns one of these names."""
        scan, wanted = self._scan, set(fqns)
        return [
            table
            for table in self._stored.values()
            if (source := table.source) and source.moved_from and source.origin in scan.origins
            if wanted.intersection((table.fqn, scan.names.get(source.uuid or ""), *source.moved_from))
            or (scan.scope.holds(source.key, table.fqn) and not table.deleted)
        ]

    def _move(self, old: StoredAsset, fqn: str, update: Step, parents: Mapping[str, Step]) -> _StepOnEntities:
        """A renamed table's update. If its old name is free, it first retires that entity, once the schema is made."""
        if self._is_leaving(old):
            self.retired.add(old.fqn)
            moves = self._arrivals[fqn].moves - 1
            retirement = Retirement(self._server, old, fqn, uuid_of(old), moves, target=self._stored.get(fqn))
            update = replace(update, write=partial(retirement.write_before, update.write))
        return _after(update, [schema] if (schema := parents.get(names.parent(fqn))) else []), [fqn, old.fqn]

    def _reopen(self, fqn: str, old: StoredAsset, tag: Edit) -> _StepOnEntities:
        """The step that restores the retired entity of this name. It comes first, while people still use `old`."""
        returning = uuid_of(old) if self._is_leaving(old) or moved_to(old) else None
        write = partial(reopen, self._server, self._stored[fqn], tag, returning)
        return Step([Change(fqn, "unchanged")], write, counted=False), [fqn]

    def _resume(self, table: StoredAsset) -> _StepOnEntities:
        """The step that takes an interrupted rename as far as it can go before the tables are updated."""
        olds = (it for it in map(self._stored.get, moved_from(table)) if it and it is not table)
        due = [it for it in olds if is_due(it.load(), uuid_of(table), self._scan.absent)]
        self.retired.update(it.fqn for it in due)

        def drafts() -> list[Draft]:
            return [*(draft for it in due for draft in deletion(it)), draft_of(settled(table.load()), table.load())]

        changes = [Change(table.fqn, "unchanged"), *(report_line(it.fqn, table.fqn) for it in due)]
        write = partial(finish_renames, self._server, self._scan, table.fqn)
        return Step(changes, write, drafts=drafts), [table.fqn, *moved_from(table)]

    def _finish(self, fqn: str, old: StoredAsset | None) -> _StepOnEntities:
        """The step that ends this run's rename of a table or, without `old`, an earlier run's."""
        write = partial(finish_renames, self._server, self._scan, fqn)
        change = Change(fqn, "unchanged") if old else Change(fqn, "updated", "an interrupted rename finished")
        if old and self._is_leaving(old):
            return Step([change, report_line(old.fqn, fqn)], write, drafts=partial(deletion, old)), [fqn]
        return Step([change], write), [fqn]

    def _drop_snapshots(self, fqn: str, is_updated: bool) -> Step | None:
        """The step for an entity that holds snapshots, or will once it has been handed over."""
        if (entity := self._stored.get(fqn)) is None or entity.source is None:
            return None
        is_taken = self._arrivals[fqn].old or entity.source.uuid != self._scan.uuid_at(fqn)
        if not (entity.source.holds_snapshots or (is_updated and is_taken and self._is_needed(entity))):
            return None
        unwanted = [uuid_of(it) for it in held_by(entity.load()) if not self._is_needed(it)]
        write = partial(drop_snapshots, self._server, fqn, self._scan.names, unwanted)
        return Step([Change(fqn, "unchanged")], write, counted=False)


def _after(step: Step, needs: Sequence[Step]) -> Step:
    return replace(step, needs=[*step.needs, *needs]) if needs else step


def _with_drafts(step: Step, fqn: str, more: Callable[[], Mapping[str, list[Draft]]]) -> Step:
    return step if isinstance(step, AssetStep) else replace(step, drafts=lambda: [*step.drafts(), *more().get(fqn, ())])
