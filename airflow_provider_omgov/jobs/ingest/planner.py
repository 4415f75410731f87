"""Plans an ingestion: the parents, then each table, then the deletions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.edits import AssetStep, Edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions, relabel, stored_restrictions
from airflow_provider_omgov.engine.selection import check_case
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.tag import labels_for
from airflow_provider_omgov.jobs.ingest.columns import move_tests
from airflow_provider_omgov.jobs.ingest.columns.foreign_keys import Referrers
from airflow_provider_omgov.jobs.ingest.merge import resolve_planned_owner
from airflow_provider_omgov.jobs.ingest.parents import Parents
from airflow_provider_omgov.jobs.ingest.part_tables import PartTables
from airflow_provider_omgov.jobs.ingest.rename.planner import Renames
from airflow_provider_omgov.jobs.ingest.source_scan import SourceScan, is_mass_deletion, scan_source
from airflow_provider_omgov.jobs.ingest.update import TableUpdate, plan_table
from airflow_provider_omgov.jobs.source_tables import all_tables, moved_to, why_empty
from airflow_provider_omgov.openmetadata.drafts import deletion, is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.tables import Reader
from airflow_provider_omgov.spec.jobs import IngestSpec


class Ingestion(Job[IngestSpec]):
    """Creates, updates and soft-deletes the tables of one source."""

    @cached_property
    def reader(self) -> Reader:
        return self.environment.open_source(self.spec.source)

    def plan(self) -> Plan:
        server, spec, source = self.server, self.spec, self.reader.source
        parents, restrictions = Parents(server, source), restrictions_of(server, source.service)
        tag, at_the_end = self._tagger(restrictions), cache(partial(stored_restrictions, server, source.service))
        scan = scan_source(server, self.reader, spec.scope, force=spec.force)
        if not spec.force:
            parents.check_no_copies(scan.listing)
        renames, parts = Renames(server, scan), PartTables(server, scan)
        update = partial(
            TableUpdate,
            server=server,
            origins=scan.origins,
            referrers=Referrers(scan.stored.values if not spec.scope.only else partial(all_tables, server, source)),
            tag=tag,
            protect=parts.protect,
            force=spec.force,
            overwrite_descriptions=spec.overwrite_descriptions,
        )
        plan, steps = Plan(findings=list(scan.failures), page=("database", parents.database.fqn)), {}
        for table in (tables := renames.tables()):
            try:
                if table.fqn in scan.errors:
                    raise scan.errors[table.fqn]
                definition = scan.definitions.get(table.fqn)
                if definition and spec.force:  # the columns that its first rows lack go
                    definition = replace(definition, may_have_more_columns=False)
                wanted = update(located=table, spec=definition, arrival=renames.arrival(table.fqn))
                stored = scan.stored.get(table.fqn)
                item = wanted.plan(stored) if stored else plan_table(wanted, at_the_end, in_bulk=True)
            except Exception as error:
                item = Change.failure(table.fqn, error)
            if isinstance(item, Step):
                steps[table.fqn] = item
            else:
                plan.add(item)

        parents.read_schemas(it.fqn for it in tables)
        parents.provide(plan, list(steps), restrictions, (it.fqn for it in scan.located))
        present = {*steps, *(fqn for fqn, table in scan.stored.items() if not table.deleted)}
        with_schemas = [it for it in scan.mine if it.fqn in present]
        plan.add(*parents.describe(scan.listing, scan.origins, with_schemas))
        renames.add_steps(plan, steps, tag)
        plan.add(*_plan_new_owners(server, steps.values(), scan))
        plan.add(*_plan_deletions(server, scan, renames, spec.allow_mass_deletion))  # no edge can be copied to these
        if not plan.findings and not (spec.allow_mass_deletion and plan.steps):
            plan.nothing_matched = why_empty(source, spec.scope, scan.located, scan.listing)
        skipped = (it for it in scan.listing.skipped.items() if spec.scope.holds(it[0], it[0]))
        plan.add(*(Change(key, "skipped", reason, "source") for key, reason in skipped))
        plan.add(*parts.findings())
        if any((it.kind, it.action) == ("databaseService", "created") for it in plan.changes):
            check_case(server, source.service)
        return plan

    def _tagger(self, restrictions: Sequence[Restriction]) -> Edit:
        """The edit that gives a table its restrictions and this task's tags."""
        labeller = Labeller(self.spec.claimant, self.server.vocabulary)
        wanted = [(label, "") for label in labels_for(self.server, self.spec.tags)]
        return lambda table: (
            apply_restrictions(restrictions, table)
            + relabel(table, labeller, restrictions, wanted, release=lambda _: self.spec.prune)
        )


def restrictions_of(server: Server, service: str) -> list[Restriction]:
    """The restrictions on a service. Fails if the tag of one is gone, as a new table could not be hidden."""
    restrictions = stored_restrictions(server, service)
    for tag in {it.tag for it in restrictions}:
        if not server.vocabulary.find(tag):
            raise ConfigurationError(
                f'This service is restricted by the tag "{tag}", which was renamed or deleted; '
                "run RestrictAccessOperator first. Nothing was written."
            )
    return restrictions


def _plan_new_owners(server: Server, steps: Iterable[Step], scan: SourceScan) -> Iterator[Step]:
    """The edits that join the creation of those tables whose owner is a team that this run creates."""
    for step in (it for it in steps if isinstance(it, AssetStep) and it.edit is None):
        name = scan.definitions[step.asset.fqn].owner
        if name and (owner := server.people.owner(name)) and is_made_up(owner.id):
            yield AssetStep([], lambda: None, asset=step.asset, edit=partial(resolve_planned_owner, server))


def _plan_deletions(server: Server, scan: SourceScan, renames: Renames, allow_mass: bool) -> Iterator[Step | Change]:
    """The steps that soft-delete this shard's missing tables. Whether too many are is judged over all shards."""
    live = [it for it in scan.covered if not it.deleted]
    gone = [it for it in live if it.fqn in scan.absent and it.fqn not in renames.retired and not renames.is_moving(it)]
    lost = sum(not moved_to(it) for it in gone)
    too_many = is_mass_deletion(lost, len(live))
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
    entity = table.load()

    def edit(draft: Asset) -> None:
        move_tests.note_deleted(server, draft)
        # An interrupted retirement's record may be out of date. A newer one is another shard's, which found the table.
        if draft.source and entity.source and draft.source.move == entity.source.move:
            draft.source.move = None

    with suppress(NotFoundError):  # an overlapping run has deleted it
        server.delete_rows(entity)  # they would come back with it, whatever was tagged meanwhile
        server.assets.update(entity, edit)
    server.assets.soft_delete(table)
