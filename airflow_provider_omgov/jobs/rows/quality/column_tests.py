"""OpenMetadata's tests of a column. Parameters are always bound, never written into the SQL."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import duckdb

from airflow_provider_omgov.jobs.rows.measuring.statistics import Statistics
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput, status, within
from airflow_provider_omgov.jobs.rows.quality.parameters import Bounds, CannotMeasure, CannotRun, at_scale
from airflow_provider_omgov.spec.quality import Outcome

_NUMBERS = ("integer", "number")
_ORDERED = (*_NUMBERS, "moment", "time")
_SQL_TYPES = {"moment": "TIMESTAMPTZ", "time": "TIME", "number": "DOUBLE"}
_AGGREGATES = {
    "min": "min({})",
    "max": "max({})",
    "mean": "favg({}::DOUBLE)",
    "sum": "fsum({}::DOUBLE)",
    "stddev": "stddev_pop({}::DOUBLE)",
}
MEASURES = (*_AGGREGATES, "median", "minValueLength", "maxValueLength")
"""The values of a result that say more than a count does."""


def not_null(it: CheckInput) -> Outcome:
    nulls = it.count(failing := f"NOT {it.field.present}")
    return it.by_rows(failing, "are null", {"nullCount": nulls}, nulls)


def unique(it: CheckInput) -> Outcome:
    field = it.field
    values, (_, once) = it.count(field.present), Statistics(it.copy, field).distinct_and_unique()
    # One row of each repeated value, and one more of it: a sample should show what clashes.
    groups = f"{field.view} WHERE {field.present} GROUP BY {field.identity}"
    clashes = f"SELECT [min(n), max(n)] FROM {groups} HAVING count(*) > 1"
    failing = f"n IN (SELECT unnest(pair) FROM ({clashes} ORDER BY min(n) LIMIT 50) found(pair))"
    return it.by_rows(failing, "share their value", {"valueCount": values, "uniqueCount": once}, values - once, values)


def values_between(it: CheckInput, low: str, high: str) -> Outcome:
    x = it.ordered(*_ORDERED)
    return _all_between(it, x, it.scale, it.parameters.bounds(low, high, it.field.kind), "min", "max")


def lengths_between(it: CheckInput, low: str, high: str) -> Outcome:
    bounds = it.parameters.bounds(low, high)
    if it.field.kind == "other" and it.column.data_type not in ("BOOLEAN", "UUID"):  # its text is only a rendering
        raise CannotRun(f"the column is {it.column.data_type}, which this test cannot measure")
    return _all_between(it, f"length({it.field.text})", 0, bounds, "minValueLength", "maxValueLength")


def _all_between(it: CheckInput, x: str, scale: int | None, bounds: Bounds, *measures: str) -> Outcome:
    """Test that each cell's `x` is within bounds. One that has no `x`, like a word among numbers, is outside."""
    failing = f"{it.field.present} AND NOT coalesce({x} >= $least AND {x} <= $greatest, false)"
    ends: dict[str, Any] = bounds.for_scale(scale)
    found = it.shown(dict(zip(measures, it.copy.one(f"SELECT min({x}), max({x}) FROM {it.field.view}"), strict=True)))
    what = "are not" if measures[0] == "min" else "have a length that is not"
    return it.by_rows(failing, f"{what} {bounds.words}", found, it.count(failing, **ends), **ends)


def measure_between(measure: str, it: CheckInput, low: str, high: str) -> Outcome:
    label = measure
    if it.field.kind == "text" and measure in ("mean", "median") and it.path not in it.copy.notes:
        _refuse_numbers_as_text(it, measure)
        x, label = f"length({it.field.value})", f"{measure} length"
    else:
        x = it.ordered(*(_ORDERED if measure in ("min", "max") else _NUMBERS))
    bounds = it.bounds_of_measure(low, high, it.field.kind)
    if it.field.misfit:
        raise CannotRun(f"the column {it.copy.notes[it.path]}, so its {measure} is unknown")
    if not (count := it.count(f"{x} IS NOT NULL")):
        raise CannotMeasure(f"the column has no values, so it has no {measure}")
    if measure == "median":
        (value,) = Statistics(it.copy, it.field).quantiles(x, count, [0.5])
    else:
        aggregate = _AGGREGATES[measure].format(x)
        if measure == "sum" and it.scale is not None:
            aggregate = f"sum({x})"
        elif it.count(f"isinf({x}::DOUBLE)"):  # a compensated sum turns one infinity into NaN
            aggregate = aggregate.removeprefix("f")
        (value,) = it.copy.one(f"SELECT {aggregate} FROM {it.field.view}")
    outcome = within(bounds, measure, value, it.shown({measure: value}))
    return replace(outcome, message=outcome.message.replace(measure, label, 1))


