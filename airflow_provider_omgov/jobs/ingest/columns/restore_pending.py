"""Puts back what the server drops when a table's columns change: tags, properties, links, tests and settings."""

import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.ingest.columns import foreign_keys, move_tests, profiler_settings
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Label
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.lineage import ColumnLink, Details, StoredEdge
from airflow_provider_omgov.openmetadata.patch import label_json
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Pending
from airflow_provider_omgov.openmetadata.wire import Ref

NewEnds = dict[str, tuple[Ref, Mapping[str, str]]]
"""By the id of a table at the end of an edge: the entity that takes its place, and its columns' new paths."""
ONE_AT_A_TIME = threading.Lock()
"""When both ends of an edge change, the second must see the edge as the first left it."""


def disturbed(before: Asset, after: Asset, new_paths: Mapping[str, str]) -> set[str]:
    """The old paths of the columns that are gone, or that the server will take for dropped and added."""
    new = after.columns_by_path()
    return {
        path
        for path, old in before.columns_by_path().items()
        if new_paths.get(path) != path
        or (old.data_type, old.array_data_type) != (new[path].data_type, new[path].array_data_type)
    }


def survey(server: Server, before: Asset, after: Asset, new_paths: Mapping[str, str]) -> Pending | None:
    """What must be restored once `after` has been written over `before`."""
    old, paths = before.columns_by_path(), disturbed(before, after, new_paths)
    steady = old.keys() - paths
    arriving = {path: column for path, column in after.columns_by_path().items() if path not in steady}
    if not paths and not arriving:
        return None
    labels = {path: list(map(label_json, column.own_labels)) for path, column in arriving.items() if column.own_labels}
    pending = Pending(columns=True, labels=labels, properties=_properties(arriving))
    if not paths:
        return pending
    reused = {path: sorted(old[path].tag_names - it.tag_names) for path, it in arriving.items() if path in old}
    pending.surplus = {path: tags for path, tags in reused.items() if tags}
    texts = {path: old[path].description for path in reused if not arriving[path].description}
    pending.surplus_texts = {path: digest(text) for path, text in texts.items() if text}
    touched = {f"{before.fqn}.{path}" for path in paths}
    for edge in server.lineage.around(before):
        if any(touched.intersection(pair) for pair in edge.details.pairs):
            links = with_ends_moved(edge, {before.id: (after.ref, new_paths)}).details.columns_lineage
            details = Details(columns_lineage=links, sql_query=edge.details.sql_query)
            stale = sorted(edge.details.pairs - details.pairs)  # another column may take the old name
            pending.edges.append(edge.model_copy(update={"details": details, "stale": stale}).as_json())
            pending.definition = after.schema_definition
    move_tests.survey(server, before, after, new_paths, pending)
    return pending


def survey_new(table: Asset) -> Pending | None:
    """What must be restored once this table has been made."""
    properties = _properties(table.columns_by_path())
    return Pending(columns=True, properties=properties) if properties else None


def restore_columns(server: Server, table: Asset) -> None:
    """Put back the pending labels, properties and keys, in memory. A label that a person has replaced stays out."""
    if (pending := table.state.pending) is None:
        return
    foreign_keys.repoint(pending.foreign_keys, table)
    columns = table.columns_by_path()
    for path, properties in pending.properties.items():
        if column := columns.get(path):
            column.extension = properties | (column.extension or {})
    for path, tags in pending.surplus.items():
        if column := columns.get(path):
            column.tags = [label for label in column.tags if label.tag not in tags]
    for path in _surplus_texts(table):
        columns[path].description = None
    for path, label in list(_missing_labels(server, table)):
        columns[path].tags.append(label)


