"""Adds flows to the graph. Their claims are stored on the target first, so that a run that dies has lost none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.edits import AssetStep, plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.edges import EDGE, edge_claims
from airflow_provider_omgov.engine.provenance.rule import Action, Holder
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.lineage.flows import Flow
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import edge_drafts, is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.lineage import Details, StoredEdge, additions, links
from airflow_provider_omgov.openmetadata.patch import difference
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EdgeClaim
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import edited


@dataclass(frozen=True)
class Writer:
    server: Server
    claimant: str
    pipeline: PipelineRecord | None
    ONLY_CLAIMED = "now kept by this task too"
    """What the report says of an edge that needs nothing but a claim."""

    def plan(self, flows: Iterable[Flow], needs: list[Step]) -> Iterator[Step | Change]:
        """One step for all the flows into an asset, since their claims are stored on it."""
        by_target: dict[str, list[Flow]] = {}
        for flow in flows:
            by_target.setdefault(flow.target.id, []).append(flow)
        for into_one in by_target.values():
            target = into_one[0].target.load()
            yield from self._plan_target(target, [self._with_old_sql_redacted(it, target) for it in into_one], needs)

    def claim_on(self, target: Asset, source: StoredAsset) -> EdgeClaim:
        """This task's claim on an edge, which is empty if it has none."""
        return target.state.edges.get(self.claimant, {}).get(source.id, EdgeClaim())

    def _with_old_sql_redacted(self, flow: Flow, target: Asset) -> Flow:
        """The flow with the SQL that this task stored earlier, redacted, if it gives none now and that has literals."""
        if flow.sql or not (sql := self._own_sql(flow, target)):
            return flow
        return flow if (redacted := flow.redacted(sql)) == sql else replace(flow, sql=redacted or "?")

    def _plan_target(self, target: Asset, flows: list[Flow], needs: list[Step]) -> Iterator[Step | Change]:
        try:
            draft = edited(target, partial(self._claim, flows))
            difference(target, draft)  # it fails on state that cannot be read or stored
        except OmgovError as error:
            yield from (Change.failure(flow.name, error, "edge") for flow in flows)
            return
        changes, to_write = [], []
        for flow in flows:
            change = self._change(flow, target, draft)
            if change.action in ("created", "updated"):
                changes.append(change)
                to_write.append(flow)
            else:
                yield change
        if to_write:
            yield from self._claim_with_other_edits(to_write)
            yield Step(
                changes,
                partial(self._write, to_write),
                needs=needs,
                content=[(sorted(flow.columns), flow.sql) for flow in to_write],
                drafts=lambda: [draft for flow in to_write for draft in edge_drafts(self._edge(flow))],
            )

    def _claim_with_other_edits(self, flows: list[Flow]) -> Iterator[AssetStep]:
        """The step that puts the claims in another job's write of the target, if there is one. It spares a second."""

        def claim(target: Asset) -> list[str]:
            return self._claim([self._with_real_ids(it) for it in flows], target)

        if isinstance(step := plan_edit(self.server, flows[0].target, partial(self._claim, flows)), AssetStep):
            sources = [it.source for it in flows]
            yield replace(step, changes=[], write=tuple, edit=claim, after=sources, is_optional=True)

    def _with_real_ids(self, flow: Flow) -> Flow:
        """The flow with a source that this run has created by now."""
        return replace(flow, source=self.server.assets.latest(flow.source)) if is_made_up(flow.source.id) else flow

    def _change(self, flow: Flow, target: Asset, claimed: Asset) -> Change:
        """The flow's line in the report. `claimed` is the target with this task's claims."""
        present = flow.stored.pairs if flow.stored else set()
        new = sorted(paths for paths in flow.columns if flow.full(paths) not in present)
        detail = listed(f"{names.dotted(source)} -> {names.dotted(to)}" for source, to in new)
        if flow.stored is None:
            return Change(flow.name, "created", detail, "edge")
        if additions(flow.stored, self._edge(flow).details, flow.sql and self._own_sql(flow, target)):
            return Change(flow.name, "updated", detail or "its SQL or pipeline", "edge")
        if self.claim_on(claimed, flow.source).as_json() != self.claim_on(target, flow.source).as_json():
            return Change(flow.name, "updated", self.ONLY_CLAIMED, "edge")
        return Change(flow.name, "unchanged", kind="edge")

    def _edge(self, flow: Flow) -> StoredEdge:
        columns = links(map(flow.full, flow.columns)) or None
        ends_in_one = "pipeline" in (flow.source.kind, flow.target.kind)
        pipeline = self.pipeline.ref if self.pipeline and not ends_in_one else None
        details = Details(source=flow.origin, sql_query=flow.sql, columns_lineage=columns, pipeline=pipeline)
        return StoredEdge(upstream=flow.source.ref, downstream=flow.target.ref, details=details)

    def _own_sql(self, flow: Flow, target: Asset) -> str | None:
        """The stored SQL, if this task wrote it. Only that is ever replaced."""
        sql = flow.stored.sql_query if flow.stored else None
        return sql if sql and digest(sql) in self.claim_on(target, flow.source).sql else None

    def _claim(self, flows: list[Flow], target: Asset) -> list[str]:
        """Claim what is about to be added, and what other tasks added. What was there unclaimed is a person's."""
        for flow in flows:
            claims, stored = edge_claims(target, flow.source.id, self.claimant), flow.stored or Details()
            mine, present = self.claim_on(target, flow.source), stored.pairs
            mine.edge = claims.decide(EDGE if flow.stored else None, EDGE).is_claimed
            for link in flow.columns:
                if claims.decide(link if flow.full(link) in present else None, link).is_claimed:
                    mine.links[link[1]] = sorted({*mine.links.get(link[1], ()), link[0]})
            old, new = (digest(sql) if sql else None for sql in (stored.sql_query, flow.sql))
            # Shared SQL is replaced too, or its literals could never be redacted.
            action = claims.decide(old, new, change_replaces=Holder.SHARED)
            if action is Action.WRITE or (action is Action.CLAIM and new not in mine.sql):
                mine.sql = [it for it in dict.fromkeys((old, new)) if it]  # both, in case the run ends between
            pipeline, named = self._edge(flow).details.pipeline, stored.pipeline.id if stored.pipeline else None
            if pipeline and named in (None, pipeline.id) and claims.decide(named, pipeline.id).is_claimed:
                mine.pipeline = pipeline.id
            if mine.as_json():
                target.state.edges.setdefault(self.claimant, {})[flow.source.id] = mine
        return []

    def _write(self, flows: list[Flow]) -> Iterator[Change]:
        stored = self.server.assets.latest(flows[0].target)
        flows, target = [replace(self._with_real_ids(it), target=stored) for it in flows], stored.load()
        for flow in flows:  # another job or a person may have drawn or removed it since the plan
            flow.stored = self.server.lineage.between(flow.source.ref, stored.ref)
        self.server.assets.update(target, partial(self._claim, flows))
        for flow in flows:
            try:
                self._draw(flow, target)
            except OmgovError as error:
                yield Change.failure(flow.name, error, "edge")

    def _draw(self, flow: Flow, target: Asset) -> None:
        edge = self._edge(flow)
        landed = self.server.lineage.merge(edge, replacing_sql=flow.sql and self._own_sql(flow, target))
        if landed is None or edge.details.pairs - landed.pairs:
            raise OmgovError("OpenMetadata accepted the edge, but it does not read back whole; run again")
