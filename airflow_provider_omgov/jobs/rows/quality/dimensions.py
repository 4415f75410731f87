"""A test's results by dimension: one for each of a column's values whose failures matter most, and one for the rest.

A dimension takes at most two queries, which return a row for each result, however many values it has.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.jobs.column_paths import top_of
from airflow_provider_omgov.jobs.rows.masking.cells import mask_column
from airflow_provider_omgov.jobs.rows.measuring.literals import is_among
from airflow_provider_omgov.jobs.rows.measuring.measures import SqlTerm
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.sql_engine import EngineOutageError
from airflow_provider_omgov.spec.quality import TOP_DIMENSIONS, GroupOutcome, Outcome

NULL, OTHERS = "NULL", "Others"
_MAX_NAME, _MAX_LABEL = 256, 200  # the server has 512 characters for both
_NO_TEXT = ("STRUCT", "ARRAY", "MAP", "BINARY", "FIXED")
# OpenMetadata's weight of a group, in sixths: 1 below 10 rows, 2 below 100, and so on.
_SIXTHS = f"CASE {' '.join(f'WHEN row_count < {10**it} THEN {it}' for it in range(1, 6))} ELSE 6 END"
# Letters that MySQL takes for others, though Unicode does not decompose them. The range is that of katakana.
_ALIKE = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h"}) | {
    code: chr(code - 0x60) for code in range(0x30A1, 0x30F7)
}


class _Group(NamedTuple):
    value: Any
    impact: float
    outcome: Outcome


class _Withheld(Exception):
    """The results would show sensitive values. To leave them out is no failure."""


def with_dimensions(outcome: Outcome, it: CheckInput, check: Check, of: QualityCheck) -> Outcome:
    """A test's overall outcome with its results by dimension. The message says what became of each dimension."""
    groups, omitted, remarks = [], [], []
    for path in of.dimensions:
        name = names.dotted(path)
        try:
            found = _by(replace(it, path=path), it, check, int(of.test.top_dimensions or TOP_DIMENSIONS))
        except _Withheld as reason:
            remarks.append(f"no results by {name}, as {reason}")
        except EngineOutageError:
            raise
        except Exception as error:  # one dimension's trouble costs only that dimension
            omitted.append(f"no results by {name}: {explain(error)}")
        else:
            groups += found
            passed = sum(group.outcome.status == "Success" for group in found)
            remarks.append(f"by {name}, {passed} of {len(found)} groups pass")
    return replace(outcome, message="; ".join([outcome.message, *remarks, *omitted]), groups=groups, omitted=omitted)


def _by(dimension: CheckInput, tested: CheckInput, check: Check, top: int) -> list[GroupOutcome]:
    key, name = _key(dimension, tested), names.split(dimension.path)[0]
    groups = _ranked(tested, check, key, limit=top + 1)
    values = [it.value for it in groups[:top]]
    labelled = list(zip(_labels(dimension, values), groups, strict=False))
    if len(groups) > top:
        is_top = is_among(key.sql, (it for it in values if it is not None))
        is_top += f" OR {key.sql} IS NULL" if None in values else ""
        sides = _ranked(tested, check, SqlTerm(key.view, f"CASE WHEN {is_top} THEN 0 ELSE 1 END"), limit=2)
        labelled += [(OTHERS, it) for it in sides if it.value]
    return [GroupOutcome(name, label, it.outcome, it.impact) for label, it in labelled]


def _key(dimension: CheckInput, tested: CheckInput) -> SqlTerm:
    """The dimension's values as text, if the test may be split by them."""
    if not tested.path:
        raise CannotRun("only a test of a column has dimensions; take them out")
    field, column = dimension.field, dimension.column
    if dimension.path != top_of(dimension.path) or column.data_type in _NO_TEXT or len(dimension.path) > _MAX_NAME:
        raise CannotRun(f"it must be a top-level column of plain values, with a name of at most {_MAX_NAME} letters")
    # However large a group is, all of its rows may fail or pass, and that tells of each.
    # A nested field's test is stored on its top-level column, so a purge knows no more than that.
    if tested.sensitivity.touches(top_of(tested.path)):
        raise _Withheld("they would tell of the values of a sensitive column")
    if dimension.sensitivity.touches(dimension.path):
        raise _Withheld("its values are sensitive")
    return SqlTerm(field.view, f"(CASE WHEN {field.present} THEN {dimension.text} END)")


def _ranked(it: CheckInput, check: Check, key: SqlTerm, limit: int) -> list[_Group]:
    """The groups with the highest impact score, which is the square of the share that fails, weighted by size."""
    share = f"({check.failed})::DOUBLE / row_count"
    score = f"pow({share}, 2) * ({_SIXTHS}) / 6 * CASE WHEN row_count < 100 THEN row_count ELSE 100 END / 100"
    scored = f"SELECT *, {score} AS score FROM ({it.table.grouped(key, check.measures)}) AS measured"
    rows = it.table.all(
        f"SELECT k, score, {', '.join(check.measures)} FROM ({scored}) AS scored "
        f"ORDER BY score DESC, row_count DESC, k NULLS LAST LIMIT {limit}"
    )
    return [_Group(value, min(float(score), 1), _verdict(check, found)) for value, score, *found in rows]


def _verdict(check: Check, found: Sequence[Any]) -> Outcome:
    try:
        return check.verdict(**dict(zip(check.measures, found, strict=True)))
    except CannotRun as error:  # such as the mean of a group that has no values
        return Outcome("Aborted", explain(error))


def _labels(dimension: CheckInput, values: list[str | None]) -> list[str]:
    """The values as they may be shown. The server refuses two that look alike, so all but the first get a number."""
    detected: dict[str, str] = {}
    masked = mask_column(dimension.path, dimension.column, values, dimension.sensitivity, detected)
    if detected:
        raise _Withheld("its values are sensitive")
    labels: dict[str | None, str] = {None: NULL}
    taken = {_folded(NULL), _folded(OTHERS)}
    for value, text in sorted(pair for pair in zip(values, masked, strict=True) if pair[0] is not None):
        label = short = text if len(text) <= _MAX_LABEL else f"{text[:_MAX_LABEL]}…"
        numbers = count(2)
        while _folded(label) in taken:
            label = f"{short} ({next(numbers)})"
        labels[value] = label
        taken.add(_folded(label))
    return [labels[value] for value in values]


def _folded(label: str) -> str:
    """The label as MySQL compares it: without case, accents or unseen characters."""
    letters = unicodedata.normalize("NFKD", label).casefold().translate(_ALIKE)
    return "".join(it for it in letters if unicodedata.category(it) not in ("Mn", "Cc", "Cf")).rstrip()
