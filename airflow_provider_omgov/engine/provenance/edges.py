"""The claims on a lineage edge, which are stored on its target."""

from airflow_provider_omgov.engine.provenance.rule import Claims
from airflow_provider_omgov.openmetadata.entities import Asset

EDGE = "edge"
"""The key of the edge itself. A link's is its two columns' paths, the SQL's its digest, and the pipeline's its id."""


def edge_claims(target: Asset, source_id: str, claimant: str) -> Claims:
    """One claimant's view of the claims on an edge and on each of its parts."""
    claims = ((name, edges.get(source_id)) for name, edges in target.state.edges.items())
    keys = {name: {it.edge and EDGE, *it.pairs, *it.sql, it.pipeline} for name, it in claims if it and it.as_json()}
    return Claims.of(claimant, keys)
