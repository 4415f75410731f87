"""Edges. The server's PUT replaces an edge whole, so it only makes new ones; existing ones are added to."""

from collections.abc import Iterable
from typing import Any

from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import UnavailableError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, expect, remove
from airflow_provider_omgov.openmetadata.wire import Ref, Wire

Pair = tuple[str, str]
"""The FQNs of a source column and of the column that it feeds."""
_ATTEMPTS = 3


class ColumnLink(Wire):
    from_columns: list[str] = []
    to_column: str | None = None
    function: str | None = None


class Details(Wire):
    source: str | None = None
    sql_query: str | None = None
    description: str | None = None
    pipeline: Ref | None = None
    columns_lineage: list[ColumnLink] | None = None

    @property
    def pairs(self) -> set[Pair]:
        links = self.columns_lineage or ()
        return {(source, link.to_column) for link in links for source in link.from_columns if link.to_column}


class StoredEdge(Wire):
    upstream: Ref
    downstream: Ref
    details: Details
    stale: list[Pair] = []
    """Links to take off the stored edge."""
    cleared: list[str] = []
    """Fields to take off it."""


def links(pairs: Iterable[Pair]) -> list[ColumnLink]:
    sources: dict[str, list[str]] = {}
    for source, target in sorted(pairs):
        sources.setdefault(target, []).append(source)
    return [ColumnLink(from_columns=columns, to_column=target) for target, columns in sources.items()]


class Lineage:
    def __init__(self, http: Http) -> None:
        self._http = http

    def between(self, upstream: Ref, downstream: Ref) -> Details | None:
        reply = self._http.find(f"/lineage/getLineageEdge/{upstream.id}/{downstream.id}")
        return None if reply is None else Details.model_validate(reply.get("edge") or {})

    def around(self, asset: Asset) -> list[StoredEdge]:
        """The edges into and out of an asset, whose other ends are not deleted."""
        graph = self._http.get(f"/lineage/{asset.kind}/name/{segment(asset.fqn)}", upstreamDepth=1, downstreamDepth=1)
        nodes = map(Ref.model_validate, graph.get("nodes") or ())
        live = {node.id: node for node in nodes if not node.deleted} | {asset.id: asset.ref}
        edges = [*(graph.get("upstreamEdges") or ()), *(graph.get("downstreamEdges") or ())]
        details = {(edge["fromEntity"], edge["toEntity"]): edge.get("lineageDetails") or {} for edge in edges}
        return [
            StoredEdge(upstream=live[start], downstream=live[end], details=Details.model_validate(content))
            for (start, end), content in details.items()
            if start in live and end in live
        ]

    def delete(self, edge: StoredEdge) -> None:
        self._http.delete(_path(edge))

    def merge(self, edge: StoredEdge, *, replacing_sql: str | None = None) -> Details | None:
        """Add what the stored edge lacks, and return it as it then reads back."""
        upstream, downstream = edge.upstream, edge.downstream
        for attempts_left in reversed(range(_ATTEMPTS)):
            stored = self.between(upstream, downstream)
            try:
                if stored is None and not edge.details.as_json() and (edge.stale or edge.cleared):
                    return None
                if stored is None:
                    ends = {"fromEntity": upstream.bare(), "toEntity": downstream.bare()}
                    self._http.put("/lineage", {"edge": {**ends, "lineageDetails": _request(edge.details)}})
                elif operations := additions(stored, edge.details, replacing_sql) + _removals(stored, edge):
                    self._http.patch(_path(edge), operations)
                else:
                    return stored
                break
            except UnavailableError:  # the addition may have landed, so look before sending it again
                if not attempts_left:
                    raise
        return self.between(upstream, downstream)


def additions(stored: Details, wanted: Details, replacing_sql: str | None = None) -> list[Operation]:
    request, present = _request(wanted), stored.as_json()
    operations: list[Operation] = []
    if replacing_sql and stored.sql_query == replacing_sql != wanted.sql_query:
        operations.append(remove("/sqlQuery"))
        del present["sqlQuery"]
    filled = ("sqlQuery", "description", "pipeline")
    operations += [
        add(f"/{field}", request[field]) for field in filled if request.get(field) and not present.get(field)
    ]

    known, new_links = stored.pairs, []
    for link in wanted.columns_lineage or ():
        if sources := [source for source in link.from_columns if (source, link.to_column) not in known]:
            new_links.append({**link.as_json(), "fromColumns": sources})
    if new_links and stored.columns_lineage is None:
        return [*operations, add("/columnsLineage", new_links)]
    return operations + [add("/columnsLineage/-", link) for link in new_links]


def _removals(stored: Details, edge: StoredEdge) -> list[Operation]:
    operations = [remove(f"/{field}") for field in edge.cleared if field in stored.as_json()]
    for index, link in reversed(list(enumerate(stored.columns_lineage or ()))):
        kept = [source for source in link.from_columns if (source, link.to_column) not in edge.stale]
        if kept != link.from_columns:
            at = f"/columnsLineage/{index}"
            operations += [
                expect(f"{at}/toColumn", link.to_column),
                expect(f"{at}/fromColumns", link.from_columns),
                add(f"{at}/fromColumns", kept) if kept else remove(at),
            ]
    return operations


def _path(edge: StoredEdge) -> str:
    return f"/lineage/{edge.upstream.type}/{edge.upstream.id}/{edge.downstream.type}/{edge.downstream.id}"


def _request(details: Details) -> dict[str, Any]:
    request = details.model_dump(by_alias=True, exclude_defaults=True, include=set(Details.model_fields))
    return {**request, "pipeline": details.pipeline.bare()} if details.pipeline else request
