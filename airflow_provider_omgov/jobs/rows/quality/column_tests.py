"""OpenMetadata's tests of a column. Each says what to measure and how to judge it."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import duckdb

from airflow_provider_omgov.jobs.rows.measuring.literals import evaluated, is_among, literal
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS, Distinct, Measure, Quantile
from airflow_provider_omgov.jobs.rows.quality.check_input import (
    Check,
    CheckInput,
    all_unless,
    is_within,
    of_count,
    status,
    within,
)
from airflow_provider_omgov.jobs.rows.quality.parameters import Bounds, CannotMeasure, CannotRun, at_scale
from airflow_provider_omgov.spec.quality import Outcome

_NUMBERS = ("integer", "number")
_ORDERED = (*_NUMBERS, "moment", "time")
_READINGS = {
    "moment": "epoch_us(try_cast(x AS TIMESTAMPTZ))",
    "time": "epoch(try_cast(x AS TIME))",
    **dict.fromkeys(_NUMBERS, "try_cast(x AS DOUBLE)"),
}
_AGGREGATES = {
    "min": "min({})",
    "max": "max({})",
    "mean": "favg({}::DOUBLE)",
    "sum": "fsum({}::DOUBLE)",
    "stddev": "stddev_pop({}::DOUBLE)",
}
MEASURES = (*_AGGREGATES, "median", "minValueLength", "maxValueLength")
"""The values of a result that say more than a count does."""


def not_null(it: CheckInput) -> Check:
    return it.by_rows(f"NOT {it.field.present}", "are null", lambda failed, among: {"nullCount": failed})


def unique(it: CheckInput) -> Check:
    field, judge = it.field, it.judge_of_rows("share their value")
    once = Distinct(field.view, field.identity, only_once=True)
    return Check(
        {"among": field.count(field.present), "once": once, "total": ROWS},
        lambda among, once, total: judge(among - once, among, total, {"valueCount": among, "uniqueCount": once}),
        "among - once",
        lambda: it.table.rows_sharing(field, it.sensitivity),
    )


def values_between(it: CheckInput, low: str, high: str) -> Check:
    x = it.ordered(*_ORDERED)
    return _all_between(it, x, it.scale, it.parameters.bounds(low, high, it.field.kind), "min", "max")


def lengths_between(it: CheckInput, low: str, high: str) -> Check:
    bounds = it.parameters.bounds(low, high)
    if it.field.kind == "other" and it.column.data_type not in ("BOOLEAN", "UUID"):  # its text is only a rendering
        raise CannotRun(f"the column is {it.column.data_type}, which this test cannot measure")
    return _all_between(it, f"length({it.text})", 0, bounds, "minValueLength", "maxValueLength")


def _all_between(it: CheckInput, x: str, scale: int | None, bounds: Bounds, low: str, high: str) -> Check:
    """Test that each cell's `x` is within bounds. One that has no `x`, like a word among numbers, is outside."""
    return it.by_rows(
        f"{it.field.present} AND NOT coalesce({is_within(x, bounds, scale)}, false)",
        f"{'are not' if low == 'min' else 'have a length that is not'} {bounds.words}",
        lambda lowest, highest, **_: it.shown({low: lowest, high: highest}),
        lowest=it.field.aggregate(f"min({x})"),
        highest=it.field.aggregate(f"max({x})"),
    )


def measure_between(measure: str, it: CheckInput, low: str, high: str) -> Check:
    label = measure
    if it.field.kind == "text" and measure in ("mean", "median") and it.path not in it.table.notes:
        _refuse_numbers_as_text(it, measure)
        x, label = f"length({it.field.value})", f"{measure} length"
    else:
        x = it.ordered(*(_ORDERED if measure in ("min", "max") else _NUMBERS))
    bounds = it.bounds_of_measure(low, high, it.field.kind)
    if it.field.misfit:
        raise CannotRun(f"the column {it.table.notes[it.path]}, so its {measure} is unknown")
    is_whole = measure == "sum" and it.field.kind == "integer"

    def verdict(found: Any) -> Outcome:
        if found is None:
            raise CannotMeasure(f"the column has no values, so it has no {measure}")
        value = int(found) if is_whole else found
        outcome = within(bounds, measure, value, it.shown({measure: value}))
        return replace(outcome, message=outcome.message.replace(measure, label, 1))

    return Check({"found": _measure(measure, it, x)}, verdict, all_unless(is_within("found::DOUBLE", bounds)))


def _measure(name: str, it: CheckInput, x: str) -> Measure:
    field = it.field
    if name == "median":
        return Quantile(field.view, x, 0.5)
    if name == "sum" and it.scale is not None:
        return field.aggregate(f"sum({x}::HUGEINT)" if field.kind == "integer" else f"sum({x})")
    if name in ("min", "max") or field.kind != "number":
        return field.aggregate(_AGGREGATES[name].format(x))
    # An infinity decides alone. A compensated sum would turn it into NaN, and a deviation would be an error.
    infinite = f"sum(CASE WHEN {field.finite} IS NULL THEN {x}::DOUBLE END){' * 0' * (name == 'stddev')}"
    return field.aggregate(f"coalesce({infinite}, {_AGGREGATES[name].format(field.finite)})")


