"""Runs one person's query, in a process of its own: a request as JSON on stdin, and the answer on stdout.

It is given none of the task's environment.
"""

import json
import resource
import sys
from contextlib import suppress
from typing import Any

import duckdb

from airflow_provider_omgov.jobs.measuring.scratch import spill_to_scratch

_CELL_CHARACTERS = 2000
_MOST_COLUMNS = 1000


def answer(request: dict[str, Any]) -> dict[str, Any]:
    database, sql = _locked(request), request["sql"]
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
        if len(first) != 1 or type(first[0][0]) is not int:
            return {"refused": "with the strategy COUNT it must give one whole number, as SELECT count(*) does"}
        return {"count": first[0][0], "is_tally": _selects_a_count(_select_of(database, sql))}
    if _gives_only_a_count(_select_of(database, sql)):  # its one row would pass, whatever it counted
        return {"refused": "it gives a count, so it needs the strategy COUNT"}
    found = {"count": result.aggregate("count(*)").fetchall()[0][0], "is_tally": True}
    if found["count"] and request["rows"] and len(result.columns) <= _MOST_COLUMNS:
        texts = result.limit(request["rows"]).project(f"left(COLUMNS(*)::VARCHAR, {_CELL_CHARACTERS})")
        found |= {"columns": result.columns, "rows": texts.fetchall()}
    return found


def _locked(request: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """A database that can open only the table's files, and whose settings cannot be changed."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions")
    config: dict[str, Any] = dict.fromkeys((*off, "allow_persistent_secrets"), False)
    config |= {"threads": 1, "memory_limit": f"{request['memory'] // 2}MiB"}
    database = duckdb.connect(config=config | {"max_temp_directory_size": f"{request['disk']}B"})
    spill_to_scratch(database)
    files = {_literal(file): columns for file, columns in request["files"] if columns}
    parts = (
        f"(SELECT {', '.join(f'{value} AS {_quoted(name)}' for name, value in columns)} FROM read_parquet({file}))"
        for file, columns in files.items()
    )
    view = f"AS SELECT * FROM {' POSITIONAL JOIN '.join(parts)}"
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
        f"SET allowed_paths = [{', '.join(files)}]; SET enable_external_access = false; "
        "SET lock_configuration = true"
    )
    return database


def _select_of(database: duckdb.DuckDBPyConnection, sql: str) -> dict[str, Any]:
    """The query's syntax tree. Empty for the few kinds that DuckDB gives none for."""
    tree = json.loads(database.sql(f"SELECT json_serialize_sql({_literal(sql)})").fetchall()[0][0])
    return tree["statements"][0]["node"] if tree.get("statements") else {}


def _selects_a_count(select: dict[str, Any]) -> bool:
    first = (select.get("select_list") or [{}])[0]
    return first.get("function_name") in ("count", "count_star", "count_if")


def _gives_only_a_count(select: dict[str, Any]) -> bool:
    """Whether it gives one row whatever the data: a count, with no GROUP BY and no HAVING."""
    is_one_row = not (select.get("group_expressions") or select.get("having"))
    is_plain = select.get("aggregate_handling") == "STANDARD_HANDLING"  # not GROUP BY ALL
    return is_one_row and is_plain and _selects_a_count(select) and select["select_list"][0]["class"] == "FUNCTION"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def main() -> None:
    request = json.load(sys.stdin)
    # DuckDB's own limit leaves much out. The CPU limit ends this process even if the task was killed meanwhile.
    limits = {resource.RLIMIT_DATA: request["memory"] << 20, resource.RLIMIT_CPU: request["seconds"] + 1}
    for kind, limit in (limits | {resource.RLIMIT_CORE: 0}).items():
        resource.setrlimit(kind, (limit, limit))
    try:
        found = answer(request)
    except (duckdb.Error, MemoryError) as error:
        found = {"error": type(error).__name__, "words": str(error).partition("\n")[0][:300]}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
