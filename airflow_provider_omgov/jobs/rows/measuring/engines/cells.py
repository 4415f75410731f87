"""Rows from an engine, as a sample shows them. A sensitive cell is never selected."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.jobs.column_paths import paths_of
from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.sources.arrow_types import as_type, plain
from airflow_provider_omgov.sources.cells import json_cell
from airflow_provider_omgov.sources.tables import NOT_READ, ColumnSpec


def json_columns(found: pa.Table) -> list[list[Any]]:
    arrays = (as_type(it.combine_chunks(), plain(it.type), len(it)) for it in found.columns)
    return [list(map(json_cell, array)) for array in arrays]


class Selection:
    """Some top-level columns. A struct is selected field by field, so that one of them can be left out."""

    def __init__(
        self, columns: Mapping[str, ColumnSpec], fields: Mapping[str, Field], may_come: Callable[[str], bool]
    ) -> None:
        self._columns, self._fields, self._may_come = columns, fields, may_come
        self._selected = dict(it for path, column in columns.items() for it in self._parts(path, column))

    @property
    def sql(self) -> str:
        return ", ".join(f"{sql} AS s{at}" for at, sql in enumerate(self._selected.values())) or "1 AS s0"

    def rows(self, found: pa.Table) -> list[list[Any]]:
        rows = (dict(zip(self._selected, row, strict=False)) for row in zip(*json_columns(found), strict=True))
        return [[self._cell(path, column, row) for path, column in self._columns.items()] for row in rows]

    def _parts(self, path: str, column: ColumnSpec) -> Iterator[tuple[str, str]]:
        if path in self._fields and self._may_come(path):
            yield path, f"{self._fields[path].stored}{' IS NOT NULL' * bool(column.children)}"
            for at, child in paths_of(column.children, path):
                yield from self._parts(at, child)

    def _cell(self, path: str, column: ColumnSpec, row: Mapping[str, Any]) -> Any:
        if path not in row or not column.children:
            return row.get(path, NOT_READ)
        return {it.name: self._cell(at, it, row) for at, it in paths_of(column.children, path)} if row[path] else None
