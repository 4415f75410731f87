"""What is left to remove besides the claims: stored values, the state itself, and the provider's own entities."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import product

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.claims import defined_tags
from airflow_provider_omgov.jobs.govern.claims.census import Census, is_record
from airflow_provider_omgov.jobs.ingest.rename.retire import is_retired
from airflow_provider_omgov.jobs.rows.marked import MARKED, MarkedValues
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN
from airflow_provider_omgov.jobs.rows.profile import StoredProfiles
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.stored_results import StoredResults
from airflow_provider_omgov.jobs.rows.sample import StoredSample
from airflow_provider_omgov.jobs.source_tables import moved_to, successor
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RISK_PROPERTY, State
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.names import RECORDS_SERVICE, STATE_PROPERTIES
from airflow_provider_omgov.spec.workflow import record_of


def check_no_table_is_changing(server: Server, census: Census) -> None:
    """Refuse while a rename or a change of columns is unfinished: only the state can finish it without a loss."""

    def is_changing(table: Asset) -> bool:
        source = table.source
        return bool(table.state.pending or (source and (source.former or source.moved_from or source.restored)))

    renamed = (it.load() for it in census.marks_on_deleted if moved_to(it))
    tables = [it.fqn for it in census.marks_on if is_changing(it.load())]
    tables += (it.fqn for it in renamed if is_retired(it) and not successor(server, it))
    if tables:
        raise ConfigurationError(
            f"A rename or a change of columns is unfinished on {listed(tables, 3)}, and people's curation could be "
            "lost; run its ingestion once more, or hard-delete a table that you no longer need. Nothing was written."
        )


def plan_deleting_values(server: Server, census: Census, marks: Collection[str]) -> Plan:
    """Plan to delete these marks' samples and profiles first. Their notes go last, so that a killed run finds them."""

    def write(values: MarkedValues, table: StoredAsset) -> None:
        values.delete(server, server.assets.read(table))

    held = product(MARKED.values(), census.holding(marks))
    going = [(values, table) for values, table in held if values.mark_in(table.load().state) in marks]
    plan = Plan(list(census.out_of_reach(marks)), only_edits=True)
    plan.prepare(*(Step([values.deletion(table)], partial(write, values, table)) for values, table in going))
    return plan


def plan_purge(server: Server, census: Census) -> Plan:
    """Plan to delete all samples first, and the profiles and test results that show values."""

    def write(stored: StoredAsset, stores: Sequence[type[StoredValues]]) -> None:
        table = server.assets.read(stored)
        for store in stores:
            store(server, table, EVERY_COLUMN).delete(EVERY_COLUMN)

    steps = []
    for table in (it for it in census.marks_on if it.kind == "table"):
        state = table.load().state
        kept: dict[str, tuple[object, type[StoredValues]]] = {
            "sample": (state.sample or state.source, StoredSample),  # a killed run may not have noted its sample
            "column profiles": (state.profile, StoredProfiles),
            "values in test results": (state.quality, StoredResults),
        }
        if stores := {what: store for what, (is_noted, store) in kept.items() if is_noted}:
            change = Change(table.fqn, "deleted", f"any {listed(stores)}", "stored values of")
            steps.append(Step([change], partial(write, table, list(stores.values()))))
    return Plan(list(_out_of_reach(census)), groundwork=[steps] if steps else [], only_edits=True)


def _out_of_reach(census: Census) -> Iterator[Change]:
    """A line for each soft-deleted asset that would bring claimed values or cell values back with it."""
    for asset, marks in census.marks_on_deleted.items():
        state = asset.load().state
        kept = ["what tasks wrote on it"] * bool(marks)
        kept += ["any sample, profiles and test results"] * bool(state.sample or state.profile or state.quality)
        if kept:
            detail = f"it is soft-deleted, so it keeps {', and '.join(kept)}; to remove those, first restore it"
            yield Change(asset.fqn, "skipped", f"{detail} or hard-delete it", asset.kind)