def _refuse_numbers_as_text(it: CheckInput, measure: str) -> None:
    """Abort if a text column holds mostly numbers: the test is about those, and would measure their lengths."""
    if it.field.is_text_cell:
        numbers = it.count(rf"regexp_full_match({it.field.value}, '\s*[-+]?[\d., ]*\d\s*')")
        if numbers and 2 * numbers >= it.count(it.field.present):
            raise CannotMeasure(
                f"the column is STRING but holds numbers, so its {measure} would be that of their lengths; "
                "give its type in the source's column_types"
            )


def in_set(it: CheckInput, name: str, match_all: str) -> Check:
    member = _membership(it, it.parameters.values(name))
    if it.parameters.flag(match_all):
        return it.by_rows(
            f"NOT {member}", "are outside the set", lambda failed, among: {"allowedValueCount": among - failed}
        )

    def verdict(found: int, among: int) -> Outcome:
        message = f"{found} of {among} rows are in the set; without {match_all}, one is enough"
        return Outcome(status(found > 0), message, {"allowedValueCount": found}, (found, among - found))

    return Check({"found": it.field.count(member), "among": ROWS}, verdict, all_unless("found > 0"))


def not_in_set(it: CheckInput, name: str) -> Check:
    if not (forbidden := it.parameters.values(name)):
        raise CannotRun(f"it could never fail, as {name} is empty")
    member, odd = _membership(it, forbidden), _unreadable(it, [value for value in forbidden if value])
    check = it.by_rows(member, "are in the forbidden set", lambda failed, among: {"countForbiddenValues": failed})

    def verdict(failed: int, **counts: int) -> Outcome:
        if odd and not (failed or it.expected):  # a contract lists N/A as missing whatever the column's type
            raise CannotRun(f"{name} has {odd} value(s) that are not {it.column.data_type}, which the column is")
        return check.verdict(failed=failed, **counts)

    return replace(check, verdict=verdict)


def _unreadable(it: CheckInput, values: list[str]) -> int:
    """How many of the values the column's type cannot hold, such as `1,000`. A CSV cell can hold any text."""
    if it.field.is_text_cell:
        return 0
    if reading := _READINGS.get(it.field.kind):
        return evaluated(reading, values).count(None)
    return sum(value.lower() not in ("true", "false") for value in values) if it.column.data_type == "BOOLEAN" else 0


def missing_count(it: CheckInput, count: str, also: str) -> Check:
    others = it.parameters.values(also) if also in it.parameters.given else []
    missing = it.field.count(_membership(it, [None, "", *others]))
    check = of_count(it.bounds_of_measure(count, count), "nullCount", missing)
    too_many_or_few = f"abs(found - {literal(float(it.parameters.number(count)))})"
    return replace(check, failed=f"CASE WHEN {check.failed} > 0 THEN {too_many_or_few} ELSE 0 END")


def _membership(it: CheckInput, values: list[str | None]) -> str:
    """SQL, never NULL, for whether a cell is among the values, as written or in its own type."""
    field, texts = it.field, [value for value in values if value is not None]
    conditions = [f"NOT {field.present}"] * (None in values)
    if field.is_text_cell or field.kind == "text":
        conditions.append(is_among(field.text, texts))
    if (scale := it.scale) is not None:  # a cast would round 1.5 to 2, and so find it
        conditions.append(is_among(field.value, (x for text in texts if (x := _exactly(text, scale)) is not None)))
    elif reading := _READINGS.get(field.kind):
        own = {"moment": field.microseconds, "time": f"epoch({field.value}::TIME)"}.get(field.kind, field.value)
        conditions.append(is_among(own, (x for x in evaluated(reading, texts) if x is not None)))
    elif it.column.data_type in ("BINARY", "FIXED") and not any(texts):
        conditions += [f"octet_length({field.value}) = 0"] * bool(texts)
    elif field.kind == "other" and (any(texts) or it.column.data_type not in ("ARRAY", "MAP", "STRUCT")):
        spelled = f"{field.value}::VARCHAR" if field.is_text_cell else it.text
        conditions.append(is_among(spelled, [*texts, *map(str.lower, texts)]))  # a person may write TRUE
    return f"coalesce({' OR '.join(conditions) or 'false'}, false)"


def _exactly(text: str, scale: int) -> Decimal | None:
    """The number that the text spells, if so many decimals can hold it."""
    with suppress(ArithmeticError):
        if (rounded := at_scale(Decimal(text), scale)) == Decimal(text):
            return rounded
    return None


def matches(it: CheckInput, name: str) -> Check:
    return it.by_rows(
        f"NOT {_matching(it, name)}",
        "do not match",
        lambda failed, among: {"likeCount": among - failed},
        among=it.field.aggregate(f"count({it.text})"),
    )


def does_not_match(it: CheckInput, name: str) -> Check:
    return it.by_rows(
        _matching(it, name), "match the forbidden pattern", lambda failed, among: {"notLikeCount": failed}
    )


def _matching(it: CheckInput, name: str) -> str:
    """SQL for whether a cell matches. RE2 takes linear time, whatever the pattern."""
    pattern = it.parameters.text(name)
    try:
        evaluated("regexp_matches('', x)", [pattern])
    except duckdb.Error:
        raise CannotRun(f"{name} is not a pattern that RE2 accepts; it has no look-around or back-references") from None
    return f"regexp_matches({it.text}, {literal(pattern)})"