def _refuse_numbers_as_text(it: CheckInput, measure: str) -> None:
    """Abort if a text column holds mostly numbers: the test is about those, and would measure their lengths."""
    if it.field.is_text_cell:
        numbers = it.count(rf"regexp_full_match({it.field.value}, '\s*[-+]?[\d., ]*\d\s*')")
        if numbers and 2 * numbers >= it.count(it.field.present):
            raise CannotMeasure(
                f"the column is STRING but holds numbers, so its {measure} would be that of their lengths; "
                "give its type in the source's column_types"
            )


def in_set(it: CheckInput, name: str, match_all: str) -> Outcome:
    member, bound = _membership(it, it.parameters.values(name))
    found = it.count(member, **bound)
    values = {"allowedValueCount": found}
    if it.parameters.flag(match_all):
        return it.by_rows(f"NOT {member}", "are outside the set", values, it.copy.rows - found, **bound)
    message = f"{found} of {it.copy.rows} rows are in the set; without {match_all}, one is enough"
    return Outcome(status(found > 0), message, values, (found, it.copy.rows - found))


def not_in_set(it: CheckInput, name: str) -> Outcome:
    if not (forbidden := it.parameters.values(name)):
        raise CannotRun(f"it could never fail, as {name} is empty")
    member, bound = _membership(it, forbidden)
    if not (found := it.count(member, **bound)):
        _refuse_unreadable(it, name, [value for value in forbidden if value])
    return it.by_rows(member, "are in the forbidden set", {"countForbiddenValues": found}, found, **bound)


def _refuse_unreadable(it: CheckInput, name: str, values: list[str]) -> None:
    """Abort if the column's type cannot hold a forbidden value, such as `1,000`. A CSV cell can hold any text."""
    data_type = it.column.data_type
    kind = "DOUBLE" if it.field.is_numeric else _SQL_TYPES.get(it.field.kind)
    if it.field.is_text_cell or not (kind or data_type == "BOOLEAN"):
        return
    unreadable = f"try_cast(x AS {kind}) IS NULL" if kind else "lower(x) NOT IN ('true', 'false')"
    if odd := it.copy.all(f"SELECT 1 FROM unnest($values::VARCHAR[]) given(x) WHERE {unreadable}", values=values):
        raise CannotRun(f"{name} has {len(odd)} value(s) that are not {data_type}, which the column is")


def missing_count(it: CheckInput, count: str, also: str) -> Outcome:
    others = it.parameters.values(also) if also in it.parameters.given else []
    member, bound = _membership(it, [None, "", *others])
    return within(it.bounds_of_measure(count, count), "nullCount", it.count(member, **bound))


def _membership(it: CheckInput, values: list[str | None]) -> tuple[str, dict[str, Any]]:
    """SQL, never NULL, for whether a cell is among the values, as written or in its own type; and what to bind."""
    field, scale = it.field, it.scale
    typed = texts = [value for value in values if value is not None]
    same, kind = field.value, _SQL_TYPES.get(field.kind)
    if scale is not None:  # a cast would round 1.5 to 2, and so find it
        kind, typed = it.sql_type, [f"{exact:f}" for text in texts if (exact := _exactly(text, scale)) is not None]
    conditions = [f"{field.text} IN (SELECT unnest($texts::VARCHAR[]))"]
    if field.kind == "other":  # a CSV file may say TRUE
        conditions.append(f"{same}::VARCHAR IN (SELECT lower(unnest($texts::VARCHAR[])))")
    if kind:
        conditions.append(f"{same}::{kind} IN (SELECT try_cast(unnest($typed::VARCHAR[]) AS {kind}))")
    if None in values:
        conditions.append(f"NOT {field.present}")
    return f"coalesce({' OR '.join(conditions)}, false)", {"texts": texts, "typed": typed}


def _exactly(text: str, scale: int) -> Decimal | None:
    """The number that the text spells, if so many decimals can hold it."""
    with suppress(ArithmeticError):
        if (rounded := at_scale(Decimal(text), scale)) == Decimal(text):
            return rounded
    return None


def matches(it: CheckInput, name: str) -> Outcome:
    condition, pattern = _matching(it, name)
    values, found = it.count(f"{it.field.text} IS NOT NULL"), it.count(condition, pattern=pattern)
    return it.by_rows(f"NOT {condition}", "do not match", {"likeCount": found}, values - found, values, pattern=pattern)


def does_not_match(it: CheckInput, name: str) -> Outcome:
    condition, pattern = _matching(it, name)
    found = it.count(condition, pattern=pattern)
    return it.by_rows(condition, "match the forbidden pattern", {"notLikeCount": found}, found, pattern=pattern)


def _matching(it: CheckInput, name: str) -> tuple[str, str]:
    """SQL for whether a cell matches, and the pattern to bind. RE2 takes linear time, whatever the pattern."""
    pattern = it.parameters.text(name)
    try:
        it.copy.one("SELECT regexp_matches('', $pattern)", pattern=pattern)
    except duckdb.Error:
        raise CannotRun(f"{name} is not a pattern that RE2 accepts; it has no look-around or back-references") from None
    return f"regexp_matches({it.field.text}, $pattern)", pattern
