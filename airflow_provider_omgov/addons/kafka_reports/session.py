"""What the three kinds of record share while they are applied."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from airflow_provider_omgov.addons.kafka_reports.verdicts import EarlyRecord, RecordId, ServerFailure, Verdict
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.merging import merge
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.engine.table_finder import TableFinder
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.reporter.records import Record, TableRecord, TrendRecord

Name = tuple[str, str]
"""A kind and an FQN."""
Found = Mapping[Name, StoredAsset | Exception | None]
OLD_REPORT = "old report of"
"""The kind of change for a record that came too late."""
_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class Received(Generic[_Record]):
    """A record that is signed, well formed and permitted."""

    record_id: RecordId
    application: str
    record: _Record
    sent: int
    is_retry: bool = False
    """Whether an earlier try left it unfinished, and so perhaps half written."""

    def lacks(self, name: Name, error: Exception | None) -> Verdict:
        """The verdict when an asset that it names could not be read, or is not there."""
        return ServerFailure.of(error) if error else self.too_early(f"OpenMetadata has no {name[0]} {name[1]}")

    def too_early(self, reason: str) -> Verdict:
        return EarlyRecord(reason, self.sent)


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
        assets, distinct = self.server.assets, sorted(set(wanted))
        tables = TableFinder(assets)
        tables.expect(fqn for kind, fqn in distinct if kind == "table")

        def find(name: Name) -> StoredAsset | None:
            return tables.find(name[1]) if name[0] == "table" else assets.find_stored(*name)

        return dict(each(distinct, find, "Finding assets"))


def superseded(entity: str) -> Change:
    return Change(entity, "skipped", "a report of the same or a later time is already applied", OLD_REPORT)


def fqn_of(record: TableRecord | TrendRecord) -> str:
    return names.join(record.service, record.database, *map(names.entity_name, (record.schema_name, record.table)))
