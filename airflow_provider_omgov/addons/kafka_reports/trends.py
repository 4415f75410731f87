"""Trend records. Each is a point at its own time, so a late one fills in the past and replaces nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone

from airflow_provider_omgov.addons.kafka_reports.session import DrainSession, Received, fqn_of, superseded
from airflow_provider_omgov.addons.kafka_reports.verdicts import Verdicts
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.openmetadata.profiles import Point, Profiles
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.reporter.records import TrendRecord

_KIND = "trend of"


def apply(session: DrainSession, batch: Sequence[Received[TrendRecord]]) -> Verdicts:
    found = session.find(("table", fqn_of(it.record)) for it in batch)
    plan, points = Plan(), dict[str, tuple[StoredAsset, TrendRecord]]()
    verdicts: Verdicts = {}
    for it in batch:
        name = "table", fqn_of(it.record)
        if isinstance(table := found[name], StoredAsset):
            if points.setdefault(_point(it.record), (table, it.record))[1] != it.record:
                plan.add(superseded(_point(it.record)))
        else:
            verdicts[it.record_id] = it.lacks(name, table)
    planned = each(list(points), lambda point: _plan(session.server.profiles, *points[point]), "Reading trends")
    plan.add(*(Change.failure(point, it, _KIND) if isinstance(it, Exception) else it for point, it in planned))
    failures = session.apply(plan, points)
    return verdicts | {it.record_id: failures[_point(it.record)] for it in batch if _point(it.record) in failures}


def _plan(profiles: Profiles, table: StoredAsset, record: TrendRecord) -> Step | Change:
    def if_taken() -> Change | None:
        if Point(record.at, record.rows, record.bytes) in (stored := profiles.trend(table.fqn, record.at, record.at)):
            return Change(_point(record), "unchanged", kind=_KIND)
        return superseded(_point(record)) if stored else None

    def write() -> list[Change]:
        # Another group's run, or one that has lost the lock, may have stored it since the batch was planned.
        if taken := if_taken():
            return [replace(taken, kind=_KIND)]  # an outcome replaces the planned change of its kind
        totals = record.model_dump(include={"rows", "bytes", "files", "partitions"}, exclude_none=True)
        profiles.add(table.load(), record.at, totals, {})
        return []

    return if_taken() or Step([Change(_point(record), "created", f"{record.rows} rows", _KIND)], write)


def _point(record: TrendRecord) -> str:
    return f"{fqn_of(record)} at {datetime.fromtimestamp(record.at // 1000, timezone.utc):%F %T}.{record.at % 1000:03}"
