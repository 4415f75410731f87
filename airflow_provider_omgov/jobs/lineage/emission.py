from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.lineage import declared, events
from airflow_provider_omgov.jobs.lineage.flows import Flow, Flows
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.jobs.lineage.pruning import Pruner
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.jobs.lineage.writing import Writer
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.selector import is_named
from airflow_provider_omgov.spec.workflow import Workflow

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.lineage.sql import Script


@dataclass(kw_only=True)
class Emission:
    server: Server
    workflow: Workflow
    owner: str
    namespaces: Mapping[str, str]
    edges: Sequence[Edge] = ()
    edge_files: Sequence[str] = ()
    csv_options: Mapping[str, Any] = field(default_factory=dict)
    scripts: Sequence["Script"] = ()
    events: Sequence[Mapping[str, Any]] = ()
    event_files: Sequence[str] = ()
    read: Callable[[str], bytes] = lambda file: Path(file).read_bytes()
    only: Sequence[str] = ()
    prune: bool = False
    in_a_hurry: bool = False
    flows: list[Flow] = field(default_factory=list, init=False)
    """Those that the plan keeps."""

    def plan(self) -> Plan:
        gathered = self._gather()
        everything = list(gathered)
        asked = [
            it
            for it in everything
            if not self.only or any(is_named(end.place, self.only) for end in (it.source, it.target))
        ]
        plan = Plan(findings=[*gathered.findings, *gathered.notes])
        for flow, stored in each(
            asked, lambda it: self.server.lineage.between(it.source.ref, it.target.ref), "Reading edges"
        ):
            if isinstance(stored, Exception):
                plan.add(Change.failure(flow.name, stored, "edge"))
            else:
                flow.stored = stored
                self.flows.append(flow)

        pipeline = PipelineRecord(self.server, self.workflow, self.owner)
        groundwork = pipeline.keep(flow.target for flow in self.flows) if self.flows else []
        plan.prepare(*groundwork)
        plan.add(*Writer(self.server, self.owner, pipeline).plan(self.flows, groundwork))
        if self.prune:
            self._plan_pruning(plan, pipeline, gathered)
        if self.flows:
            target = self.flows[0].target
            plan.page = "lineage" if target.kind == "table" else target.kind, target.fqn
        elif gathered.is_whole and not asked:
            plan.nothing_matched = (
                f"None of {len(everything)} edges matches only" if everything else "The inputs give no edge"
            )
        return plan

    def _gather(self) -> Flows:
        flows, resolver = Flows(), Resolver(self.server, self.namespaces, in_a_hurry=self.in_a_hurry)

        def read(files: Sequence[str], parse: Callable[[bytes, str], list[Any]]) -> list[Any]:
            found = []
            for file in files:
                try:
                    found += parse(self.read(file), file)
                except OmgovError as error:
                    flows.fail(file, error, "nothing in it was written")
            return found

        def note_column(name: str) -> None:
            flows.notes.append(Change(name, "skipped", "an edge has no such field", "column"))

        def read_events(data: bytes, file: str) -> list[Any]:
            if not (found := events.read_events(data, file)):  # perhaps an export that failed, so nothing is pruned
                flows.findings.append(Change(file, "skipped", "it is empty", "file"))
            return found

        read_edges = partial(declared.read_edges, csv_options=self.csv_options, on_ignored=note_column)
        declared.gather([*self.edges, *read(self.edge_files, read_edges)], resolver, flows)
        events.gather([*self.events, *read(self.event_files, read_events)], resolver, flows)
        for script in self.scripts:
            from airflow_provider_omgov.jobs.lineage import sql

            sql.gather(script, resolver, flows)
        return flows

    def _plan_pruning(self, plan: Plan, pipeline: PipelineRecord, gathered: Flows) -> None:
        if gathered.findings:
            plan.add(Change("prune", "skipped", "nothing is removed while an input is wrong or incomplete", "option"))
            return
        pruner = Pruner(self.server, self.owner, {(flow.source.id, flow.target.id): flow for flow in gathered})
        planned = each(list(filter(pruner.has_surplus, pipeline.visited())), pruner.plan, "Reading edges")
        plan.add(
            *(
                Change.failure(it.fqn, step, it.kind) if isinstance(step, Exception) else step
                for it, step in planned
                if step
            )
        )
