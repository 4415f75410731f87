"""A retired name keeps its edges. If its table returns, they give way to the copies, which people have edited since."""

from collections.abc import Sequence
from functools import partial

from airflow_provider_omgov.jobs.ingest.rename.copy_extras import mark_of
from airflow_provider_omgov.jobs.source_tables import moved_to
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.lineage import Details, StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import Ref


def notes(edges: Sequence[StoredEdge], uuid: str | None) -> dict[str, str]:
    """On those that the table with this UUID has taken along. Another table that gets the name keeps them."""
    return {_key(edge, uuid): _mark(edge.details) for edge in edges}


def drop(server: Server, table: Asset, uuid: str | None, *, just_restored: bool) -> None:
    """One that was changed since an earlier run restored the entity stays. While it was deleted, no person could."""
    if not moved_to(table):
        return
    edges = server.lineage.around(table, deleted_too=True)
    edges = [it for it in edges if not any(_is_dropped(server, end) for end in (it.upstream, it.downstream))]
    source = server.assets.read(table).source  # an overlapping run may have brought the copies already
    noted = source.copied if source and source.moved_to else {}
    for edge in edges:
        if (mark := noted.get(_key(edge, uuid))) and (just_restored or _is_unedited(edge.details, mark, table)):
            server.lineage.trim(edge, partial(_spared_if_changed, edge))


def left(server: Server, table: Asset) -> list[str]:
    """For the report. The server draws no edge to a deleted asset, so these cannot be copied."""
    ends = (end for it in server.lineage.around(table, deleted_too=True) for end in (it.upstream, it.downstream))
    return [f"its edge with the deleted {end.fully_qualified_name}" for end in ends if _is_dropped(server, end)]


def _is_unedited(details: Details, noted: str, table: Asset) -> bool:
    """The server itself changed the links and SQL if a column at the other end changed while the table was away."""
    mark = _mark(details)
    return mark == noted or (mark.split()[0] == noted.split()[0] and (details.updated_at or 0) < table.updated_at)


def _is_dropped(server: Server, end: Ref) -> bool:
    """Then no copy comes. If it was only renamed, one comes by its new name."""
    if not end.deleted or end.type != "table":
        return bool(end.deleted)
    table = server.assets.find("table", end.fully_qualified_name or "", deleted_too=True)
    return table is None or (table.deleted and not moved_to(table))


def _spared_if_changed(edge: StoredEdge, stored: Details) -> StoredEdge | None:
    return None if stored.updated_at == edge.details.updated_at else edge


def _key(edge: StoredEdge, uuid: str | None) -> str:
    return mark_of([uuid, edge.upstream.id, edge.downstream.id])


def _mark(details: Details) -> str:
    pipeline = details.pipeline and details.pipeline.id
    return f"{mark_of([details.description, pipeline])} {mark_of([details.sql_query, sorted(details.pairs)])}"
