"""Takes back what a task wrote earlier and no longer declares. The claims go last, once nothing needs them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.edges import edge_claims
from airflow_provider_omgov.engine.provenance.rule import Action
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.lineage.flows import Flow
from airflow_provider_omgov.jobs.source_tables import moved_from
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of, edge_drafts
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.lineage import Details, StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EdgeClaim
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import Ref, edited


@dataclass(frozen=True)
class Pruner:
    server: Server
    claimant: str
    declared: Mapping[tuple[str, str], Flow]
    """By the ids of source and target."""

    def plan(self, visited: Iterable[StoredAsset]) -> Iterator[Step | Change]:
        """A step for each of these assets that has claims which the task no longer declares."""
        targets = [it for it in visited if self.claimant in it.edge_claimants and self._surplus_sources(it.load())]
        for target, step in each(targets, self._plan_target, "Reading edges"):
            if step:
                yield Change.failure(target.fqn, step, target.kind) if isinstance(step, Exception) else step

    def _plan_target(self, stored: StoredAsset) -> Step | None:
        target, write = stored.load(), partial(self._write, stored)
        if removals := self._removals(target):
            return Step([change for change, _ in removals], write, drafts=partial(self._drafts, stored, removals))
        note = Change(target.fqn, "updated", "claims on edges that are gone dropped", target.kind)
        return Step([note], write, counted=False) if self._forgettable(target) else None

    def _drafts(self, stored: StoredAsset, removals: list[tuple[Change, StoredEdge]]) -> Iterator[Draft]:
        target, edges = stored.load(), [edge for _, edge in removals]
        yield from (draft for it in edges if it.removes for draft in edge_drafts(it))
        yield draft_of(edited(target, partial(self._release, {it.upstream.id for it in edges})), target)

    def _write(self, planned: StoredAsset) -> None:
        assets = self.server.assets
        target = assets.read(planned)
        removals = [edge for _, edge in self._removals(target)]
        for edge in removals:
            self._remove(edge, target)
        handled = {edge.upstream.id for edge in removals}
        assets.update(assets.read(target), partial(self._release, handled | self._forgettable(target)))

    def _remove(self, edge: StoredEdge, target: Asset) -> None:
        def surplus(stored: Details) -> StoredEdge | None:
            """What to take off the edge as it is now, since somebody may have added to it. None deletes it."""
            _, removal = self._removal(edge.model_copy(update={"details": stored}), target)
            return None if removal.is_deleted else removal

        if (landed := self.server.lineage.trim(edge, surplus)) is None:
            return
        if (left := surplus(landed)) is None or left.cleared or landed.pairs.intersection(left.stale):
            name = f"{edge.upstream.fully_qualified_name} -> {target.fqn}"
            raise OmgovError(f"OpenMetadata accepted the removal from {name}, but still has it; run again")

    def _surplus_sources(self, target: Asset) -> set[str]:
        claims = target.state.edges.get(self.claimant, {})
        return {source for source, claim in claims.items() if self._still_wanted(source, target, claim) != claim}

    def _removals(self, target: Asset) -> list[tuple[Change, StoredEdge]]:
        edges = (edge for edge in self.server.lineage.around(target) if edge.downstream.id == target.id)
        surplus = self._surplus_sources(target)
        return [self._removal(edge, target) for edge in edges if edge.upstream.id in surplus]

    def _removal(self, edge: StoredEdge, target: Asset) -> tuple[Change, StoredEdge]:
        """What to take off an edge, and its line in the report, which says `deleted` if nothing would be left."""
        claims = edge_claims(target, edge.upstream.id, self.claimant)
        mine = target.state.edges[self.claimant][edge.upstream.id]
        flow = self.declared.get((edge.upstream.id, target.id))
        stored, source = edge.details, edge.upstream.fully_qualified_name
        # A link is a person's once they have given it a function, or have drawn our edge anew.
        annotated = Details(columns_lineage=[link for link in stored.columns_lineage or () if link.function]).pairs
        adopted = stored.pairs if mine.edge and stored.is_drawn_by_hand else annotated
        undeclared = sorted(mine.pairs.difference(flow.columns if flow else ()))
        ours = (link for link in undeclared if claims.decide(link, None) is Action.WITHDRAW)
        in_full = {(one, other): (f"{source}.{one}", f"{target.fqn}.{other}") for one, other in ours}
        dropped = {link: pair for link, pair in in_full.items() if pair not in adopted}
        sql, pipeline = stored.sql_query and digest(stored.sql_query), stored.pipeline and stored.pipeline.id
        drops_sql = not (flow and flow.sql) and claims.decide(sql, None) is Action.WITHDRAW
        drops_pipeline = not flow and claims.decide(pipeline, None) is Action.WITHDRAW
        removal = StoredEdge(upstream=edge.upstream, downstream=edge.downstream, details=Details())
        removal.stale = list(dropped.values())
        removal.cleared = ["sqlQuery"] * drops_sql + ["pipeline"] * drops_pipeline
        name = f"{source} -> {target.fqn}"

        theirs = (
            stored.pairs.difference(removal.stale),
            stored.description,
            stored.is_drawn_by_hand,
            sql and not drops_sql,
            pipeline and not drops_pipeline,
        )
        if mine.edge and not (flow or claims.others or any(theirs)):
            removal.is_deleted = True
            return Change(name, "deleted", "no longer declared", "edge"), removal
        removed = [f"{one} -> {other}" for one, other in dropped] + removal.cleared
        return Change(name, "updated", f"removed {listed(removed)}" if removed else "left to others", "edge"), removal

    def _still_wanted(self, source_id: str, target: Asset, claim: EdgeClaim) -> EdgeClaim:
        """The part of a claim that the task still declares."""
        if (flow := self.declared.get((source_id, target.id))) is None:
            return EdgeClaim()
        links = {to: [it for it in sources if (it, to) in flow.columns] for to, sources in claim.links.items()}
        kept = {to: sources for to, sources in links.items() if sources}
        return claim.model_copy(update={"links": kept, "sql": claim.sql if flow.sql else []})

    def _forgettable(self, target: Asset) -> set[str]:
        """The undeclared sources whose edge is gone. A soft-deleted source's is only hidden, so its claim stays."""
        if moved_from(target):  # its edges may be yet to arrive from its old name
            return set()
        undeclared = (it for it in target.state.edges.get(self.claimant, {}) if (it, target.id) not in self.declared)
        ends = (Ref(id=it, type=target.kind) for it in undeclared)  # an edge is found by ids alone
        return {it.id for it in ends if self.server.lineage.between(it, target.ref) is None}

    def _release(self, sources: set[str], target: Asset) -> None:
        claims = target.state.edges.pop(self.claimant, {})
        claims |= {it: self._still_wanted(it, target, claims[it]) for it in sources & claims.keys()}
        if kept := {source: claim for source, claim in claims.items() if claim.as_json()}:
            target.state.edges[self.claimant] = kept
