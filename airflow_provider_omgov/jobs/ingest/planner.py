from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.edits import Edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.outcomes import Unfit, UnfitError
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions, relabel, stored_restrictions
from airflow_provider_omgov.engine.selection import check_case
from airflow_provider_omgov.jobs.govern.tag import labels_for
from airflow_provider_omgov.jobs.ingest import creation
from airflow_provider_omgov.jobs.ingest.columns.foreign_keys import Referrers
from airflow_provider_omgov.jobs.ingest.parents import Parents
from airflow_provider_omgov.jobs.ingest.rename import copy_extras, renaming
from airflow_provider_omgov.jobs.ingest.rename.overtaking import rewound
from airflow_provider_omgov.jobs.ingest.rename.succession import Succession
from airflow_provider_omgov.jobs.ingest.rename.takeover import Takeover
from airflow_provider_omgov.jobs.ingest.retirement import Retirement
from airflow_provider_omgov.jobs.ingest.schemas import schema_edits
from airflow_provider_omgov.jobs.ingest.source_scan import Sighting, Specs, own_origins, with_old_names
from airflow_provider_omgov.jobs.ingest.update import TableUpdate
from airflow_provider_omgov.jobs.source_tables import (
    Located,
    is_anothers,
    locate,
    moved_to,
    stored_tables,
    uuid_of,
    why_empty,
)
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.sources.base import Reader
from airflow_provider_omgov.sources.tables import Listing, TableSpec
from airflow_provider_omgov.spec.jobs import IngestSpec


