"""A condition on a table's rows, in a form that means the same to every engine and to a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import duckdb
from sqlglot import exp

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.column_paths import paths_of
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import DIALECT, RefusedSqlError
from airflow_provider_omgov.jobs.rows.filters.comparisons import COLUMN, PLACE, scan_condition, type_constants
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.fields import kind_of
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS
from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources import detection
from airflow_provider_omgov.sources.pruning import Condition
from airflow_provider_omgov.sources.tables import ColumnSpec


class CannotFilter(ConfigurationError):
    """The table's cells do not allow a filter."""


@dataclass(frozen=True, eq=False)
class RowFilter:
    expression: exp.Expression
    """It has the source's exact names, no clock, and constants of the type that they are compared with."""
    paths: frozenset[str]
    """Those of its columns."""
    condition: Condition
    """What a scan may go by. Every row that meets the expression meets this."""

    @classmethod
    def of(cls, checked: exp.Expression, columns: Sequence[ColumnSpec], now: datetime) -> "RowFilter":
        """Bind a condition that `allowed_sql` has passed to a table, and to a time in UTC."""
        paths: set[str] = set()

        def bound(node: exp.Expression) -> exp.Expression:
            if isinstance(node, exp.CurrentDate):
                return exp.cast(exp.Literal.string(f"{now:%Y-%m-%d}"), "DATE")
            if isinstance(node, exp.CurrentTimestamp):
                return exp.cast(exp.Literal.string(f"{now:%Y-%m-%d %H:%M:%S.%f}"), "TIMESTAMPNTZ")
            if not isinstance(node, exp.Column | exp.Dot):
                return node
            path, found = _look_up(node, columns)
            paths.add(path)
            first, *fields = (exp.to_identifier(it.name, quoted=True) for it in found)
            column = exp.Dot.build([exp.column(first), *fields]) if fields else exp.column(first)
            column.meta.update({COLUMN: found[-1], PLACE: tuple(it.name for it in found)})
            return column

        expression = exp.paren(checked).transform(bound)
        type_constants(expression)
        return cls(expression.unnest().copy(), frozenset(paths), scan_condition(expression))

    def is_sensitive(self, sensitivity: Sensitivity) -> bool:
        """Whether to be among its rows tells of a sensitive value, or it quotes one."""
        texts = (it.name for it in self.expression.find_all(exp.Literal))
        return any(map(sensitivity.touches, self.paths)) or any(any(detection.find(it)) for it in texts)

    def applied_to(self, table: MeasuredTable) -> MeasuredTable:
        """Its rows of the table. A CSV cell that does not fit its type must not drop its row unseen."""
        for path in self.paths & table.fields.keys():
            field = table.fields[path]
            if field.misfit or (field.kind == "text") != (kind_of(table.columns[path].data_type) == "text"):
                why = table.notes.get(path, "is not of its type")
                raise CannotFilter(f'its filter needs the column "{names.dotted(path)}", which {why}')
        narrowed = table.where(self.expression)
        try:
            narrowed.measure([ROWS])
        except (duckdb.DataError, duckdb.ProgrammingError) as error:  # its words could quote a cell
            raise CannotFilter(f"its filter fails with a {type(error).__name__}; check its types") from None
        return narrowed

    def __str__(self) -> str:
        """As a person would write it."""

        def plain(node: exp.Expression) -> exp.Expression:
            if isinstance(node, exp.Identifier):
                return exp.to_identifier(node.name)
            return node.this if isinstance(node, exp.Cast) and node.this.is_string else node

        return exp.paren(self.expression).transform(plain).unnest().sql(DIALECT)


def _look_up(node: exp.Column | exp.Dot, columns: Sequence[ColumnSpec]) -> tuple[str, list[ColumnSpec]]:
    """A column's path, and the columns down to it. A name may be in another case, if only one column has it."""
    if not all(isinstance(it, exp.Column | exp.Dot | exp.Identifier) for it in node.walk()):
        raise RefusedSqlError("only a column has fields")
    path, found = "", []
    for name in (it.name for it in node.parts):
        siblings = paths_of(columns, path)
        same = [it for it in siblings if it[1].name == name] or [
            it for it in siblings if it[1].name.lower() == name.lower()
        ]
        if len(same) != 1:
            if node.arg_key != "this":  # it may be a value, and a sensitive one
                raise RefusedSqlError("it compares with a column that the table lacks; put a text in single quotes")
            raise RefusedSqlError(f'the table has no column "{name}"{did_you_mean(name, (it.name for it in columns))}')
        path, column = same[0]
        found.append(column)
        columns = column.children
    return path, found
