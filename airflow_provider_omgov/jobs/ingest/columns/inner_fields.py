"""Keeps the fields that another tool listed inside a column which the source gives whole, such as a list of structs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from airflow_provider_omgov.jobs.column_paths import paths_of
from airflow_provider_omgov.openmetadata.entities import Column
from airflow_provider_omgov.sources.tables import ColumnSpec


def has_inner_fields(column: Column) -> bool:
    """Whether another tool gave it children. This provider gives them only to a struct, and those follow the source."""
    return bool(column.children) and column.data_type != "STRUCT"


def with_inner_fields(
    siblings: Sequence[ColumnSpec], stored: Mapping[str, Column], parent: str = ""
) -> tuple[ColumnSpec, ...]:
    """The source's columns with such fields added. `stored` has each one's earlier form, by its new path."""

    def children(path: str, column: ColumnSpec) -> tuple[ColumnSpec, ...]:
        if column.children:
            return with_inner_fields(column.children, stored, path)
        old = stored.get(path)
        return spec_of(old).children if old and has_inner_fields(old) else ()

    return tuple(replace(column, children=children(path, column)) for path, column in paths_of(siblings, parent))


def spec_of(column: Column) -> ColumnSpec:
    """The definition that leaves a stored column as it is."""
    return ColumnSpec(
        name=column.name,
        data_type=column.data_type or "UNKNOWN",
        type_text=column.data_type_display or column.data_type or "unknown",
        item_type=column.array_data_type,
        length=column.data_length,
        precision=column.precision,
        scale=column.scale,
        children=tuple(map(spec_of, column.children or ())),
    )
