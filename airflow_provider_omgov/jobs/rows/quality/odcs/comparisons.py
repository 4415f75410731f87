"""What a quality rule's operators ask of a number."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from airflow_provider_omgov.jobs.rows.filters.allowed_sql import THIS
from airflow_provider_omgov.jobs.rows.quality.odcs.document import Part
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import Test
from airflow_provider_omgov.jobs.rows.quality.parameters import THRESHOLD, THRESHOLD_UNIT

_SIGNS = {"mustBe": "==", "mustNotBe": "!=", "mustBeGreaterThan": ">", "mustBeGreaterOrEqualTo": ">="}
_SIGNS |= {"mustBeLessThan": "<", "mustBeLessOrEqualTo": "<="}
_JUST_UNDER = Decimal("1e-12")
"""A test's threshold is tolerated itself. So far below a percentage, it parts the same tables as "less than" does."""


@dataclass(frozen=True)
class Comparison:
    """It holds when all of its parts do."""

    limits: tuple[tuple[str, Decimal], ...]
    gap: tuple[Decimal, Decimal] | None = None
    """The number is not strictly between these."""
    is_percent: bool = False

    @classmethod
    def of(cls, rule: Part[Any]) -> "Comparison | None":
        given = ((sign, rule[key]) for key, sign in _SIGNS.items() if rule[key])
        limits = [(sign, _number(it)) for sign, it in given]
        if between := _ends(rule["mustBeBetween"]):  # the standard says that it leaves out both ends
            limits += [(">", between[0]), ("<", between[1])]
        gap = _ends(rule["mustNotBeBetween"])
        return cls(tuple(limits), gap) if limits or gap else None

    def tolerance(self) -> dict[str, str] | None:
        """The threshold of a test of rows, if all that it asks is that few enough fail."""
        if self.gap or len(self.limits) != 1:
            return None
        sign, most = self.limits[0]
        if sign == "<":
            most = most - _JUST_UNDER if self.is_percent else Decimal(math.ceil(most) - 1)
        elif sign != "<=" and (sign, most) != ("==", 0):
            return None
        return None if most < 0 or (self.is_percent and most > 100) else self._threshold(most) if most else {}

    def whole_bounds(self) -> dict[str, int] | None:
        """The least and the greatest whole number for which it holds, if it holds for all between them."""
        lows = [math.floor(it) + 1 if sign == ">" else math.ceil(it) for sign, it in self.limits if "<" not in sign]
        highs = [math.ceil(it) - 1 if sign == "<" else math.floor(it) for sign, it in self.limits if ">" not in sign]
        if self.gap or "!=" in dict(self.limits) or (lows and highs and max(lows) > min(highs)):
            return None
        return ({"minValue": max(lows)} if lows else {}) | ({"maxValue": min(highs)} if highs else {})

    def test_of(self, query: str, is_count: bool = True) -> Test:
        """The test of a query that gives one value."""
        if is_count and not self.gap and len(self.limits) == 1:
            sign, limit = self.limits[0]
            given = {"sqlExpression": query, "strategy": "COUNT", "operator": sign}
            return Test("tableCustomSQLQuery", given | self._threshold(limit))
        # Any other comparison is made in SQL, which gives a row if it does not hold, or if there is no single value.
        value = "min(CAST(answer AS DOUBLE))"
        if self.is_percent:
            value = f"100 * {value} / greatest((SELECT count(*) FROM {THIS}), 1)"
        holds = ["answers = 1", *(f"measured {sign.replace('==', '=')} {it:f}" for sign, it in self.limits)]
        holds += [f"(measured <= {self.gap[0]:f} OR measured >= {self.gap[1]:f})"] if self.gap else []
        measuring = f"SELECT count(*) AS answers, {value} AS measured FROM (\n{query}\n) AS asked(answer)"
        sql = f"SELECT measured, answers FROM ({measuring}) AS found WHERE NOT coalesce({' AND '.join(holds)}, false)"
        return Test("tableCustomSQLQuery", {"sqlExpression": sql})

    def _threshold(self, amount: Decimal) -> dict[str, str]:
        return {THRESHOLD: f"{amount:f}"} | ({THRESHOLD_UNIT: "PERCENTAGE"} if self.is_percent else {})


NONE_AT_ALL = Comparison((("==", Decimal(0)),))


def _number(part: Part[Any]) -> Decimal:
    """A query may give true or false, which are compared as 1 and 0."""
    return Decimal(part.flag) if part.word in ("true", "false") else part.number


def _ends(part: Part[Any]) -> tuple[Decimal, Decimal] | None:
    if not part:
        return None
    low, high = (it.number for it in part)
    if low >= high:
        raise part.refusal("nothing is between these numbers; put the lower one first, or use mustBe")
    return low, high
