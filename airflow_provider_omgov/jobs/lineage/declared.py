"""Edges that people write: `Edge` objects, and YAML or CSV files of them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.locations import printable
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.sources.documents import SmallFile, read_csv, read_yaml
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.globs import as_tuple

_KEYS = tuple(field.name for field in fields(Edge))
_CSV_COLUMNS = {it.replace("_", ""): it for it in ("source", "target", "source_column", "target_column", "sql")}


def gather(edges: Sequence[Edge], resolver: Resolver, flows: Flows) -> None:
    """Find the assets at each edge's ends, and add the edge to the flows, or its failure."""
    assets = resolver.resolve_all(end for edge in edges for end in (edge.source, edge.target))
    for edge in edges:
        source, target = assets[edge.source], assets[edge.target]
        if isinstance(source, Exception) or isinstance(target, Exception):
            error = next(end for end in (source, target) if isinstance(end, Exception))
            flows.fail(f"{printable(edge.source)} -> {printable(edge.target)}", error)
        else:
            columns = [(one, other) for other, sources in edge.columns.items() for one in as_tuple(sources)]
            flows.declare(source, target, columns, edge.sql)


def read_edges(
    data: bytes, file: str, csv_options: Mapping[str, Any], on_ignored: Callable[[str], None] = lambda _: None
) -> list[Edge]:
    """Parse a file of edges, which fails if it is wrong anywhere. `on_ignored` gets each unknown CSV column."""
    if file.lower().endswith((".yaml", ".yml")):
        return list(_from_yaml(read_yaml(data, file), file))
    if file.lower().endswith((".csv", ".tsv")):
        return list(_from_csv(read_csv(data, file, csv_options), file, on_ignored))
    raise ConfigurationError(f"{file} must end in .yaml, .yml, .csv or .tsv; OpenLineage files go in events")


def _from_yaml(document: Any, file: str) -> Iterator[Edge]:
    entries = document["edges"] if isinstance(document, dict) and list(document) == ["edges"] else document
    if not isinstance(entries, list):
        raise ConfigurationError(f"{file} must hold a list of edges, by itself or under edges:")
    for number, entry in enumerate(entries, start=1):
        try:
            yield edge_of(entry)
        except ConfigurationError as error:
            raise ConfigurationError(f"{file}, edge {number}: {error}") from None


def edge_of(entry: Any) -> Edge:
    """The edge that an item of a YAML list declares."""
    for key in entry.keys() - _KEYS if isinstance(entry, dict) else ():
        raise ConfigurationError(f'"{key}" is not known{did_you_mean(key, _KEYS)}')
    match entry:
        case {"source": str(source), "target": str(target)} if source and target and _has_valid_options(entry):
            return Edge(source, target, entry.get("columns") or {}, entry.get("sql") or None)
    raise ConfigurationError(
        "give source and target, and optionally sql and columns (each target column with its source columns)"
    )


def _has_valid_options(entry: dict[str, Any]) -> bool:
    columns = entry.get("columns") or {}
    sources = columns.values() if isinstance(columns, dict) else [None]
    lists = (it if isinstance(it, list) else [it] for it in sources)
    return isinstance(entry.get("sql", ""), str) and all(isinstance(it, str) and it for names in lists for it in names)


def _from_csv(table: SmallFile, file: str, on_ignored: Callable[[str], None]) -> Iterator[Edge]:
    if not {"source", "target"} <= set(map(_normalized, table.header)):  # then the line may be data, and is not quoted
        raise ConfigurationError(
            f"{file} has no header with source and target; it takes {', '.join(_CSV_COLUMNS.values())}"
        )
    header = [_csv_column(name, file) for name in table.header]
    for name, column in zip(table.header, header, strict=True):
        if column and header.count(column) > 1:
            raise ConfigurationError(f'{file} has the column "{column}" twice; remove one')
        if name.strip() and not column:
            on_ignored(name)
    for line, cells in table.rows:
        row = dict.fromkeys(_CSV_COLUMNS.values(), "")
        row |= {name: cell.strip() for name, cell in zip(header, cells, strict=True) if name}
        if not any(row.values()):
            continue
        if not (row["source"] and row["target"]) or bool(row["source_column"]) != bool(row["target_column"]):
            raise ConfigurationError(f"{file}, line {line}: give source and target, and both columns or neither")
        columns = {row["target_column"]: row["source_column"]} if row["target_column"] else {}
        yield Edge(row["source"], row["target"], columns, row["sql"] or None)


def _csv_column(header: str, file: str) -> str | None:
    """The field that a header names, or None for a column of the user's own. A likely typo is refused."""
    spelling = _normalized(header)
    if spelling not in _CSV_COLUMNS and (meant := get_close_matches(spelling, _CSV_COLUMNS, n=1, cutoff=0.8)):
        raise ConfigurationError(f'{file} has a column "{header}" (did you mean "{_CSV_COLUMNS[meant[0]]}"?)')
    return _CSV_COLUMNS.get(spelling)


def _normalized(header: str) -> str:
    return re.sub(r"[\s_*-]", "", header).lower()