@dataclass(frozen=True)
class Ingestion(Job[IngestSpec]):
    as_of: Mapping[str, int] = field(default_factory=dict)
    """For reports: by FQN, when each definition was true. A table never goes back to an earlier one."""

    @cached_property
    def reader(self) -> Reader:
        return self.environment.open_source(self.spec.source)

    def plan(self) -> Plan:
        server, source = self.server, self.reader.source
        parents = Parents(server, source)
        guards = stored_restrictions(server, source.service)
        tag = self._tagger(guards)
        # OpenMetadata first: a table that an overlapping run creates after the listing must not look dropped.
        stored, unread = self._stored()
        seen = self._look(stored)
        located, mine, specs, read, homes = seen.located, seen.mine, seen.specs, seen.read, seen.homes
        stored = renaming.resume(stored, seen.listed)
        succession = Succession(stored, homes, seen.listed, seen.complete)
        everything = lambda: stored_tables(server, source, deleted_too=True).values()  # noqa: E731
        later_guards = cache(partial(stored_restrictions, server, source.service))
        updater = partial(self._update_of, succession, Referrers(everything if self.as_of else stored.values), tag)
        retirement = Retirement.of(server, self.spec.scope, seen.origins, seen.listing, located, stored)

        plan = Plan(findings=list(seen.failures), page=("database", parents.database.fqn))
        created: dict[str, Step] = {}
        updates: dict[str, Step] = {}
        for table in mine:
            spec = unread.get(table.fqn) or specs.get(table.fqn)
            try:
                item = self._plan_table(updater(table, spec), stored.get(table.fqn), seen.origins, later_guards)
            except UnfitError as error:
                item = Unfit.failure(table.fqn, error)
            except Exception as error:
                item = Change.failure(table.fqn, error)
            if isinstance(item, Step):
                (updates if table.fqn in stored else created)[table.fqn] = item
            else:
                plan.add(item)

        written = [*updates, *created]
        parents.provide(plan, written, guards, [names.place(table.fqn) for table in located])
        present = {*written, *(fqn for fqn, table in stored.items() if not table.deleted)}
        plan.add(*schema_edits(server, seen.listing, seen.origins, parents, [it for it in mine if it.fqn in present]))
        # A retired name keeps its old edge to a table that is deleted, so dropped tables come back first.
        retired = {fqn for fqn in updates if moved_to(stored[fqn])}
        plan.add(*created.values(), *(step for fqn, step in updates.items() if fqn not in retired))
        plan.add(*(step for fqn, step in updates.items() if fqn in retired))
        heirs = {it.uuid: (t.fqn, it, updates.get(t.fqn)) for t in mine if (it := read.get(t.fqn)) and it.uuid}
        strangers = sorted(specs.keys() - read.keys() - stored.keys())
        plan.add(*retirement.renamed(heirs))  # first, since no edge can be copied to a table that is deleted
        plan.add(*retirement.dropped(homes, strangers, self.spec.allow_mass_deletion))
        plan.add(*self._takeovers(seen, succession, updater, updates, plan.findings))
        if not plan.findings and not (self.spec.allow_mass_deletion and plan.steps):
            plan.nothing_matched = why_empty(source, self.spec.scope, located)
        plan.add(*self._skipped(seen.listing))
        if not self.as_of and any((it.kind, it.action) == ("databaseService", "created") for it in plan.changes):
            check_case(server, source.service)
        return plan

    def _skipped(self, listing: Listing) -> Iterator[Change]:
        for key, reason in listing.skipped.items():
            if self.spec.scope.holds(key, key):
                yield Change(key, "skipped", reason, "source")

    def _stored(self) -> tuple[dict[str, Asset], dict[str, Exception]]:
        """Reports come a few at a time, so only their own tables are read. Also gives those that could not be."""
        if not self.as_of:
            return stored_tables(self.server, self.reader.source, deleted_too=True), {}
        find = partial(self.server.assets.find, "table", deleted_too=True)
        found = list(each(list(self.as_of), find, "Finding tables"))
        stored = {fqn: it for fqn, it in found if isinstance(it, Asset)}
        return stored, {fqn: it for fqn, it in found if isinstance(it, Exception)}

    def _look(self, stored: Mapping[str, Asset]) -> Sighting:
        listing = self.reader.list_tables()
        located, failures = locate(self.reader.source, listing, stored)
        mine = [table for table in located if self.spec.scope.holds(table.ref.key, table.fqn)]
        specs = self._describe([table for table in mine if not self._is_current(table, stored.get(table.fqn))])
        origins = own_origins(self.reader.origin, listing, specs, stored)
        retirement = Retirement.of(self.server, self.spec.scope, origins, listing, located, stored)
        if retirement.suspects_renames or _any_changing_hands(specs, stored):
            specs |= self._describe([table for table in located if table.fqn not in specs])  # other shards' too
        homes = {spec.uuid: fqn for fqn, spec in specs.items() if isinstance(spec, TableSpec) and spec.uuid}
        complete = not failures and all(isinstance(specs.get(it.fqn), TableSpec) for it in located)
        seen = with_old_names(Sighting(listing, located, mine, specs, homes, failures, complete, origins), stored)
        ours = Retirement.of(self.server, self.spec.scope, origins, seen.listing, located, stored).in_scope
        return rewound(seen, [table for table, _ in ours], self.spec.scope)

    def _tagger(self, guards: Sequence[Restriction]) -> Edit:
        labels, claimant = labels_for(self.server, self.spec.tags), Labeller(self.spec.claimant, self.server.vocabulary)
        for tag in {guard.tag for guard in guards}:
            if not self.server.vocabulary.find(tag):
                raise ConfigurationError(
                    f'This service is restricted by the tag "{tag}", which was renamed or deleted; '
                    "run RestrictAccessOperator first. Nothing was written."
                )

        wanted = [(label, "") for label in labels]
        return lambda table: (
            apply_restrictions(guards, table)
            + relabel(table, claimant, guards, wanted, release=lambda _: self.spec.prune)
        )

    def _is_current(self, located: Located, table: Asset | None) -> bool:
        """Whether the listing alone shows that the stored definition is right."""
        if self.spec.force or not located.ref.version or table is None or (source := table.source) is None:
            return False
        now = self.reader.origin, located.ref.version, digest(list(table.columns_by_path()))
        return (source.origin, source.version, source.paths) == now

    def _describe(self, tables: Sequence[Located]) -> Specs:
        return {it.fqn: spec for it, spec in each(tables, lambda it: self.reader.describe(it.ref), "Reading tables")}

    def _update_of(
        self,
        succession: Succession,
        referrers: Referrers,
        tag: Edit,
        located: Located,
        spec: TableSpec | Exception | None,
    ) -> TableUpdate:
        if isinstance(spec, Exception):
            raise spec
        return TableUpdate(
            server=self.server,
            located=located,
            spec=spec,
            origin=self.reader.origin,
            succession=succession,
            referrers=referrers,
            predecessor=succession.predecessor(located.fqn, spec.uuid) if spec else None,
            tag=tag,
            force=self.spec.force,
            overwrite_descriptions=self.spec.overwrite_descriptions,
            as_of=self.as_of.get(located.fqn, 0),
        )

    def _plan_table(
        self, update: TableUpdate, table: Asset | None, origins: Sequence[str], guards: creation.Guards
    ) -> Step | Change:
        spec, old, succession = update.spec, update.predecessor, update.succession
        if old and old.fqn != update.located.fqn and not succession.will_retire(old):
            update = replace(update, left=copy_extras.staying(self.server, succession.stored[old.fqn], table))
            copy_extras.announce(old, update.located.fqn, update.left)
        if table is None:
            draft, change = update.draft()
            return change if change.action == "failed" else creation.plan_table(update, draft, change, guards)
        if spec and not self.spec.force and all(is_anothers(table, it, spec.uuid, spec.version) for it in origins):
            raise UnfitError(
                "another source has a table of this name here; give one of them its own database, "
                "or run once with force=True if this source has replaced the other"
            )
        return update.plan(table)

    def _takeovers(
        self,
        seen: Sighting,
        succession: Succession,
        updater: Callable[[Located, TableSpec], TableUpdate],
        updates: Mapping[str, Step],
        findings: Sequence[Change],
    ) -> Iterator[Step]:
        read, located = seen.read, {it.fqn: it for it in seen.located}
        planned = updates.keys() | {it.entity for it in findings if it.action == "unchanged"}

        def update_of(fqn: str) -> TableUpdate | None:
            return updater(located[fqn], read[fqn]) if fqn in read and not self.spec.scope.only else None

        takeover = Takeover(self.server, succession, update_of)
        for fqn in (it.fqn for it in seen.mine if it.fqn in planned and it.fqn in read):
            if succession.to_hold(table := succession.stored[fqn], read[fqn].uuid):
                yield takeover.step(table, updates.get(fqn))


def _any_changing_hands(specs: Specs, stored: Mapping[str, Asset]) -> bool:
    """Whether a table that had one of these names may now be somewhere else in the source, or is on its way there."""
    left = {old.fqn for old, _ in renaming.unfinished(stored.values(), name_in_use=True)}
    return any(fqn in left or _is_changing_hands(stored.get(fqn), spec) for fqn, spec in specs.items())


def _is_changing_hands(table: Asset | None, spec: TableSpec | Exception) -> bool:
    if table is None or isinstance(spec, Exception):
        return False
    copies = renaming.held_for_others(table) + renaming.originals(table, name_in_use=True)
    return uuid_of(table) not in (None, spec.uuid) or bool(copies)