class Clearing:
    """Plans the removal of the state and of the provider's own entities.

    A stage runs only if all before it have succeeded, so after a failure the next run still finds its work.
    """

    def __init__(self, server: Catalog, census: Census, released: Step) -> None:
        self._server, self._census, self._earlier = server, census, released
        self._plan = Plan(findings=census.failures, only_edits=True)

    def plan(self) -> Plan:
        records = [it for it in self._census.assets if is_record(it)]
        unedited = [it for it in records if _is_unedited(it.load())]
        self._plan.stages += defined_tags.plan_deletions(self._server, self._earlier)
        self._add(self._clear_state([it for it in self._census.marks_on if it not in unedited]))
        self._add(self._delete_agents())
        self._add(self._delete_reports())
        self._add(self._deletion(it.fqn, it.kind, partial(self._server.insights.delete_asset, it)) for it in unedited)
        self._add(self._delete_service() if len(unedited) == len(records) else iter(()))
        self._add(self._delete_properties())
        detail = "it stays, as people have edited it"
        self._plan.add(*(Change(it.fqn, "skipped", detail, it.kind) for it in records if it not in unedited))
        return self._plan

    def _add(self, steps: Iterator[Step]) -> None:
        if stage := list(steps):
            self._earlier = Step([], tuple, counted=False, needs=stage)
            self._plan.stages += [stage, [self._earlier]]

    def _deletion(self, name: str, kind: str, write: Callable[[], None]) -> Step:
        return Step([Change(name, "deleted", kind=kind)], write, needs=[self._earlier])

    def _clear_state(self, assets: Sequence[StoredAsset]) -> Iterator[Step]:
        def clear(asset: Asset) -> None:
            asset.state = State()

        def write(asset: StoredAsset) -> None:
            self._server.assets.update(self._server.assets.read(asset), clear)

        for asset in (it for it in assets if not it.deleted):
            source = asset.load().source
            gone = f", with the curation of the former {listed(source.departed)}" if source and source.departed else ""
            change = Change(asset.fqn, "updated", f"this provider's notes are cleared{gone}", asset.kind)
            yield Step([change], partial(write, asset), needs=[self._earlier])
        for term in (it for it in self._census.terms if not it.state_error):
            change = Change(term.fqn, "updated", "this provider's notes are cleared", term.kind)
            yield Step([change], partial(self._server.glossaries.update, term, clear), needs=[self._earlier])

    def _delete_agents(self) -> Iterator[Step]:
        runs = self._server.runs
        return (self._deletion(fqn, "agent", partial(runs.delete_agent, its)) for fqn, its in runs.agents().items())

    def _delete_reports(self) -> Iterator[Step]:
        """The suites that held the agents of test tasks, and the KPIs that nobody has changed."""
        runs, insights = self._server.runs, self._server.insights
        for name, suite_id in runs.empty_suites().items():
            yield self._deletion(name, "test suite", partial(runs.delete_suite, suite_id))
        for kpi in (it for it in insights.kpis() if it.is_as_noted):
            yield self._deletion(kpi.name, "KPI", partial(insights.delete_kpi, kpi))

    def _delete_service(self) -> Iterator[Step]:
        service = self._server.assets.find("pipelineService", RECORDS_SERVICE)
        if service and not (service.description or _is_curated(service)):
            yield self._deletion(service.fqn, service.kind, partial(self._server.insights.delete_asset, service))

    def _delete_properties(self) -> Iterator[Step]:
        """The server deletes a property's values along with it, so one in which a person has written stays."""
        properties = self._server.properties
        for kind in (name for name, it in KINDS.items() if it.keeps_state):
            ours = [it for it in (*STATE_PROPERTIES, RISK_PROPERTY) if it in properties.of(kind)]
            assets = (it.load() for it in self._census.assets if it.kind == kind and RISK_PROPERTY in ours)
            if any(RISK_PROPERTY in it.extension and not it.state.risks for it in assets):
                ours.remove(RISK_PROPERTY)
            if ours:
                changes = [Change(f"{kind}.{name}", "deleted", kind="property") for name in ours]
                yield Step(changes, partial(properties.delete, kind, ours), needs=[self._earlier])


def _is_unedited(record: Asset) -> bool:
    """Whether people have left a mark's record as it was made."""
    stock = record_of(names.unescape(record.name)).description
    return gist(record.description) == gist(stock) and not _is_curated(record)


def _is_curated(asset: Asset) -> bool:
    """Whether it has a value that no mark has given it."""
    claimed = {name for fields in asset.state.values.values() for name in fields}
    values = {"owners": own(asset.owners), "domains": own(asset.domains), "display name": asset.display_name}
    values |= {f"property {name}": value for name, value in asset.custom_properties.items()}
    return any(it.is_a_persons for it in asset.tags) or any(it for name, it in values.items() if name not in claimed)
