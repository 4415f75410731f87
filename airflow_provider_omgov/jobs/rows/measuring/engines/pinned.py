"""How an engine is told to read one snapshot of a table, with the columns that the table has now."""

from sqlglot import exp

from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.jobs.rows.measuring.engines.dialects import DialectWriter
from airflow_provider_omgov.sources.tables import ColumnSpec, Pin

_SQL_TYPES = {
    **{it: it for it in ("BOOLEAN", "INT", "FLOAT", "DOUBLE", "DATE", "TIME", "TIMESTAMP")},
    **{"LONG": "BIGINT", "TIMESTAMPZ": "TIMESTAMPTZ"},
}


def sql_type(column: ColumnSpec) -> str:
    """DuckDB's type for a column. What is nested or binary has none that matters here."""
    if column.data_type == "DECIMAL":
        return f"DECIMAL({column.precision},{column.scale})"
    return _SQL_TYPES.get(column.data_type, "VARCHAR")


def table_at(pin: Pin, catalog: str, writer: DialectWriter) -> exp.Table:
    """The table at its snapshot. A snapshot's id is random, so another table of this name would not have it."""
    *namespace, name = pin.identifier
    parts = [catalog] * bool(catalog) + (namespace if writer.HAS_NESTED_NAMESPACES else [".".join(namespace)]) + [name]
    version = exp.Version(this="VERSION", kind="AS OF", expression=exp.Literal.number(pin.snapshot_id))
    return exp.Table(this=exp.Dot.build([exp.to_identifier(it, quoted=True) for it in parts]), version=version)


def odd_type(column: ColumnSpec, writer: DialectWriter) -> str | None:
    """A type of the column or of one of its fields that the engine lacks."""
    parts = (it for _, it in walk([column]))
    return next(
        (it.type_text for it in parts if it.data_type in writer.UNREAD_TYPES or it.type_text.endswith("_ns")), None
    )


def why_unread(column: ColumnSpec, pin: Pin, writer: DialectWriter) -> str | None:
    """Why the engine cannot measure a top-level column, if it cannot."""
    if odd := odd_type(column, writer):
        return f"the engine cannot measure the type {odd}"
    then = pin.columns.get(column.field_id)
    if then is None:
        is_shown = column.field_id not in pin.defaults
    else:
        is_shown = _shape(then) == _shape(column) and (then.name == column.name or writer.KNOWS_OLD_SCHEMAS)
    return None if is_shown else "it has changed since the last commit, and the engine shows it as it was then"


def expressions(path: str, column: ColumnSpec, pin: Pin) -> dict[str, exp.Expression]:
    """By path, what to select for a top-level column and for each field in it."""
    then = pin.columns.get(column.field_id)
    if then is None:
        return {path: _nulls(column), **{at: _nulls(it) for at, it in walk(column.children, path)}}
    stored = exp.column(then.name, table="pinned", quoted=True)
    return _with_fields(path, column, stored if sql_type(then) == sql_type(column) else _cast(stored, column))


def _with_fields(path: str, column: ColumnSpec, stored: exp.Expression) -> dict[str, exp.Expression]:
    found = {path: _cast(stored, column) if column.data_type == "UUID" else stored}
    for at, child in paths_of(column.children, path):
        found |= _with_fields(at, child, exp.Dot(this=stored.copy(), expression=exp.to_identifier(child.name, True)))
    return found


def _shape(column: ColumnSpec) -> object:
    """What is nested in a column."""
    if column.data_type in ("ARRAY", "MAP"):
        return column.type_text
    return [(it.field_id, it.name, sql_type(it), _shape(it)) for it in column.children]


def _cast(value: exp.Expression, column: ColumnSpec) -> exp.Expression:
    return exp.Cast(this=value.copy(), to=exp.DataType.build(sql_type(column), "duckdb"))


def _nulls(column: ColumnSpec) -> exp.Expression:
    return _cast(exp.null(), column)
