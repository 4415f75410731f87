"""Edges. The server's PUT replaces an edge whole, so it only makes new ones; existing ones are added to."""

import logging
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt

from airflow_provider_omgov.openmetadata.errors import NotFoundError, ServerError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import CONFLICT_ATTEMPTS, Operation, add, expect, remove
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.wire import Ref, Wire

log = logging.getLogger(__name__)

_PIPELINE_ROUTES = {"pipeline": "/pipelines", "storedProcedure": "/storedProcedures"}

Pair = tuple[str, str]
"""The FQNs of a source column and of the column that it feeds."""


class ColumnLink(Wire):
    from_columns: list[str] = []
    to_column: str | None = None
    function: str | None = None

    def without(self, pairs: Container[Pair]) -> "ColumnLink":
        kept = [source for source in self.from_columns if (source, self.to_column) not in pairs]
        return self.model_copy(update={"from_columns": kept})


class Details(Wire):
    source: str | None = None
    sql_query: str | None = None
    description: str | None = None
    pipeline: Ref | None = None
    columns_lineage: list[ColumnLink] | None = None
    updated_at: int | None = None

    @property
    def is_drawn_by_hand(self) -> bool:
        return self.source == "Manual"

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
    is_deleted: bool = False
    """Whether the whole edge is to go."""

    @property
    def removes(self) -> bool:
        return bool(self.is_deleted or self.stale or self.cleared)

    def applied_to(self, stored: Details | None) -> Details | None:
        """The stored edge as this change would leave it, or None if there would be none."""
        if self.is_deleted or (stored is None and self.removes):
            return None
        if stored is None:
            return self.details
        kept = {field: value for field, value in stored.as_json().items() if field not in self.cleared}
        after = Details.model_validate(self.details.as_json() | kept | {"columnsLineage": None})
        old = [it.without(self.stale) for it in stored.columns_lineage or ()]
        after.columns_lineage = [it for it in old if it.from_columns] + links(self.details.pairs - stored.pairs) or None
        return after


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

    def around(self, asset: AnyAsset, *, deleted_too: bool = False) -> list[StoredEdge]:
        """The edges into and out of an asset. With `deleted_too`, it and their other ends may be soft-deleted."""
        key = asset.id if deleted_too else f"name/{segment(asset.fqn)}"  # only its id finds a deleted asset
        graph = self._http.get(f"/lineage/{asset.kind}/{key}", upstreamDepth=1, downstreamDepth=1)
        nodes = map(Ref.model_validate, graph.get("nodes") or ())
        live = {node.id: node for node in nodes if deleted_too or not node.deleted} | {asset.id: asset.ref}
        edges = [*(graph.get("upstreamEdges") or ()), *(graph.get("downstreamEdges") or ())]
        contents = {(edge["fromEntity"], edge["toEntity"]): edge.get("lineageDetails") or {} for edge in edges}
        found = []
        for start, end in (ends for ends in contents if live.keys() >= {*ends}):
            details: Details | None = Details.model_validate(contents[start, end])
            # The graph also draws a pipeline between the ends of edges that name it, where none may be stored.
            if details and details.pipeline and details.pipeline.id == asset.id:
                details = self.between(live[start], live[end])
            if details:
                found.append(StoredEdge(upstream=live[start], downstream=live[end], details=details))
        return found

    def merge(self, edge: StoredEdge, *, replacing_sql: str | None = None) -> Details | None:
        """Add what the stored edge lacks, and return it as it then reads back."""

        def write(stored: Details | None) -> bool:
            if stored is not None:
                return self._patch(edge, stored, additions(stored, edge.details, replacing_sql))
            if edge.stale and not edge.details.as_json():
                return False
            ends = {"fromEntity": edge.upstream.bare(), "toEntity": edge.downstream.bare()}
            body = {"edge": {**ends, "lineageDetails": _request(edge.details)}}
            self._http.send("PUT", "/lineage", body, repeatable=False)
            return True

        return self._revise(edge, write)

    def trim(self, edge: StoredEdge, surplus: Callable[[Details], StoredEdge | None]) -> Details | None:
        """Take off what `surplus` names, or delete the edge if it gives None. Returns the edge as it reads back."""

        def write(stored: Details | None) -> bool:
            if stored is None:
                return False
            if removal := surplus(stored):
                return self._patch(removal, stored, [])
            self._http.delete(_path(edge), repeatable=False)
            return True

        return self._revise(edge, write)

    def _revise(self, edge: StoredEdge, write: Callable[[Details | None], bool]) -> Details | None:
        """Read the edge and write it, again if somebody changed it meanwhile. `write` says whether it sent anything."""
        seen: list[Details | None] = []
        read = partial(self.between, edge.upstream, edge.downstream)

        def attempt() -> bool:
            seen.append(read())
            return write(seen[-1])

        def is_conflict(error: BaseException) -> bool:
            return isinstance(error, ServerError) and bool(seen) and read() != seen[-1]

        retrying = Retrying(
            retry=retry_if_exception(is_conflict), stop=stop_after_attempt(CONFLICT_ATTEMPTS), reraise=True
        )
        return retrying(lambda: read() if self._http.persist(attempt) else seen[-1])

    def _patch(self, edge: StoredEdge, stored: Details, additions: list[Operation]) -> bool:
        if not (operations := additions + _removals(stored, edge)):
            return False
        guard = _unchanged(stored)
        try:
            self._http.patch(_path(edge), guard + operations)
        except NotFoundError:
            # Some servers store no edge that names a deleted pipeline, so the name is the price of any change.
            if not (stored.pipeline and "pipeline" not in edge.cleared and self._is_deleted(stored.pipeline)):
                raise
            self._http.patch(_path(edge), [*guard, *operations, remove("/pipeline")])
            log.warning(
                "The edge into %s no longer names %s, which is deleted: OpenMetadata refused to keep it.",
                edge.downstream.fully_qualified_name,
                stored.pipeline.fully_qualified_name,
            )
        return True

    def _is_deleted(self, pipeline: Ref) -> bool:
        route = _PIPELINE_ROUTES.get(pipeline.type)
        return route is not None and not self._http.find(f"{route}/{pipeline.id}")


