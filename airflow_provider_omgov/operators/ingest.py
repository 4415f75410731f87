from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, texts
from airflow_provider_omgov.operators.source import SourceOperator
from airflow_provider_omgov.spec.source import Source

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.jobs.ingest.asset_events import Backlog
    from airflow_provider_omgov.openmetadata.server import Server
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


class IngestTablesOperator(SourceOperator):
    """Create, update and retire a source's tables in OpenMetadata, keeping what people entered on them.

    :param tags: Tags or glossary terms to keep on every table.
    :param prune: Remove the tags that this task put on its tables earlier and no longer lists.
    :param overwrite_descriptions: Let the source's comments replace descriptions that people edited.
    :param allow_mass_deletion: Soft-delete missing tables even if they are all, or over 30% of ten or more.
    """

    template_fields = (*SourceOperator.template_fields, "tags", "prune", "allow_mass_deletion")
    work = "ingestion"

    def __init__(
        self,
        *,
        tags: Sequence[str] = (),
        prune: bool | str = False,
        overwrite_descriptions: bool = False,
        allow_mass_deletion: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tags = tags
        self.prune = prune
        self.overwrite_descriptions = overwrite_descriptions
        self.allow_mass_deletion = allow_mass_deletion
        if CHANGED_TABLES not in self.outlets:
            self.outlets = [*self.outlets, CHANGED_TABLES]

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.engine.selection import check_case
        from airflow_provider_omgov.jobs.ingest import Ingestion

        plan = Ingestion(
            server=server,
            reader=self.reader(),
            scope=self.scope(),
            owner=self.claimant,
            tags=texts("tags", self.tags),
            force=flag("force", self.force),
            prune=self.pruning(self.prune),
            overwrite_descriptions=flag("overwrite_descriptions", self.overwrite_descriptions),
            allow_mass_deletion=flag("allow_mass_deletion", self.allow_mass_deletion),
        ).plan()
        if any((it.kind, it.action) == ("databaseService", "created") for step in plan.steps for it in step.changes):
            check_case(server, self.source.service)
        return plan

    @contextmanager
    def recorded(self, server: "Server", context: "Context") -> Iterator[Callable[[Plan], Plan]]:
        """Also gives Airflow an asset event for each changed table, with those that failed runs have left."""
        from airflow_provider_omgov.jobs.ingest.asset_events import Backlog
        from airflow_provider_omgov.jobs.source_tables import database_of

        with super().recorded(server, context) as follow:
            if self.was_dry or (events := context.get("outlet_events")) is None:
                yield follow
                return
            database = database_of(instance("source", self.source, Source))
            backlog = Backlog(database, self.claimant, self.scope().shard, MAX_EVENTS)
            yield lambda plan: follow(backlog.follow(server, plan))
            if self.report.failures:
                backlog.note(server)  # a second chance, if the server refused the first
                return
            self._announce(backlog.due(self.report), events)
            if backlog.stored:
                # Airflow calls this once it has the events. Until then the task can still fail.
                self.on_success_callback = [lambda _: self._clear(backlog), *self.on_success_callback]

    def _announce(self, due: "Unannounced", events: Any) -> None:
        changed = len(due.tables) + due.more
        for alias in (outlet for outlet in self.outlets if isinstance(outlet, AssetAlias)):
            for fqn, action in due.tables.items():
                events[alias].add(table_asset(fqn), extra={"fqn": fqn, "action": action})
            if due.more:
                events[alias].add(many_tables_asset(), extra={"service": self.source.service, "changed": changed})
        if due.more:
            self.log.warning("%d tables changed; one event stands for all but the first %d.", changed, MAX_EVENTS)

    def _clear(self, backlog: "Backlog") -> None:
        with self.hook.server(within=_SECONDS_TO_CLEAR) as server:
            backlog.clear(server)
