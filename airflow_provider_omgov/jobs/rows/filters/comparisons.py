"""Comparisons of a column with constants. Engines differ in how they cast those, and a scan can skip files by them."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import duckdb
from sqlglot import exp

from airflow_provider_omgov.jobs.rows.filters.allowed_sql import DIALECT, RefusedSqlError
from airflow_provider_omgov.jobs.rows.measuring.fields import kind_of
from airflow_provider_omgov.sources.pruning import ALWAYS, NEVER, AsDate, Condition, IsNull, Joined, Within
from airflow_provider_omgov.sources.tables import ColumnSpec

COLUMN, PLACE = "column", "place"
"""Keys of a column node's `meta`, for its `ColumnSpec` and its names."""
_VALUE = "value"
_DAY = 86_400_000_000
_MOST_DIGITS = 38
_EXACT_DECIMALS = 9  # with more, an engine may round before it compares with an integer
_OPPOSITES: dict[type, type] = {exp.EQ: exp.NEQ, exp.LT: exp.GTE, exp.GT: exp.LTE}
_OPPOSITES |= {opposite: kind for kind, opposite in _OPPOSITES.items()}
_MIRRORED: dict[type, type] = {exp.LT: exp.GT, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.GTE: exp.LTE}


def type_constants(tree: exp.Expression) -> None:
    """Work out each constant that is compared with a column, and write it as a literal of that column's type."""
    with closing(duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})) as database:
        database.execute("SET TimeZone = 'UTC'")
        for comparison in list(tree.find_all(exp.Between, exp.In, exp.NullSafeEQ, exp.NullSafeNEQ, *_OPPOSITES)):
            for it in filter(_is_cut_to_day, list(comparison.iter_expressions())):
                it.replace(exp.cast(it.this, "DATE"))
            operands = list(comparison.iter_expressions())
            subjects = operands if isinstance(comparison, exp.Binary) else [comparison.this]
            column = next(filter(None, map(_compared_as, subjects)), None)
            for it in operands:
                if column and not it.find(exp.Column, exp.Null):
                    it.replace(_typed(it, column, database))


def _is_cut_to_day(node: exp.Expression) -> bool:
    """Whether this is `date_trunc('day', column)`. DuckDB 1.5 can find that unequal to a time even if it is null."""
    is_day = isinstance(node, exp.DateTrunc | exp.TimestampTrunc) and node.text("unit").lower() == "day"
    column = node.this.meta.get(COLUMN) if is_day and not node.args.get("zone") else None
    return bool(column and kind_of(column.data_type) == "moment")


def _column_in(node: exp.Expression) -> exp.Expression | None:
    """The column that this is, the time column whose day this is, or the text column that this reads as a time."""
    if COLUMN in (node := node.unnest()).meta:
        return node
    if not (isinstance(node.this, exp.Expression) and COLUMN in node.this.meta) or node.args.get("zone"):
        return None
    kind, is_cast = kind_of(node.this.meta[COLUMN].data_type), isinstance(node, exp.Cast)
    is_date = node.is_type("date") if is_cast else isinstance(node, exp.Date)
    is_time = is_cast and node.is_type("timestamp", "timestampntz", "timestamptz")
    return node.this if (kind == "moment" and is_date) or (kind == "text" and (is_date or is_time)) else None


def _compared_as(subject: exp.Expression) -> ColumnSpec | None:
    """The subject's column, with the type that a constant beside it must have."""
    if not (column := _column_in(subject)):
        return None
    return column.meta[COLUMN] if column is subject.unnest() else replace(column.meta[COLUMN], data_type="DATE")


def _of_subject(subject: exp.Expression, column: exp.Expression, condition: Condition) -> Condition:
    is_parsed = column is not subject.unnest() and kind_of(column.meta[COLUMN].data_type) == "text"
    return AsDate(condition) if is_parsed else condition


def _typed(constant: exp.Expression, column: ColumnSpec, database: duckdb.DuckDBPyConnection) -> exp.Expression:
    def value_of(template: str) -> Any:
        return database.sql(f"SELECT {template.format(constant.sql(DIALECT))}").fetchall()[0][0]

    kind = kind_of(column.data_type)
    try:
        if kind == "moment":
            return _moment(value_of("epoch_us(CAST({} AS TIMESTAMPTZ))"), column)
        if kind in ("integer", "number"):
            is_plain = isinstance(constant, exp.Literal)
            return _number(Decimal(constant.name if is_plain else value_of("CAST({} AS TEXT)")), column)
        if column.data_type == "BOOLEAN":
            return _with_value(exp.Boolean(this=(truth := value_of("CAST({} AS BOOLEAN)") > 0)), truth)
        if kind != "text":
            return constant
        if isinstance(text := constant.name if constant.is_string else value_of("{}"), str):
            return _with_value(exp.Literal.string(text), text)
    except (duckdb.Error, ArithmeticError, TypeError, ValueError, ImportError):  # their words would quote the value
        pass
    step = "; put it in single quotes" * (kind == "text")
    raise RefusedSqlError(f'it compares "{column.name}" with a value that is no {column.data_type}{step}')


