"""Table records, through ingestion."""

from collections.abc import Mapping, Sequence

from airflow_provider_omgov.addons.kafka_reports.session import Session, fqn_of
from airflow_provider_omgov.addons.kafka_reports.verdicts import Bad, Fault, Received, Verdict, Verdicts
from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.engine.outcomes import UnfitError, superseded
from airflow_provider_omgov.jobs.ingest import Ingestion
from airflow_provider_omgov.reporter.records import TableRecord
from airflow_provider_omgov.sources.reported import ReportedTables
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.source import Source

Queues = dict[str, list[Received[TableRecord]]]
"""By FQN, the newest first."""


def apply(session: Session, batch: Sequence[Received[TableRecord]]) -> Verdicts:
    databases: dict[Source, Queues] = {}
    for it in sorted(batch, key=lambda it: -it.record.at):
        source = Source(service=it.record.service, database=it.record.database)
        databases.setdefault(source, {}).setdefault(fqn_of(it.record), []).append(it)
    verdicts: Verdicts = {}
    for source, queues in databases.items():
        while queues:
            queues = _apply_newest(session, source, queues, verdicts)
    return verdicts


def _apply_newest(session: Session, source: Source, queues: Queues, verdicts: Verdicts) -> Queues:
    """Returns the earlier records of the tables whose newest is bad."""
    failures = _ingest(session, source, {fqn: queue[0].record for fqn, queue in queues.items()})
    remaining = {}
    for fqn, (newest, *earlier) in queues.items():
        if (verdict := failures.get(fqn)) is None:
            session.report.record([superseded(fqn)] * any(it.record != newest.record for it in earlier))
            session.promised.update([fqn] * session.dry_run)
        elif isinstance(verdict, Bad):
            verdicts[newest.spot], remaining[fqn] = verdict, earlier
        else:
            verdicts.update((it.spot, verdict) for it in (newest, *earlier))
    return {fqn: queue for fqn, queue in remaining.items() if queue}


def _ingest(session: Session, source: Source, records: Mapping[str, TableRecord]) -> dict[str, Verdict]:
    try:
        spec = IngestSpec.model_validate({"claimant": "(report)", "source": source, "force": session.force})
        environment = Environment(open_source=lambda _: ReportedTables(source, list(records.values())))
        plan = Ingestion(spec, session.server, environment, as_of={fqn: it.at for fqn, it in records.items()}).plan()
    except Exception as error:
        return dict.fromkeys(records, Bad(str(error)) if isinstance(error, UnfitError) else Fault.of(error))
    return session.apply(plan, records)
