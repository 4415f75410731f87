"""The custom SQL test. Anyone who can edit a table's tests can write its query."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_provider_omgov.jobs.column_paths import top_of
from airflow_provider_omgov.jobs.rows.masking.cells import MASK, mask_rows
from airflow_provider_omgov.jobs.rows.measuring.bundle import Bundle
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy
from airflow_provider_omgov.jobs.rows.measuring.scratch import descriptor_path
from airflow_provider_omgov.jobs.rows.measuring.table import SAMPLE_ROWS
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput, status
from airflow_provider_omgov.jobs.rows.quality.expectation import SIGNS, Expectation
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources import detection
from airflow_provider_omgov.sources.tables import ColumnSpec
from airflow_provider_omgov.spec.quality import Outcome

_INHERITED = ("LD_LIBRARY_PATH", "TMPDIR")  # some builds of Python cannot start without the first
_WITHHELD = "the query's number is withheld, as it could be a sensitive value"
_UNREAD = "a column that cannot be given as its type"


def custom_sql(it: CheckInput, query: str, strategy: str, comparison: str) -> Check:
    if expected := it.expected:
        return Check({}, lambda: _outcome_of_rule(it, it.parameters.text(query), expected))
    return Check({}, lambda: _outcome(it, query, strategy, comparison))


def _outcome(it: CheckInput, query: str, strategy: str, comparison: str) -> Outcome:
    given = it.parameters
    sign = given.choice(comparison, SIGNS, "<=")
    threshold = given.threshold(is_signed=True)
    is_count = given.choice(strategy, ("ROWS", "COUNT"), "ROWS") == "COUNT"
    # A query can rename or disguise any column, so one sensitive column withholds every row.
    is_sensitive = bool(it.sensitivity.masked)
    found = _ask(it, given.text(query), is_count, 0 if is_sensitive else SAMPLE_ROWS)

    count, total, expected = found["count"], it.table.rows, f"expected {sign} {threshold}"
    if threshold.is_percentage and count and not total:
        raise CannotMeasure("the table has no rows, so the query's number is no percentage of them")
    passed, is_of_rows = SIGNS[sign](count, threshold.of(total or 1)), 0 <= count <= total
    if passed and sign.startswith("<") and found.get("is_always_one"):
        raise CannotRun("its query gives one row whatever the data, as a count does; give it the strategy COUNT")
    if _is_withheld(it, found):
        return Outcome(status(passed), f"{_WITHHELD}; {expected}")
    sample = None
    if not passed and "rows" in found:
        columns = [ColumnSpec(name=name, data_type="STRING", type_text="") for name in found["columns"]]
        # The query's columns are not the table's, so no single one of them has been cleared.
        sensitivity = replace(it.sensitivity, cleared=it.sensitivity.cleared & {""})
        sample = names.column_names(found["columns"]), mask_rows(columns, found["rows"], sensitivity).rows()
    finds_bad_rows = sign.startswith("<") or (sign, threshold.amount) == ("==", 0)
    rows = (total - count, count) if is_of_rows and finds_bad_rows else None
    message = f"the query found {count} rows; {expected}"
    return Outcome(status(passed), message, {"resultRowCount": count}, rows, sample)


def _outcome_of_rule(it: CheckInput, sql: str, expected: Expectation) -> Outcome:
    """A contract's query may give any number. That need not be one of bad rows, so none are reported."""
    found = _ask(it, sql, is_count=True, rows=0)
    if (number := found["count"]) is None:
        return Outcome("Failed", f"the query gives null or no finite number; expected {expected}")
    verdict = status(expected.holds(number, it.table.rows))
    if _is_withheld(it, found):
        return Outcome(verdict, f"{_WITHHELD}; expected {expected}")
    whole = f" of {it.table.rows} rows" * expected.is_percent
    return Outcome(verdict, f"the query gives {number}{whole}; expected {expected}", {"resultRowCount": number})


def _is_withheld(it: CheckInput, found: dict[str, Any]) -> bool:
    counts_rows = found["is_tally"] and 0 <= found["count"] <= it.table.rows
    return (bool(it.sensitivity.masked) and not counts_rows) or MASK in detection.scrub(str(found["count"]), MASK)


def _ask(it: CheckInput, sql: str, is_count: bool, rows: int) -> dict[str, Any]:
    """Run the query on the table's engine, or else in a process of its own, which inherits the local copy's files."""
    if not isinstance(it.table, LocalCopy):
        from airflow_provider_omgov.jobs.rows.quality.sql_engine import ask_engine  # sqlglot is slow to import

        return ask_engine(it, sql, is_count, rows)
    bundles = it.table.bundles
    sizes = (os.fstat(bundle.file.fileno()).st_size for bundle in bundles)
    request = {"sql": sql, "is_count": is_count, "rows": rows, "place": it.place[1:], "disk": 2**30 + 10 * sum(sizes)}
    request["is_of_rule"] = bool(it.expected)
    request["files"] = {bundle.view: descriptor_path(bundle.file) for bundle in bundles}
    request["columns"] = [column for bundle in bundles for column in _selected(it, bundle)]
    request["condition"] = " AND ".join(it.table.conditions) or "true"
    environment = {name: value for name, value in os.environ.items() if name in _INHERITED}
    try:
        done = subprocess.run(
            [sys.executable, str(Path(__file__).with_name("sql_process.py"))],
            input=json.dumps(request | {"memory": it.sql_memory, "parent": os.getpid()}).encode(),
            capture_output=True,
            timeout=it.sql_timeout,
            pass_fds=[bundle.file.fileno() for bundle in bundles],
            env={**environment, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "HOME": os.devnull},
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CannotMeasure(
            f"its query took more than sql_timeout, {it.sql_timeout} s; raise that, or simplify the query"
        ) from None
    found = {"error": "MemoryError"} if done.returncode else json.loads(done.stdout)
    if "count" not in found:
        is_wrong = "refused" in found or "is_wrong" in found
        raise (CannotRun if is_wrong else CannotMeasure)(_why(found, it))
    return found


def _selected(it: CheckInput, bundle: Bundle) -> list[tuple[str, str]]:
    """The name and the expression of each top-level column in a bundle."""
    selected = []
    for path, field in bundle.fields().items():
        # A query would compare dates that could only be read as text letter by letter.
        has_doubtful_dates = it.table.columns[path].data_type == "DATETIME" and field.kind == "text"
        if path in it.table.unread or has_doubtful_dates:  # raises only if the query needs the column
            selected.append((path, f"if(t0.n < 0, {field.stored}, error('{_UNREAD}'))"))
        elif path == top_of(path):  # a column with misfits is given as text, so that none turns into NULL unseen
            selected.append((path, field.value if field.is_text_cell and not field.misfit else field.stored))
    return [(it.table.columns[path].name, value) for path, value in selected]


def _why(found: dict[str, str], it: CheckInput) -> str:
    if "refused" in found:
        return f"its query is refused: {found['refused']}"
    if found["error"] in ("MemoryError", "OutOfMemoryException"):
        return f"its query was stopped; most likely it needs more than sql_memory, {it.sql_memory} MiB; raise that"
    if _UNREAD in found["words"]:
        return f"its query needs {_UNREAD}: {'; '.join(it.table.describe_notes())}"
    if found["error"] == "PermissionException":
        return "its query may read only its own table"
    if "is_wrong" in found:
        return f"its query failed: {detection.scrub(found['words'], MASK)}"
    if "OSError" in found["words"]:
        return "its query ran out of disk; give TMPDIR more room"
    return (
        f"its query failed with a {found['error']}, whose text is withheld as it could quote a cell; try it in DuckDB"
    )
