"""Lineage records, through the lineage job's writer. Ends are exact names: nothing is searched for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from airflow_provider_omgov.addons.kafka_reports.session import DrainSession, Found, Name, Received, superseded
from airflow_provider_omgov.addons.kafka_reports.verdicts import BadRecord, ServerFailure, Verdict, Verdicts
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.lineage.flows import Flow, Flows
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.jobs.lineage.writing import Writer
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import EdgeClaim
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.reporter.records import End, LineageRecord
from airflow_provider_omgov.spec.workflow import Workflow

Batch = Sequence[Received[LineageRecord]]


@dataclass(frozen=True)
class ReportedWriter(Writer):
    """Writes edges whose reports may arrive late or twice, and notes in each claim the time of the newest."""

    as_of: dict[str, int] = field(default_factory=dict)
    """By name, when each edge was true."""
    _overtaken: set[str] = field(default_factory=set)
    ONLY_CLAIMED = "reported again"

    def _claim(self, flows: list[Flow], target: Asset) -> list[str]:
        for flow in flows:
            # A report of the same time is not outdated: its run may have died between the claim and the edge.
            if self.claim_on(target, flow.source).as_of > self.as_of[flow.name]:
                self._overtaken.add(flow.name)
            else:
                super()._claim([flow], target)
                claims = target.state.edges.setdefault(self.claimant, {})
                claims.setdefault(flow.source.id, EdgeClaim()).as_of = self.as_of[flow.name]
        return []

    def _draw(self, flow: Flow, target: Asset) -> None:
        if flow.name in self._overtaken:  # the next run adds what only this report says
            raise OmgovError("another run has just stored a later report of it; run again")
        super()._draw(flow, target)


def apply(session: DrainSession, batch: Batch) -> Verdicts:
    by_claimant: dict[str, list[Received[LineageRecord]]] = {}
    for it in sorted(batch, key=lambda it: -it.record.at):
        job = f" {names.join(it.record.job.service, it.record.job.name)}" if it.record.job else ""
        by_claimant.setdefault(f"{it.application}{job} (report)", []).append(it)
    verdicts: Verdicts = {}
    for claimant, records in by_claimant.items():
        try:
            verdicts |= _apply_of(session, claimant, records)
        except Exception as error:
            verdicts |= {it.record_id: ServerFailure.of(error) for it in records}
    return verdicts


def _apply_of(session: DrainSession, claimant: str, batch: Batch) -> Verdicts:
    """Apply one claimant's records, which come with the newest first."""
    pipeline = None
    if job := batch[0].record.job:
        workflow = Workflow(**job.model_dump(), complete=False)
        pipeline = PipelineRecord(session.server, workflow, claimant)
    writer = ReportedWriter(session.server, claimant, pipeline)
    found = session.find(_name(end) for it in batch for edge in it.record.edges for end in edge.ends)

    verdicts: Verdicts = {}
    newest: dict[str, Flow] = {}
    drawn = []
    for it in batch:
        if isinstance(flows := _flows(session, writer, it, found), Verdict):
            verdicts[it.record_id] = flows
            continue
        drawn += [(it.record_id, flow.name) for flow in flows]
        for flow in flows:  # the same result as if each had come in a batch of its own
            kept = newest.setdefault(flow.name, flow)
            claim = writer.claim_on(flow.target.load(), flow.source)
            writer.as_of.setdefault(flow.name, max(it.record.at, claim.as_of))
            kept.columns, kept.sql = kept.columns | flow.columns, kept.sql or flow.sql
    failures = session.apply(_plan(writer, list(newest.values())), newest) if newest else {}
    return verdicts | {record_id: failures[edge] for record_id, edge in drawn if edge in failures}


def _flows(
    session: DrainSession, writer: Writer, received: Received[LineageRecord], found: Found
) -> list[Flow] | Verdict:
    """All of a record's edges that are still news, or why none of them can be drawn."""
    flows, notes = Flows(), []
    for edge in received.record.edges:
        ends = []
        for end in edge.ends:
            name = _name(end)
            if not isinstance(asset := found[name], StoredAsset):
                return received.lacks(name, asset)
            if asset.place[0] != end.service:  # the server may ignore case, and permissions do not
                return BadRecord(f'{name[1]} is in the service "{asset.place[0]}"; write its name in that way')
            ends.append(asset)
        (source, target), known = ends, len(flows.findings)
        flows.declare(source, target, [(it, to) for to, its in edge.columns.items() for it in its], edge.sql)
        for problem in flows.findings[known:]:
            if received.is_retry or writer.claim_on(target.load(), source).as_of <= received.record.at:
                return received.too_early(problem.detail)
            notes.append(superseded(problem.entity))  # the column may have gone since
    news = {flow.name: _news(flow, writer.claim_on(flow.target.load(), flow.source), received) for flow in flows}
    session.report.record([*notes, *(superseded(name) for name, flow in news.items() if flow is None)])
    return list(filter(None, news.values()))


def _news(flow: Flow, claim: EdgeClaim, received: Received[LineageRecord]) -> Flow | None:
    """What is still to be written of an edge. A record that a later one has overtaken only adds what is missing.

    A link that is claimed but not on the edge was removed by a person, unless this record's own write was cut short.
    """
    if received.record.at >= claim.as_of:
        return flow
    is_retry = received.is_retry
    columns = {(source, to) for source, to in flow.columns if is_retry or source not in claim.links.get(to, ())}
    sql = flow.sql if not claim.sql or (is_retry and claim.sql[-1] == digest(flow.sql)) else None
    return replace(flow, columns=columns, sql=sql) if columns or sql else None


def _plan(writer: Writer, flows: Sequence[Flow]) -> Plan:
    stored = all_of(flows, lambda it: writer.server.lineage.between(it.source.ref, it.target.ref), "Reading edges")
    for flow, details in zip(flows, stored, strict=True):
        flow.stored = details
    plan, groundwork = Plan(), writer.pipeline.keep() if writer.pipeline else []
    plan.prepare(*groundwork)
    plan.add(*writer.plan(flows, groundwork))
    return plan


def _name(end: End) -> Name:
    return end.kind, names.join(*map(names.entity_name, end.parts))