def _moment(micros: int, column: ColumnSpec) -> exp.Expression:
    moment = datetime(1970, 1, 1) + timedelta(microseconds=micros)
    is_date = column.data_type == "DATE" and not micros % _DAY
    text = str(moment.date() if is_date else moment)
    return _with_value(exp.cast(exp.Literal.string(text), "DATE" if is_date else "TIMESTAMPNTZ"), micros)


def _number(number: Decimal, column: ColumnSpec) -> exp.Expression:
    if number.is_nan():
        raise ValueError
    if column.data_type in ("FLOAT", "DOUBLE"):
        return _with_value(exp.cast(exp.Literal.string(repr(float(number))), "DOUBLE"), float(number))
    if number.is_infinite() or abs(number.adjusted()) >= _MOST_DIGITS:
        raise ValueError
    literal = exp.Literal(this=f"{number.copy_abs():f}", is_string=False)
    decimals = _EXACT_DECIMALS if column.scale is None else column.scale
    signed = exp.Neg(this=literal) if number < 0 else literal
    return _with_value(signed, number) if len(literal.name.partition(".")[2]) <= decimals else signed


def _with_value(node: exp.Expression, value: Any) -> exp.Expression:
    node.meta[_VALUE] = value
    return node


def scan_condition(node: exp.Expression, is_negated: bool = False) -> Condition:
    """A condition that holds wherever this typed one is true, or with `is_negated`, wherever it is false."""
    node = node.unnest()
    if isinstance(node, exp.Not):
        return scan_condition(node.this, not is_negated)
    if isinstance(node, exp.And | exp.Or):
        how = all if isinstance(node, exp.And) != is_negated else any
        return Joined(how, (scan_condition(node.left, is_negated), scan_condition(node.right, is_negated)))
    if isinstance(node, exp.Boolean):
        return ALWAYS if node.this != is_negated else NEVER
    if COLUMN in node.meta and node.meta[COLUMN].data_type == "BOOLEAN":
        return Within(node.meta[PLACE], not is_negated, not is_negated)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null) and (column := _column_in(node.this)):
        return _of_subject(node.this, column, (Within if is_negated else IsNull)(column.meta[PLACE]))
    if isinstance(node, exp.In):
        each = (_compared(node.this, exp.EQ, it, is_negated) for it in node.expressions)
        return Joined(all if is_negated else any, tuple(each))
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        ends = ((exp.GTE, node.args["low"]), (exp.LTE, node.args["high"]))
        both = (_compared(node.this, kind, end, is_negated) for kind, end in ends)
        return Joined(any if is_negated else all, tuple(both))
    if isinstance(node, exp.Binary) and type(node) in _OPPOSITES:
        if _VALUE in node.left.meta:
            return _compared(node.right, _MIRRORED.get(type(node), type(node)), node.left, is_negated)
        return _compared(node.left, type(node), node.right, is_negated)
    return ALWAYS


def _compared(subject: exp.Expression, how: type, constant: exp.Expression, is_negated: bool) -> Condition:
    if not (column := _column_in(subject)) or _VALUE not in constant.meta:
        return ALWAYS
    place, value, how = column.meta[PLACE], constant.meta[_VALUE], _OPPOSITES[how] if is_negated else how
    is_day = column is not subject.unnest()
    # A moment's day is at most the value until the end of the value's day, and less until the next midnight.
    last = value - value % _DAY + _DAY - 1 if is_day else value
    below = Within(place, None, value + -value % _DAY if is_day else value, is_strict=True)
    conditions: dict[type, Condition] = {
        exp.EQ: Within(place, value, last),
        exp.LTE: Within(place, None, last),
        exp.GTE: Within(place, value),
        exp.LT: below,
        exp.GT: Within(place, value, is_strict=True),
        exp.NEQ: Joined(any, (below, Within(place, value, is_strict=True))),
    }
    return _of_subject(subject, column, conditions[how])
