"""Turns a condition on a table's columns into one on its fields."""

from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.column_paths import paths_of, top_of
from airflow_provider_omgov.openmetadata import names

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable


def over_fields(condition: exp.Expression, table: "MeasuredTable") -> tuple[str, set[str]]:
    """The condition's SQL, and the views that it needs."""
    views = set()

    def as_field(node: exp.Expression) -> exp.Expression:
        if not isinstance(node, exp.Column | exp.Dot):
            return node
        field = table.fields[_path(_parts(node), table)]
        views.add(field.view)
        return exp.var(f"({field.value})")

    return condition.transform(as_field).sql("duckdb", comments=False), views


def _parts(node: exp.Expression) -> list[str]:
    if isinstance(node, exp.Dot):
        return [*_parts(node.this), node.expression.name]
    return [it.name for it in node.parts] if isinstance(node, exp.Column) else [node.name]


def _path(parts: list[str], table: "MeasuredTable") -> str:
    path, siblings = "", table.spec.columns
    for part in parts:
        if not (found := [it for it in paths_of(siblings, path) if it[1].name == part]):
            raise ConfigurationError(f'the table has no column "{".".join(parts)}" to filter by')
        path, siblings = found[0][0], found[0][1].children
    if path not in table.fields:
        why = table.notes.get(top_of(path), "was not read")
        raise ConfigurationError(f'the filter needs the column "{names.dotted(path)}", which {why}')
    return path
