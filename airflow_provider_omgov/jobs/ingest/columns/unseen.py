"""Keeps the columns that a table's first rows no longer show. Its other rows may still have them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from airflow_provider_omgov.jobs.column_paths import child_path, paths_of
from airflow_provider_omgov.jobs.ingest.columns.inner_fields import spec_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.sources.tables import ColumnSpec


def with_unseen(columns: Sequence[ColumnSpec], table: Asset, old_paths: Mapping[str, str]) -> tuple[ColumnSpec, ...]:
    """The source's columns, and after them the table's others, in each struct too. `old_paths` is from new to old."""
    stored, seen = table.columns_by_path(), set(old_paths.values())

    def extended(siblings: Sequence[ColumnSpec], parent: str, old_siblings: Sequence[Column]) -> tuple[ColumnSpec, ...]:
        unseen = (it for it in old_siblings if child_path(old_paths.get(parent, ""), it.name) not in seen)
        return (*(with_fields(path, it) for path, it in paths_of(siblings, parent)), *map(spec_of, unseen))

    def with_fields(path: str, column: ColumnSpec) -> ColumnSpec:
        if column.data_type != "STRUCT" or path not in old_paths:
            return column
        return replace(column, children=extended(column.children, path, stored[old_paths[path]].children or ()))

    return extended(columns, "", table.columns)
