"""Copies a renamed table's edges. They are recorded first, as the server drops the links of a column that is renamed.

A retired entity keeps its edges. If its table returns, they give way to the copies, which people have edited since.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from airflow_provider_omgov.jobs.ingest.columns import restore_pending
from airflow_provider_omgov.jobs.ingest.columns.matching import follow_columns
from airflow_provider_omgov.jobs.source_tables import field_ids, is_outdated, moved_to, successor, uuid_of
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of, edge_drafts
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.extras import mark_of
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.lineage import Details, StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EdgeEnd, Move
from airflow_provider_omgov.openmetadata.wire import Ref, edited


def record(server: Server, table: Asset, edges: Sequence[StoredEdge], move: Move) -> dict[str, str]:
    """Add to `move` the edges that are to be copied. Returns the marks of those that must not return with the table."""
    marks = {}
    for edge in edges:
        end = edge.downstream if edge.upstream.id == table.id else edge.upstream
        other = _table_at(server, end)
        if _is_dropped(end, other):  # the server draws no edge to a deleted asset
            move.left.append(f"its edge with the deleted {end.fully_qualified_name}")
            continue
        marks[_key(edge, uuid_of(table))] = _mark(edge.details)
        if other is None or not is_outdated(server, other):
            move.edges.append(edge.as_json())
            for entity in filter(None, (table, other)):
                ids, linked = field_ids(entity), {column for pair in edge.details.pairs for column in pair}
                columns = {it: ids.get(it) for it in entity.columns_by_path() if f"{entity.fqn}.{it}" in linked}
                move.ends.setdefault(entity.id, EdgeEnd(uuid=uuid_of(entity))).columns |= columns
    return marks


def copy(server: Server, old: Asset, table: Asset, move: Move) -> None:
    """Draw the recorded edges on the new entity. Their other ends may have been renamed since, or their columns.

    Of two tables that are renamed together, both have recorded their edge, and the one that is built last draws it.
    """
    for edge in map(StoredEdge.model_validate, move.edges):
        ends: restore_pending.NewEnds = {}
        for end in (it for it in (edge.upstream, edge.downstream) if it.id in move.ends):
            if now := table if end.id == old.id else _follow(server, end):
                ends[end.id] = now.ref, follow_columns(move.ends[end.id].uuid, move.ends[end.id].columns, now)
        moved = restore_pending.with_ends_moved(edge, ends)
        if moved.upstream.id != edge.upstream.id and (target := _asset_at(server, moved.downstream)):
            server.assets.update(target, partial(_copy_claims, edge.upstream, *ends[edge.upstream.id]))
        restore_pending.merge_edge(server, moved)


def drafts(server: Server, old: Asset, ends: restore_pending.NewEnds) -> Iterator[Draft]:
    """The edges of an entity as later jobs will find them, once the run has given its tables these new ends."""
    recorded = map(StoredEdge.model_validate, old.source.move.edges if old.source and old.source.move else ())
    for edge in recorded if old.deleted else server.lineage.around(old, deleted_too=True):
        moved = restore_pending.with_ends_moved(edge, ends)
        if not (moved.upstream.deleted or moved.downstream.deleted):
            yield from edge_drafts(moved)
            if edge.upstream.id == old.id and (target := _asset_at(server, edge.downstream, deleted_too=True)):
                claimed = draft_of(edited(target, partial(_copy_claims, edge.upstream, *ends[old.id])), target)
                yield claimed._replace(name=moved.downstream.fully_qualified_name or "")


def drop_superseded(server: Server, table: Asset, uuid: str, *, just_restored: bool) -> None:
    """Delete the edges that this table took along when it left. One that was edited since it came back stays."""
    edges = server.lineage.around(table, deleted_too=True)
    ends = [it for edge in edges for it in (edge.upstream, edge.downstream) if it.deleted]
    dropped = {it.id for it in ends if _is_dropped(it, _table_at(server, it))}  # no copy comes of an edge to these
    source = server.assets.read(table).source  # an overlapping run may have brought the copies already
    marks = source.took_along if source else {}
    for edge in (it for it in edges if dropped.isdisjoint((it.upstream.id, it.downstream.id))):
        if (mark := marks.get(_key(edge, uuid))) and (just_restored or _is_unedited(edge.details, mark, table)):
            server.lineage.trim(edge, partial(_spared_if_changed, edge))


def _follow(server: Server, end: Ref) -> Asset | None:
    """The entity that has taken the place of a table, after any renames."""
    table, seen = _table_at(server, end), set()
    while table and table.id not in seen and (later := successor(server, table)):
        seen.add(table.id)
        table = later
    return table


def _copy_claims(old: Ref, new: Ref, new_paths: Mapping[str, str], target: Asset) -> None:
    """Give the copy of an edge into `target` to the tasks that claim its original, or none could ever prune it."""
    for claims in target.state.edges.values():
        if claim := claims.get(old.id):
            links = {to: [new_paths.get(it, it) for it in sources] for to, sources in claim.links.items()}
            claims.setdefault(new.id, claim.model_copy(update={"links": links}))


def _asset_at(server: Server, end: Ref, *, deleted_too: bool = False) -> Asset | None:
    fqn = end.fully_qualified_name or ""
    return server.assets.find(end.type, fqn, deleted_too=deleted_too) if end.type in KINDS else None


def _table_at(server: Server, end: Ref) -> Asset | None:
    return _asset_at(server, end, deleted_too=True) if end.type == "table" else None


def _is_dropped(end: Ref, table: Asset | None) -> bool:
    """Whether this end is deleted for another reason than a rename."""
    return end.deleted and (table is None or (table.deleted and not moved_to(table)))


def _is_unedited(details: Details, noted: str, table: Asset) -> bool:
    """Whether no person has changed the edge. The server itself changes links and SQL along with a column."""
    mark = _mark(details)
    is_older = details.updated_at is not None and details.updated_at < table.updated_at
    return mark == noted or (mark.split()[0] == noted.split()[0] and is_older)


def _spared_if_changed(edge: StoredEdge, stored: Details) -> StoredEdge | None:
    return None if (stored.updated_at, _mark(stored)) == (edge.details.updated_at, _mark(edge.details)) else edge


def _key(edge: StoredEdge, uuid: str | None) -> str:
    return mark_of([uuid, edge.upstream.id, edge.downstream.id])


def _mark(details: Details) -> str:
    pipeline = details.pipeline and details.pipeline.id
    return f"{mark_of([details.description, pipeline])} {mark_of([details.sql_query, sorted(details.pairs)])}"
