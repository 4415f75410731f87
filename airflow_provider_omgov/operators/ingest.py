"""The operator that ingests tables, and the Airflow assets that get its events."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.job import SourceOperator
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.jobs.tables import SourceSpec

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.runner import Runner
    from airflow_provider_omgov.jobs.ingest.asset_events import Backlog
    from airflow_provider_omgov.openmetadata.state import Unannounced

CHANGED_TABLES = AssetAlias("omgov_changed_tables")
MAX_EVENTS = 50
"""Airflow records a task's events in the one request that ends it, which has 5 s. Each takes 10 to 45 ms."""
_SECONDS_TO_CLEAR = 15
"""Airflow ends a task's process 20 s after its success."""


def table_asset(fqn: str) -> Asset:
    """The asset that gets an event when ingestion changes this table. Its URI is short ASCII, as MySQL needs."""
    name = quote(fqn, safe="")
    return Asset(f"openmetadata://table/{name if len(name) < 1400 else digest(fqn, length=40)}")


def many_tables_asset() -> Asset:
    """The asset that gets an event when a task changed more tables than it has events for."""
    return Asset("openmetadata://tables/many")  # no constant: making an asset imports other providers, and boto3


class IngestingOperator(SourceOperator):
    """Gives Airflow an asset event for each table of its sources that it changes."""

    shown_as = "ingestion"

    def after_init(self) -> None:
        super().after_init()
        if CHANGED_TABLES not in self.outlets:
            self.outlets = [*self.outlets, CHANGED_TABLES]

    def apply(self, runner: "Runner", plan: Plan, sources: Sequence[SourceSpec], context: "Context") -> None:
        """Apply the plan, and give Airflow an event for each changed table, and for those that failed runs left."""
        from airflow_provider_omgov.jobs.ingest.asset_events import Backlog
        from airflow_provider_omgov.jobs.source_tables import database_of

        if (events := context.get("outlet_events")) is None:
            runner.apply(plan)
            return
        most = max(MAX_EVENTS // (len(sources) or 1), 1)
        backlogs = {Backlog(database_of(it.source), it.claimant, it.shard, most): it.source.service for it in sources}
        for backlog in backlogs:
            plan = backlog.follow(runner.catalog, plan)
        runner.apply(plan)
        for backlog, service in backlogs.items():
            if self.report.failures:
                backlog.note(runner.catalog)  # a second chance, if the server refused the first
            else:
                self._announce(backlog.due(self.report), service, events)
        if not self.report.failures and (stored := [it for it in backlogs if it.stored]):
            # Airflow calls this once it has the events. Until then the task can still fail.
            self.on_success_callback = [lambda _: self._clear(stored), *self.on_success_callback]

    def _announce(self, due: "Unannounced", service: str, events: Any) -> None:
        changed = len(due.tables) + due.more
        for alias in (outlet for outlet in self.outlets if isinstance(outlet, AssetAlias)):
            for fqn, action in due.tables.items():
                events[alias].add(table_asset(fqn), extra={"fqn": fqn, "action": action})
            if due.more:
                events[alias].add(many_tables_asset(), extra={"service": service, "changed": changed})
        if due.more:
            self.log.warning("%d tables changed; one event stands for all but the first %d.", changed, len(due.tables))

    def _clear(self, backlogs: Sequence["Backlog"]) -> None:
        with self.hook.server(within=_SECONDS_TO_CLEAR) as server:
            for backlog in backlogs:
                backlog.clear(server)


class IngestTablesOperator(IngestingOperator):
    """Create, update and retire a source's tables in OpenMetadata, keeping what people entered on them."""

    spec_type = IngestSpec
