"""Writes the lineage that edges, SQL and OpenLineage events declare, and prunes what they no longer do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.lineage import declared, events
from airflow_provider_omgov.jobs.lineage.flows import Flow, Flows
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.jobs.lineage.pruning import Pruner
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.jobs.lineage.writing import Writer
from airflow_provider_omgov.spec.jobs import LineageSpec
from airflow_provider_omgov.spec.selector import is_named


@dataclass(frozen=True)
class Emission(Job[LineageSpec]):
    in_a_hurry: bool = False
    flows: list[Flow] = field(default_factory=list, init=False)
    """Those that the plan keeps."""

    def plan(self) -> Plan:
        gathered = self._gather()
        only, lineage = self.spec.only, self.server.lineage
        asked = [it for it in gathered if not only or any(is_named(end.place, only) for end in (it.source, it.target))]
        plan = Plan(findings=[*gathered.findings, *gathered.notes])
        for flow, stored in each(asked, lambda it: lineage.between(it.source.ref, it.target.ref), "Reading edges"):
            if isinstance(stored, Exception):
                plan.add(Change.failure(flow.name, stored, "edge"))
            else:
                flow.stored = stored
                self.flows.append(flow)

        pipeline = PipelineRecord(self.server, self.environment.workflow(), self.spec.claimant)
        groundwork = pipeline.keep(flow.target for flow in self.flows) if self.flows else []
        plan.prepare(*groundwork)
        plan.add(*Writer(self.server, self.spec.claimant, pipeline).plan(self.flows, groundwork))
        if self.spec.prune and gathered.findings:
            plan.add(Change("prune", "skipped", "nothing is removed while an input is wrong or incomplete", "option"))
        elif self.spec.prune:
            by_ends = {(flow.source.id, flow.target.id): flow for flow in gathered}
            plan.add(*Pruner(self.server, self.spec.claimant, by_ends).plan(pipeline.visited()))
        if self.flows:
            target = self.flows[0].target
            plan.page = "lineage" if target.kind == "table" else target.kind, target.fqn
        elif not asked and all(it.action != "failed" for it in gathered.findings):
            count = len(list(gathered))
            plan.nothing_matched = f"None of {count} edges matches only" if count else "The inputs give no edge"
        return plan

    def _gather(self) -> Flows:
        spec = self.spec
        namespaces = {**self.environment.namespaces(), **spec.namespaces}
        flows, resolver = Flows(), Resolver(self.server, namespaces, in_a_hurry=self.in_a_hurry)

        def read(files: Sequence[str], parse: Callable[[bytes, str], list[Any]]) -> list[Any]:
            found = []
            for file in files:
                try:
                    found += parse(self.environment.read_file(file, spec.aws_conn_id), file)
                except OmgovError as error:
                    flows.fail(file, error, "nothing in it was written")
            return found

        def note_column(name: str) -> None:
            flows.notes.append(Change(name, "skipped", "an edge has no such field", "column"))

        def read_events(data: bytes, file: str) -> list[Any]:
            if not (found := events.read_events(data, file)):  # perhaps an export that failed, so nothing is pruned
                flows.findings.append(Change(file, "skipped", "it is empty", "file"))
            return found

        read_edges = partial(declared.read_edges, csv_options=spec.csv_options, on_ignored=note_column)
        declared.gather([*spec.edges, *read(spec.file, read_edges)], resolver, flows)
        given = [it for it in spec.events if isinstance(it, Mapping)]
        events.gather([*given, *read([it for it in spec.events if isinstance(it, str)], read_events)], resolver, flows)
        if spec.sql and spec.service:
            from airflow_provider_omgov.jobs.lineage.sql import script

            script.gather(spec, resolver, flows)
        return flows
