"""A quality rule's operators, and the nearest that a stored test's parameters come to them."""

import math
from decimal import Decimal
from typing import Any

from airflow_provider_omgov.jobs.rows.quality.expectation import Expectation
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import Test
from airflow_provider_omgov.jobs.rows.quality.parameters import THRESHOLD, THRESHOLD_UNIT

_SIGNS = {"mustBe": "==", "mustNotBe": "!=", "mustBeGreaterThan": ">", "mustBeGreaterOrEqualTo": ">="}
_SIGNS |= {"mustBeLessThan": "<", "mustBeLessOrEqualTo": "<="}

NONE_AT_ALL = Expectation((("==", Decimal(0)),))


def expectation_in(rule: FilePart[Any]) -> Expectation | None:
    limits = [(sign, _number(rule[key])) for key, sign in _SIGNS.items() if rule[key]]
    if between := _ends(rule["mustBeBetween"]):  # the standard says that it leaves out both ends
        limits += [(">", between[0]), ("<", between[1])]
    gap = _ends(rule["mustNotBeBetween"])
    return Expectation(tuple(limits), gap) if limits or gap else None


def rows_test(test: Test, expected: Expectation) -> Test:
    """The test of a metric that counts the rows which fail `test`. Its threshold is the most that may."""
    highs = [limit for sign, limit in expected.limits if sign in ("<", "<=", "==")]
    most = min([*highs, Decimal(100)]) if expected.is_percent and highs else _whole_bounds(expected).get("maxValue", 0)
    return Test(test.kind, {**test.parameters, **(_threshold(Decimal(most), expected) if most > 0 else {})}, expected)


def query_test(query: str, expected: Expectation) -> Test:
    """The test of a query that gives one value. OpenMetadata has room for only one of its limits."""
    given = {"sqlExpression": query, "strategy": "COUNT"}
    for sign, limit in expected.limits[-1:]:
        given |= {"operator": sign, **_threshold(limit, expected)}
    return Test("tableCustomSQLQuery", given, expected)


def row_count_test(expected: Expectation) -> Test | None:
    """OpenMetadata's own, if the counts for which it holds are one range."""
    bounds = _whole_bounds(expected)
    is_empty = bounds.get("minValue", -math.inf) > bounds.get("maxValue", math.inf)
    return (
        None if expected.gap or "!=" in dict(expected.limits) or is_empty else Test("tableRowCountToBeBetween", bounds)
    )


def _whole_bounds(expected: Expectation) -> dict[str, int]:
    """The least and the greatest whole number within its limits."""
    limits = [(sign, it) for sign, it in expected.limits if sign != "!="]
    lows = [math.floor(it) + 1 if sign == ">" else math.ceil(it) for sign, it in limits if "<" not in sign]
    highs = [math.ceil(it) - 1 if sign == "<" else math.floor(it) for sign, it in limits if ">" not in sign]
    return ({"minValue": max(lows)} if lows else {}) | ({"maxValue": min(highs)} if highs else {})


def _threshold(amount: Decimal, expected: Expectation) -> dict[str, str]:
    return {THRESHOLD: f"{amount:f}"} | ({THRESHOLD_UNIT: "PERCENTAGE"} if expected.is_percent else {})


def _number(part: FilePart[Any]) -> Decimal:
    """A query may give true or false, which are compared as 1 and 0."""
    return Decimal(part.flag) if part.word in ("true", "false") else part.number


def _ends(part: FilePart[Any]) -> tuple[Decimal, Decimal] | None:
    if not part:
        return None
    low, high = (it.number for it in part)
    if low >= high:
        raise part.refusal("nothing is between these numbers; put the lower one first, or use mustBe")
    return low, high
