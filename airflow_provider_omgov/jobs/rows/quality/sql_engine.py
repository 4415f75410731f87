"""Runs one person's query on an engine. What is sent is written from its checked tree."""

import json
from typing import Any, cast

import sqlglot
from sqlglot import exp

from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.measuring.engines.cells import json_columns
from airflow_provider_omgov.jobs.rows.measuring.engines.table import EngineTable
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.jobs.rows.quality.sql_process import CELL_CHARACTERS, MOST_COLUMNS, one_number
from airflow_provider_omgov.sources.sql_engine import EngineOutageError, QueryTimeoutError


def ask_engine(it: CheckInput, sql: str, is_count: bool, rows: int) -> dict[str, Any]:
    """What the query gives, in the form in which `sql_process` answers."""
    table = cast("EngineTable", it.table)
    paths = {column.name.lower(): path for path, column in table.top_level.items()}
    try:
        query = allowed_sql.query(sql, it.place, paths)
    except allowed_sql.RefusedSqlError as error:
        raise CannotRun(f"its query is refused: {error}") from None
    used = {column.name for column in query.find_all(exp.Column)}
    if len(paths) < len(table.top_level):
        raise CannotRun(
            "the table has columns whose names differ only in case, which a query cannot tell apart; rename one"
        )
    if unread := [path for name, path in paths.items() if name in used and path in table.unread]:
        raise CannotRun(f"its query needs the column {unread[0]}, which {table.notes[unread[0]]}")
    columns = [exp.column(table.fields[path].stored).as_(name, True) for name, path in paths.items() if name in used]
    own = sqlglot.parse_one(f"SELECT 1 AS one FROM {table.source()}", into=exp.Select, dialect="duckdb")
    own = own.select(*columns, append=not columns)
    table.check_casts(allowed_sql.reading(query, own))

    def result(selected: str, of: exp.Query = own, limit: int = 2) -> Any:
        outer = exp.select(selected).from_(allowed_sql.reading(query, of).subquery("result")).limit(limit)
        try:
            return table.run(outer, it.sql_timeout)
        except QueryTimeoutError:
            raise CannotMeasure(
                f"its query took more than sql_timeout, {it.sql_timeout} s; raise that, or simplify the query"
            ) from None
        except EngineOutageError as error:
            raise (CannotMeasure(str(error)) if error.code else error) from None  # it may have asked for too much

    if is_count:
        first = result("*").column(0).to_pylist() if len(query.selects) == 1 else []
        if "refused" in (number := one_number(first, bool(it.expected))):
            raise CannotRun(f"its query is refused: {number['refused']}")
        return number | {"is_tally": _selects_a_count(query)}
    found = {"count": result("count(*)")[0][0].as_py(), "is_tally": True}
    found["is_always_one"] = found["count"] == 1 and result("count(*)", own.limit(0))[0][0].as_py() == 1
    if found["count"] and rows and len(query.selects) <= MOST_COLUMNS:
        cells = [list(map(_text, column)) for column in json_columns(result("*", limit=rows))]
        found |= {"columns": query.named_selects, "rows": list(zip(*cells, strict=True))}
    return found


def _selects_a_count(query: exp.Query) -> bool:
    selected = query.selects[0].unalias()
    selected = selected.this if isinstance(selected, exp.Filter) else selected
    return isinstance(query, exp.Select) and isinstance(selected, exp.Count | exp.CountIf)


def _text(cell: Any) -> str | None:
    if cell is None:
        return None
    return (cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False))[:CELL_CHARACTERS]
