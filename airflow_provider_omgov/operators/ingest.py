from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias

from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.plan import Plan
from airflow_provider_omgov.model.report import Report
from airflow_provider_omgov.operators.arguments import flag, texts
from airflow_provider_omgov.operators.source import SourceOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.openmetadata.server import Server

CHANGED_TABLES = AssetAlias("omgov_changed_tables")
MAX_EVENTS = 50
"""Airflow records a task's events in the one request that ends it, which has 5 s. Each takes 10 to 45 ms."""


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
        from airflow_provider_omgov.jobs.ingestion import Ingestion

        return Ingestion(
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

    def publish(self, report: Report, context: "Context") -> None:
        if (events := context.get("outlet_events")) is None:
            return
        changed = [it for it in report if it.kind == "table" and it.action in ("created", "updated", "deleted")]
        for alias in (outlet for outlet in self.outlets if isinstance(outlet, AssetAlias)):
            for change in changed[:MAX_EVENTS]:
                events[alias].add(table_asset(change.entity), extra={"fqn": change.entity, "action": change.action})
            if len(changed) > MAX_EVENTS:
                events[alias].add(many_tables_asset(), extra={"service": self.source.service, "changed": len(changed)})
        if len(changed) > MAX_EVENTS:
            self.log.warning("%d tables changed; one event stands for all but the first %d.", len(changed), MAX_EVENTS)