def additions(stored: Details, wanted: Details, replacing_sql: str | None = None) -> list[Operation]:
    request, present = _request(wanted), stored.as_json()
    operations: list[Operation] = []
    if replacing_sql and stored.sql_query == replacing_sql != wanted.sql_query:
        operations.append(remove("/sqlQuery"))
        del present["sqlQuery"]
    for field in ("sqlQuery", "description", "pipeline"):
        if request.get(field) and not present.get(field):
            operations.append(add(f"/{field}", request[field]))

    known = stored.pairs
    new_links = [new.as_json() for it in wanted.columns_lineage or () if (new := it.without(known)).from_columns]
    if new_links and stored.columns_lineage is None:
        return [*operations, add("/columnsLineage", new_links)]
    return operations + [add("/columnsLineage/-", link) for link in new_links]


def _unchanged(stored: Details) -> list[Operation]:
    """The tests that an edge is as it was read. One that an old server stored has no time, so its values are tested."""
    fields = {"updated_at"} if stored.updated_at else {"sql_query", "description", "columns_lineage"}
    read = stored.model_dump(by_alias=True, exclude_unset=True, include=fields)
    return [expect(f"/{field}", value) for field, value in read.items() if value is not None]


def _removals(stored: Details, edge: StoredEdge) -> list[Operation]:
    operations = [remove(f"/{field}") for field in edge.cleared if field in stored.as_json()]
    for index, link in reversed(list(enumerate(stored.columns_lineage or ()))):
        if (kept := link.without(edge.stale).from_columns) != link.from_columns:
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
    fields = set(Details.model_fields) - {"updated_at"}
    request = details.model_dump(by_alias=True, exclude_defaults=True, include=fields)
    return {**request, "pipeline": details.pipeline.bare()} if details.pipeline else request