def finish(server: Server, table: Asset) -> Asset:
    """Restore what the table's pending record lists, check it, and only then clear the record.

    Clearing it also starts a new version. Server 1.12 folds a later patch into the one that added a column, and drops
    that column's lineage when it does. Folding also hands a description over again, so that gets a second round.
    """
    if (pending := table.state.pending) is None:
        return table
    server.assets.update(table, partial(restore_columns, server))
    for edge in pending.edges:
        merge_edge(server, StoredEdge.model_validate(edge), replacing_sql=pending.definition)
    if pending.settings:
        server.extras.update(table, partial(profiler_settings.apply, pending.settings))
    move_tests.finish(server, table, pending)
    foreign_keys.follow(server, pending.foreign_keys)

    def clear(draft: Asset) -> None:
        for path, label in _missing_labels(server, draft):
            raise OmgovError(f'OpenMetadata does not keep {label.tag} on column "{path}"; run again')
        texts = _surplus_texts(draft)
        if texts and not pending.columns:
            raise OmgovError(
                f'OpenMetadata puts the old description back on column "{min(texts)}"; run again in 10 minutes'
            )
        draft.state.pending = Pending(columns=False, surplus_texts=texts) if texts else None
        move_tests.forget_revived(draft)

    server.assets.update(server.assets.read(table), clear)
    table = server.assets.read(table)
    return finish(server, table) if table.state.pending and not table.state.pending.columns else table


def finish_neighbours(server: Server, table: Asset) -> None:
    """Restore the links that neighbours have pending, before this table's names change: they use the old ones."""
    ends = {end.id: end for edge in server.lineage.around(table) for end in (edge.upstream, edge.downstream)}
    for end in ends.values():
        if end.type == "table" and end.id != table.id:
            neighbour = server.assets.find("table", end.fully_qualified_name or "")
            if neighbour and neighbour.state.pending and neighbour.state.pending.edges:
                finish(server, neighbour)


def _properties(columns: Mapping[str, Column]) -> dict[str, dict[str, Any]]:
    """The columns' custom properties. Before 2.0, only a write that finds a column there stores them."""
    return {path: column.extension for path, column in columns.items() if column.extension}


def _surplus_texts(table: Asset) -> dict[str, str]:
    """The pending digests of the descriptions that are still on the wrong column."""
    columns, texts = table.columns_by_path(), table.state.pending.surplus_texts if table.state.pending else {}
    return {path: it for path, it in texts.items() if path in columns and digest(columns[path].description) == it}


def _missing_labels(server: Server, table: Asset) -> Iterator[tuple[str, Label]]:
    columns = table.columns_by_path()
    for path, labels in (table.state.pending.labels if table.state.pending else {}).items():
        for label in map(Label.model_validate, labels) if path in columns else ():
            present = columns[path].tags
            settled = any(label.tag == other.tag or server.vocabulary.excludes(label, other) for other in present)
            if not settled and server.vocabulary.find(label.tag):
                yield path, label


def with_ends_moved(edge: StoredEdge, ends: NewEnds) -> StoredEdge:
    """The edge with its new ends. Links to columns that are gone are left out."""

    def column(fqn: str | None, end: Ref) -> str | None:
        if end.id not in ends or not fqn or not fqn.startswith(prefix := f"{end.fully_qualified_name}."):
            return fqn
        new, new_paths = ends[end.id]
        return (path := new_paths.get(fqn.removeprefix(prefix))) and f"{new.fully_qualified_name}.{path}"

    links = []
    for link in edge.details.columns_lineage or ():
        sources = [it for source in link.from_columns if (it := column(source, edge.upstream))]
        if sources and (target := column(link.to_column, edge.downstream)):
            links.append(ColumnLink(from_columns=sources, to_column=target, function=link.function))
    upstream, downstream = (ends[it.id][0] if it.id in ends else it for it in (edge.upstream, edge.downstream))
    details = edge.details.model_copy(update={"columns_lineage": links or None})
    return StoredEdge(upstream=upstream, downstream=downstream, details=details)


def merge_edge(server: Server, edge: StoredEdge, replacing_sql: str | None = None) -> None:
    """Add to the stored edge what it lacks, unless one of its ends has been deleted."""
    try:
        landed = server.lineage.merge(edge, replacing_sql=replacing_sql)
    except NotFoundError:
        if edge.details.pipeline:  # it may be the pipeline that was deleted, not the other end
            edge.details.pipeline = None
            merge_edge(server, edge, replacing_sql)
        return
    if landed is None:
        ends = f"{edge.upstream.fully_qualified_name} -> {edge.downstream.fully_qualified_name}"
        raise OmgovError(f"OpenMetadata accepted the edge {ends}, but it does not read back; run again")
