"""What the three kinds of record share while they are applied."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from airflow_provider_omgov.addons.kafka_reports.verdicts import EarlyRecord, Received, ServerFailure, Verdict
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.merging import merge
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.reporter.records import TableRecord, TrendRecord

Name = tuple[str, str]
"""A kind and an FQN."""
Found = Mapping[Name, StoredAsset | Exception | None]


@dataclass(kw_only=True)
class DrainSession:
    server: Server
    report: Report
    dry_run: bool
    force: bool
    is_stopped: Callable[[], bool] = lambda: False

    def apply(self, plan: Plan, entities: Collection[str]) -> dict[str, Verdict]:
        """Apply a plan, and return the failures by entity. A parent's failure is one of all the entities.

        None reaches the task's report from here, since the record is tried again before the run ends.
        """
        outcomes = Report()
        try:
            apply_plan(merge([plan], self.server), outcomes, dry_run=self.dry_run, is_stopped=self.is_stopped)
        finally:
            self.report.record(change for change in outcomes if change.action != "failed")
        if isinstance(self.server, Catalog):
            self.server.hold(plan)
        verdicts: dict[str, Verdict] = {
            it.entity: ServerFailure(f"{it.entity}: {it.detail}", it.permanent) for it in outcomes.failures
        }
        for entity, verdict in verdicts.items():
            if entity not in entities:
                return dict.fromkeys(entities, verdict)
        return verdicts

    def find(self, wanted: Iterable[Name]) -> Found:
        return dict(each(sorted(set(wanted)), lambda name: self.server.assets.find_stored(*name), "Finding assets"))


def missing(received: Received, name: Name, found: Exception | None) -> Verdict:
    return ServerFailure.of(found) if found else EarlyRecord(f"OpenMetadata has no {name[0]} {name[1]}", received.sent)


def fqn_of(record: TableRecord | TrendRecord) -> str:
    return names.join(record.service, record.database, *map(names.entity_name, (record.schema_name, record.table)))
