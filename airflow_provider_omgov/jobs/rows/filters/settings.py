"""The rows that a table's profiler settings select, as OpenMetadata's own samplers read them."""

from collections.abc import Sequence
from datetime import datetime

from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped]
from sqlglot import exp

from airflow_provider_omgov.jobs.column_paths import path_of, paths_of
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import RefusedSqlError
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.measuring.fields import kind_of
from airflow_provider_omgov.openmetadata.profiles import Partitioning, ProfilerSettings
from airflow_provider_omgov.sources.tables import ColumnSpec


def filter_of(
    settings: ProfilerSettings, place: Sequence[str], columns: Sequence[ColumnSpec], now: datetime
) -> RowFilter | None:
    """The profile query's filter, or if there is no query, the partition setting's. None stands for all rows."""
    try:
        if settings.query:
            condition = _of_query(settings.query, place, columns)
        else:
            condition = _of_partitioning(settings.partitioning, columns, now) if settings.partitioning else None
        return RowFilter.of(allowed_sql.of_a_row(condition), columns, now) if condition else None
    except RefusedSqlError as error:
        setting = "profile query" if settings.query else "partition setting"
        raise RefusedSqlError(f"the table's {setting} is refused: {error}; change its profiler settings") from None


def _of_query(text: str, place: Sequence[str], columns: Sequence[ColumnSpec]) -> exp.Expression | None:
    """A SELECT's condition. For files, OpenMetadata takes a bare condition."""
    select = allowed_sql.parse(text, "starrocks" if "`" in text else allowed_sql.DIALECT)
    if not isinstance(select, exp.Query):
        return select
    clauses = {name for name, it in select.args.items() if it}
    table = select.args["from_"].this if "from_" in clauses else None
    names = {it.name.lower() for it in columns}
    is_whole = select.is_star or names == {it.name.lower() for it in select.expressions if isinstance(it, exp.Column)}
    is_plain = all(isinstance(it, exp.Column) or it == exp.Star() for it in select.expressions)
    if not (isinstance(table, exp.Table) and is_whole and is_plain and clauses <= {"expressions", "from_", "where"}):
        raise RefusedSqlError("it must be SELECT * FROM the table, with at most a WHERE")
    has_more = any(it for name, it in table.args.items() if name not in ("this", "db", "catalog", "alias"))
    if has_more or table.alias_column_names or not allowed_sql.is_own_table(table, place):
        raise RefusedSqlError(f"it may read only its own table, as {'.'.join(place[-2:])}")

    def unqualified(node: exp.Expression) -> exp.Expression:
        parts = node.parts if isinstance(node, exp.Column) else []
        lowered = [it.name.lower() for it in parts[:-1]]
        if table.alias_or_name.lower() not in lowered or (lowered[0] in names and not table.alias):
            return node
        first, *fields = parts[lowered.index(table.alias_or_name.lower()) + 1 :]
        return exp.Dot.build([exp.Column(this=first), *fields]) if fields else exp.Column(this=first)

    return select.args["where"].this.transform(unqualified) if "where" in clauses else None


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
    moment = exp.TryCast(this=column, to=exp.DataType.build("TIMESTAMPNTZ"))
    return exp.Coalesce(this=moment >= exp.cast(start, "TIMESTAMPNTZ"), expressions=[column.is_(exp.null()).not_()])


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
