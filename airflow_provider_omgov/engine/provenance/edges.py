"""The claims on a lineage edge, which are stored on its target."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property

from airflow_provider_omgov.engine.provenance.rule import Claims
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import EdgeClaim


class EdgeClaims:
    """One claimant's view of them. The edge itself, each link, the SQL and the pipeline are claimed separately."""

    def __init__(self, target: Asset, source_id: str, claimant: str) -> None:
        claims = ((name, edges.get(source_id)) for name, edges in target.state.edges.items())
        self.others = {name: claim for name, claim in claims if claim and claim.as_json()}
        self.mine = self.others.pop(claimant, EdgeClaim())

    @cached_property
    def edge(self) -> Claims:
        """The key of an edge that exists is True."""
        return self._on(lambda claim: [claim.edge])

    @cached_property
    def links(self) -> Claims:
        """By the paths of the source column and the target column."""
        return self._on(lambda claim: claim.pairs)

    @cached_property
    def sql(self) -> Claims:
        """By digest."""
        return self._on(lambda claim: claim.sql)

    @cached_property
    def pipeline(self) -> Claims:
        """By id."""
        return self._on(lambda claim: [claim.pipeline])

    def _on(self, keys: Callable[[EdgeClaim], Collection[Hashable]]) -> Claims:
        return Claims(keys(self.mine), {name: keys(claim) for name, claim in self.others.items()})
