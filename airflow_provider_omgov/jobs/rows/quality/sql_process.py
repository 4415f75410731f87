"""Runs one person's query, in a process of its own: a request as JSON on stdin, and the answer on stdout.

It is given none of the task's environment.
"""

import json
import math
import os
import resource
import sys
import threading
import time
from contextlib import suppress
from decimal import Decimal
from typing import Any

import duckdb

from airflow_provider_omgov.jobs.rows.measuring.scratch import spill_to_scratch

CELL_CHARACTERS = 2000
MOST_COLUMNS = 1000


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """What the query gives. A second try on no rows tells more of a failure, and of a single row."""
    found = _attempt(request, "")
    if "error" in found or (found.get("count") == 1 and not request["is_count"]):
        on_no_rows = _attempt(request, "LIMIT 0")
        if "error" not in found:
            return found | {"is_always_one": on_no_rows.get("count") == 1}
        if on_no_rows.get("error") == found["error"]:
            return on_no_rows | {"is_wrong": True}  # its words can quote no cell
    return found


def one_number(cells: list[Any], is_of_rule: bool) -> dict[str, Any]:
    """The `count` that a query's cells give, or why it is `refused`. A contract's rule may give any number, or None."""
    if len(cells) == 1 and type(cells[0]) is int:
        return {"count": cells[0]}
    if not is_of_rule:
        return {"refused": "with the strategy COUNT it must give one whole number, as SELECT count(*) does"}
    if len(cells) != 1 or not isinstance(cell := cells[0], bool | float | Decimal | None):
        return {"refused": "it must give one row, with a number or true or false"}
    if cell is None or not math.isfinite(cell):
        return {"count": None}
    return {"count": int(cell) if cell == int(cell) else float(cell)}


def _attempt(request: dict[str, Any], limit: str) -> dict[str, Any]:
    try:
        with _locked(request, limit) as database:
            return _run(database, request)
    except (duckdb.Error, MemoryError) as error:
        return {"error": type(error).__name__, "words": str(error).partition("\n")[0][:300]}


def _run(database: duckdb.DuckDBPyConnection, request: dict[str, Any]) -> dict[str, Any]:
    sql = request["sql"]
    try:
        statements = database.extract_statements(sql)
    except duckdb.Error as error:  # no row has been read, so its words are harmless
        return {"refused": str(error).splitlines()[0]}
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        return {"refused": "it must be a single SELECT"}
    database.execute(f"CREATE VIEW omgov_result AS {sql}")  # unlike a subquery, it may end in a semicolon
    result = database.view("omgov_result")
    if request["is_count"]:
        first = result.limit(2).fetchall() if len(result.columns) == 1 else []
        number = one_number([row[0] for row in first], request["is_of_rule"])
        return number | {"is_tally": _selects_a_count(database, sql)}
    found = {"count": result.aggregate("count(*)").fetchall()[0][0], "is_tally": True}
    if found["count"] and request["rows"] and len(result.columns) <= MOST_COLUMNS:
        texts = result.limit(request["rows"]).project(f"left(COLUMNS(*)::VARCHAR, {CELL_CHARACTERS})")
        found |= {"columns": result.columns, "rows": texts.fetchall()}
    return found


def _locked(request: dict[str, Any], limit: str) -> duckdb.DuckDBPyConnection:
    """A database that can open only the table's files, and whose settings cannot be changed."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions")
    config: dict[str, Any] = dict.fromkeys((*off, "allow_persistent_secrets"), False)
    config |= {"threads": 1, "memory_limit": f"{request['memory'] // 2}MiB"}
    database = duckdb.connect(config=config | {"max_temp_directory_size": f"{request['disk']}B"})
    spill_to_scratch(database)
    files = {name: _literal(file) for name, file in request["files"].items()}
    columns = ", ".join(f"{value} AS {_quoted(name)}" for name, value in request["columns"])
    parts = " POSITIONAL JOIN ".join(f"read_parquet({file}) AS {name}" for name, file in files.items())
    view = f"AS SELECT {columns} FROM {parts} WHERE {request['condition']} {limit}"
    catalog, schema, table = map(_quoted, request["place"])
    database.execute(f"CREATE VIEW this {view}")
    for statement in (
        f"CREATE VIEW {table} {view}",
        f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE VIEW {schema}.{table} {view}",
        f"ATTACH ':memory:' AS {catalog}; CREATE SCHEMA IF NOT EXISTS {catalog}.{schema}; "
        f"CREATE VIEW {catalog}.{schema}.{table} {view}",
    ):
        with suppress(duckdb.Error):  # a name that DuckDB keeps for itself
            database.execute(statement)
    database.execute(
        f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false; "
        f"SET allowed_paths = [{', '.join(files.values())}]; SET enable_external_access = false; "
        "SET lock_configuration = true"
    )
    return database


def _selects_a_count(database: duckdb.DuckDBPyConnection, sql: str) -> bool:
    tree = json.loads(database.sql(f"SELECT json_serialize_sql({_literal(sql)})").fetchall()[0][0])
    with suppress(LookupError):
        return tree["statements"][0]["node"]["select_list"][0]["function_name"] in ("count", "count_star", "count_if")
    return False


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _end_with(parent: int) -> None:
    """A task that is killed cannot stop this process, which holds its rows open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main() -> None:
    request = json.load(sys.stdin)
    threading.Thread(target=_end_with, args=[request["parent"]], daemon=True).start()
    # DuckDB's own limit leaves much out.
    for kind, limit in {resource.RLIMIT_DATA: request["memory"] << 20, resource.RLIMIT_CORE: 0}.items():
        resource.setrlimit(kind, (limit, limit))
    json.dump(answer(request), sys.stdout)


if __name__ == "__main__":
    main()
