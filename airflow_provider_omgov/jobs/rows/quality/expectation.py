"""What a contract's rule asks of a number. A test's own parameters can only say how many bad rows are too many."""

import operator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from airflow_provider_omgov.spec.quality import QualityTest

SIGNS = {
    **{"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt},
    **{"==": operator.eq, "!=": operator.ne},
}


@dataclass(frozen=True)
class Expectation:
    """It holds when all of its parts do."""

    limits: tuple[tuple[str, Decimal], ...]
    """Each with one of `SIGNS`."""
    gap: tuple[Decimal, Decimal] | None = None
    """The number is not strictly between these."""
    is_percent: bool = False

    def holds(self, number: float, rows: int) -> bool:
        """Whether it holds for a finite number. A percentage is always one of all `rows`."""
        value = Fraction(str(number))  # through text, the double 0.1 is the 0.1 that was written
        if self.is_percent:
            value = 100 * value / (rows or 1)
        is_in_gap = self.gap and Fraction(self.gap[0]) < value < Fraction(self.gap[1])
        return not is_in_gap and all(SIGNS[sign](value, Fraction(limit)) for sign, limit in self.limits)

    def __str__(self) -> str:
        unit = "%" * self.is_percent
        parts = [f"{sign} {limit:f}{unit}" for sign, limit in self.limits]
        parts += [f"not between {self.gap[0]:f}{unit} and {self.gap[1]:f}{unit}"] if self.gap else []
        return " and ".join(parts)


@dataclass(frozen=True, kw_only=True)
class RuleTest(QualityTest):
    """A test whose failed rows, or whose query's number, are judged by `expected` and not by its threshold."""

    expected: Expectation


def expectation_of(test: QualityTest) -> Expectation | None:
    return test.expected if isinstance(test, RuleTest) else None
