"""The rows that a table's profiler settings select, as OpenMetadata's own samplers read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped]
from sqlglot import exp

from airflow_provider_omgov.jobs.column_paths import path_of, paths_of
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import RefusedSqlError
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.measuring.fields import kind_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.profiles import Partitioning, ProfilerSettings, SampleSize
from airflow_provider_omgov.sources.tables import ColumnSpec

_CLAUSES = {"expressions", "from_", "where", "order", "limit"}


@dataclass(frozen=True)
class SelectedRows:
    settings: ProfilerSettings
    """For a profile: without the columns that the query leaves out, and with its LIMIT as the sample's size."""
    filter: RowFilter | None = None
    """None stands for all rows."""
    has_limit: bool = False
    """Whether the query has a LIMIT. The filter leaves it out, so that no chance decides whether a bad row is seen."""
    is_ranked: bool = False
    """Whether that LIMIT follows an ORDER BY, so that no sample can stand for it."""


def selection_of(
    settings: ProfilerSettings, place: Sequence[str], columns: Sequence[ColumnSpec], now: datetime
) -> SelectedRows:
    """What the profile query selects, or if there is no query, the partition setting."""
    try:
        selection, condition = SelectedRows(settings), None
        if settings.query:
            condition = allowed_sql.parse(settings.query, "starrocks" if "`" in settings.query else allowed_sql.DIALECT)
            if isinstance(select := condition, exp.Query):  # for files, OpenMetadata takes a bare condition
                condition = _condition_of(select, place, columns)
                selection = _limited(select, _with_columns_of(select, settings, columns))
        elif settings.partitioning:
            condition = _of_partitioning(settings.partitioning, columns, now)
        only = RowFilter.of(allowed_sql.of_a_row(condition), columns, now) if condition else None
        return replace(selection, filter=only)
    except RefusedSqlError as error:
        setting = "profile query" if settings.query else "partition setting"
        raise RefusedSqlError(f"the table's {setting} is refused: {error}; change its profiler settings") from None


def _with_columns_of(select: exp.Query, settings: ProfilerSettings, columns: Sequence[ColumnSpec]) -> ProfilerSettings:
    if select.is_star:
        return settings
    chosen = {it.name.lower() for it in select.expressions}
    if unknown := chosen.difference(it.name.lower() for it in columns):
        raise RefusedSqlError(f'the table has no column "{min(unknown)}"')
    others = [names.split(path)[0] for path, it in paths_of(columns) if it.name.lower() not in chosen]
    return replace(settings, excluded=[*settings.excluded, *others])


def _limited(select: exp.Query, settings: ProfilerSettings) -> SelectedRows:
    if not (limit := select.args.get("limit")):
        return SelectedRows(settings)
    rows = limit.expression
    if not (isinstance(rows, exp.Literal) and rows.is_int and int(rows.name)) or limit.args.get("limit_options"):
        raise RefusedSqlError("its LIMIT must be a number of rows, above 0")
    if (order := select.args.get("order")) and not order.find(exp.Rand):
        return SelectedRows(settings, has_limit=True, is_ranked=True)
    return SelectedRows(replace(settings, samples=(SampleSize(int(rows.name), is_percent=False),)), has_limit=True)


def _condition_of(select: exp.Query, place: Sequence[str], columns: Sequence[ColumnSpec]) -> exp.Expression | None:
    clauses = {name for name, it in select.args.items() if it}
    table = select.args["from_"].this if "from_" in clauses else None
    is_plain = all(it == exp.Star() or (isinstance(it, exp.Column) and _is_plain(it)) for it in select.expressions)
    if not (isinstance(table, exp.Table) and select.expressions and is_plain and clauses <= _CLAUSES):
        raise RefusedSqlError("it must SELECT * or columns FROM the table, with at most WHERE, ORDER BY and LIMIT")
    tops = {it.name.lower() for it in columns}
    has_more = any(it for name, it in table.args.items() if name not in ("this", "db", "catalog", "alias"))
    if has_more or table.alias_column_names or not allowed_sql.is_own_table(table, place):
        raise RefusedSqlError(f"it may read only its own table, as {'.'.join(place[-2:])}")

    def unqualified(node: exp.Expression) -> exp.Expression:
        parts = node.parts if isinstance(node, exp.Column) else []
        lowered = [it.name.lower() for it in parts[:-1]]
        if table.alias_or_name.lower() not in lowered or (lowered[0] in tops and not table.alias):
            return node
        first, *fields = parts[lowered.index(table.alias_or_name.lower()) + 1 :]
        return exp.Dot.build([exp.Column(this=first), *fields]) if fields else exp.Column(this=first)

    return select.args["where"].this.transform(unqualified) if "where" in clauses else None


def _is_plain(column: exp.Column) -> bool:
    """Whether this is a name or `t.*`, with no EXCLUDE or REPLACE."""
    return isinstance(column.this, exp.Identifier) or column.this == exp.Star()


def _of_partitioning(it: Partitioning, columns: Sequence[ColumnSpec], now: datetime) -> exp.Expression:
    by_path = dict(paths_of(columns))
    if not it.column or not (spec := by_path.get(path_of(it.column, by_path))):
        raise RefusedSqlError(f'the table has no column "{it.column}"' if it.column else "it names no column")
    column = exp.column(spec.name, quoted=True)
    if it.kind == "COLUMN-VALUE":
        if not it.values:
            raise RefusedSqlError("it lists no values")
        return column.isin(*(exp.Literal.string(value) for value in it.values))
    if it.kind == "INTEGER-RANGE":
        if it.start is None or it.end is None:
            raise RefusedSqlError("its range needs a start and an end")
        number = exp.TryCast(this=column, to=exp.DataType.build("BIGINT")) if spec.data_type == "STRING" else column
        return number.between(it.start, it.end)
    start = exp.Literal.string(_window_start(it, now, is_date=spec.data_type == "DATE"))
    if kind_of(spec.data_type) != "text":
        return column >= start
    # A text that is no date is covered, as nothing shows that it is old.
    moment = exp.TryCast(this=column, to=exp.DataType.build("TIMESTAMPTZ"))  # a TIMESTAMP would drop a text's offset
    return exp.or_(moment >= start, exp.and_(moment.is_(exp.null()), column.is_(exp.null()).not_()))


def _window_start(it: Partitioning, now: datetime, *, is_date: bool) -> str:
    """The start of the hour, or else the day, that was so long ago. For dates, hours count back from midnight."""
    if not it.unit or it.interval is None or it.interval < 0:
        raise RefusedSqlError("it needs an interval of 0 or more, and a unit")
    end = now.replace(hour=now.hour if it.unit == "HOUR" and not is_date else 0, minute=0, second=0, microsecond=0)
    try:
        start = end.replace(tzinfo=None) - relativedelta(**{f"{it.unit.lower()}s": it.interval})  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        raise RefusedSqlError("its interval is too long") from None
    return str(start.date() if is_date else start)
