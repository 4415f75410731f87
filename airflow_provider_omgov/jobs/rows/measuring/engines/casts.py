"""Refuses a person's SQL if, for the types in it, an engine would give another value than DuckDB.

DuckDB plans the query on no rows. Its plan has every cast with both types, even a cast that nobody wrote.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlglot import exp

from airflow_provider_omgov.jobs.rows.measuring.engines.pinned import sql_type
from airflow_provider_omgov.jobs.rows.measuring.literals import evaluated
from airflow_provider_omgov.sources.sql_engine import QueryError
from airflow_provider_omgov.sources.tables import ColumnSpec

_Node = dict[str, Any]

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_FLOATS = ("FLOAT", "DOUBLE")
_FRACTIONS = (*_FLOATS, "DECIMAL")
_SAME_TEXT = (*_INTEGERS, "DECIMAL", "VARCHAR", "BOOLEAN", "DATE", "NULL")


def check_casts(query: exp.Expression, view: str, columns: Mapping[str, ColumnSpec]) -> None:
    """The query must have passed `allowed_sql`. Its only table is the view, with these columns."""
    nulls = "".join(f", NULL::{_whole_type(it)} AS {name}" for name, it in columns.items())
    sql = f"WITH {view} AS (SELECT 1{nulls}) SELECT * FROM ({query.sql('duckdb')})"
    plan = json.loads(evaluated("json_serialize_plan(x, optimize := false)", [sql])[0])
    if plan["error"]:  # its words could quote a value in the SQL
        raise QueryError("its SQL is not valid in DuckDB; check its types, and what it groups by")
    for node, wanted in _expressions(plan):
        _check(node, wanted)


def no_text(what: str, data_type: str) -> QueryError:
    return QueryError(f"{what} is {data_type}, which each engine writes as text in its own way")


def _expressions(node: Any, wanted: str = "") -> Iterator[tuple[_Node, str]]:
    """Each expression of a plan that has a type, and the type to which it is cast, if it is."""
    if isinstance(node, dict) and "expression_class" in node and "return_type" in node:
        yield node, wanted
        wanted = node["return_type"]["id"] if node["type"] == "OPERATOR_CAST" else ""
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _expressions(child, wanted)


def _check(node: _Node, wanted: str) -> None:
    gives = node["return_type"]["id"]
    operands = [node["child"]] if "child" in node else node.get("children", [])
    if node["type"] == "OPERATOR_CAST":
        of = _type_of(operands[0])
        is_read_back = of["id"] in _FRACTIONS and wanted in _FRACTIONS  # any spelling gives the same number
        if gives == "VARCHAR" and not (_has_one_text(of) or is_read_back):
            raise no_text("a value that it turns into text", of["id"])
        if gives in _INTEGERS and of["id"] in _FLOATS and not _is_rounded(operands[0]):
            raise QueryError("engines turn a float into an integer in different ways; use round, floor or ceil first")
    elif _function(node) == "//" and gives not in _INTEGERS:
        raise QueryError("engines differ in what // does with fractions; use /, with floor if you need it")
    elif _function(node) == "-" and [_type_of(it)["id"] for it in operands] == ["DATE", "DATE"]:
        raise QueryError("engines differ in what a date less a date is; use date_diff('day', start, end)")


def _function(node: _Node) -> str | None:
    return node["qname"]["path"][-1] if "qname" in node else node.get("name")  # it moved in DuckDB 2


def _type_of(operand: _Node) -> _Node:
    return operand.get("return_type") or operand["value"]["type"]  # a constant has it in its value


def _has_one_text(of: _Node) -> bool:
    digits = of["type_info"] if of["id"] == "DECIMAL" else None
    return digits["width"] > digits["scale"] if digits else of["id"] in _SAME_TEXT  # else DuckDB writes 0.5 as .5


def _is_rounded(operand: _Node) -> bool:
    # DuckDB 1 writes an interval with trunc.
    return _function(operand) in ("round", "floor", "ceil", "trunc") and len(operand["children"]) == 1


def _whole_type(column: ColumnSpec) -> str:
    if column.data_type == "STRUCT" and column.children:
        fields = (f"{exp.to_identifier(it.name, True).sql('duckdb')} {_whole_type(it)}" for it in column.children)
        return f"STRUCT({', '.join(fields)})"
    if column.data_type == "ARRAY":
        item = ColumnSpec(name="", data_type=column.item_type or "", type_text="", precision=38, scale=9)
        return f"{sql_type(item)}[]"
    return {"MAP": "MAP(VARCHAR, VARCHAR)", "BINARY": "BLOB", "FIXED": "BLOB"}.get(column.data_type) or sql_type(column)
