"""A test's parameters, which are text that anyone may have typed."""

import json
import re
from ast import literal_eval
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, InvalidOperation

from dateutil.parser import isoparse, isoparser

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.measuring.fields import Kind

THRESHOLD, THRESHOLD_UNIT = "threshold", "thresholdUnit"
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_SEVERAL = (list, tuple, set)
_LAST_SECOND = 253_402_300_799  # of the year 9999


class CannotRun(ConfigurationError):
    """Aborts one test."""


class CannotMeasure(CannotRun):
    """Aborts a test that could be run on other rows."""


@dataclass(frozen=True)
class Threshold:
    """How many failing rows a test tolerates, or how far from its bounds a measure may be."""

    amount: Decimal
    is_percentage: bool

    def of(self, whole: Decimal | int) -> Decimal:
        """The threshold as a plain number, where a percentage is one of `whole`."""
        return abs(Decimal(whole)) * self.amount / 100 if self.is_percentage else self.amount

    def __str__(self) -> str:
        return f"{self.amount}{'%' * self.is_percentage}"


@dataclass(frozen=True)
class Bounds:
    least: Decimal
    greatest: Decimal
    words: str

    def holds(self, value: float | Decimal) -> bool:
        """Whether the value is within bounds. A double is compared with the double that is nearest to each end."""
        if isinstance(value, float):
            return float(self.least) <= value <= float(self.greatest)
        return self.least <= value <= self.greatest

    def widened(self, by: Threshold) -> "Bounds":
        if not by.amount:
            return self
        below, above = (by.of(end) if end.is_finite() else 0 for end in (self.least, self.greatest))
        return Bounds(self.least - below, self.greatest + above, f"{self.words}, give or take {by}")

    def for_scale(self, scale: int | None) -> dict[str, Decimal | float]:
        """The ends as SQL values, to compare with numbers of so many decimals. None stands for doubles."""
        ends = {"least": (self.least, ROUND_CEILING), "greatest": (self.greatest, ROUND_FLOOR)}
        exact = {name: at_scale(end, scale, inwards) for name, (end, inwards) in ends.items()}
        return {name: float(ends[name][0]) if it is None else it for name, it in exact.items()}


@dataclass(frozen=True)
class Parameters:
    given: Mapping[str, str]

    def text(self, name: str) -> str:
        if name not in self.given:
            raise CannotRun(f"it has no {name}")
        return self.given[name]

    def choice(self, name: str, among: Collection[str], default: str | None = None) -> str:
        found = (self.given.get(name, default) or self.text(name)).strip().upper()
        if found not in among:
            raise CannotRun(f"{name} must be one of {', '.join(among)}")
        return found

    def flag(self, name: str) -> bool:
        return self.choice(name, ("TRUE", "FALSE"), "FALSE") == "TRUE"

    def number(self, name: str, kind: Kind = "number") -> Decimal:
        """A number, a date or a time, on the scale of `Field.number`."""
        text = self.text(name).strip()
        with suppress(ValueError, ArithmeticError):
            if kind == "moment":
                return _moment(text)
            if kind == "time" and ":" in text:
                clock = isoparser().parse_isotime(text)
                return clock.hour * 3600 + clock.minute * 60 + clock.second + Decimal(clock.microsecond) / 10**6
            if not (number := Decimal(text)).is_nan():
                return number
        expected = {"moment": "a date such as 2024-01-31, or a Unix time", "time": "a time such as 09:30"}
        raise CannotRun(f"{name} must be {expected.get(kind, 'a number such as 1234.5')}")

    def threshold(self, *, of_rows: bool = False, is_signed: bool = False) -> Threshold:
        """The test's threshold, which is 0 if it has none. Only a custom query's, which is a bound, has a sign."""
        if (text := self.given.get(THRESHOLD, "").strip()).endswith("%"):
            raise CannotRun(f"{THRESHOLD} takes no %; give the number, and PERCENTAGE as {THRESHOLD_UNIT}")
        amount = self.number(THRESHOLD) if text else Decimal(0)
        unit = self.choice(THRESHOLD_UNIT, ("ABSOLUTE", "PERCENTAGE")) if self.given.get(THRESHOLD_UNIT) else ""
        if not is_signed and (amount < 0 or amount.is_infinite()):
            raise CannotRun(f"{THRESHOLD} must be a finite number, 0 or more")
        if of_rows and unit == "PERCENTAGE" and amount > 100:
            raise CannotRun(f"{THRESHOLD} is a percentage of the rows, so it cannot be above 100")
        return Threshold(amount, unit == "PERCENTAGE")

    def bounds(self, low: str, high: str, kind: Kind = "number") -> Bounds:
        """The bounds that two parameters give. One name for both makes it an exact value."""
        if low == high:
            return Bounds(self.number(low), self.number(low), self.text(low))
        if low not in self.given and high not in self.given:
            raise CannotRun(f"it could never fail; give it {low} or {high}")
        least = self.number(low, kind) if low in self.given else Decimal("-inf")
        greatest = self.number(high, kind) if high in self.given else Decimal("inf")
        if least > greatest:
            raise CannotRun(f"{low} is above {high}")
        ends = (f"{word} {self.given[it]}" for word, it in (("at least", low), ("at most", high)) if it in self.given)
        return Bounds(least, greatest, " and ".join(ends))

    def values(self, name: str) -> list[str | None]:
        """A list, which the UI writes as JSON and the SDK as Python."""
        for parse in (lambda text: json.loads(text, parse_float=str), literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                found = parse(self.text(name).strip())
                if isinstance(found, _SEVERAL) and not any(isinstance(it, (*_SEVERAL, dict)) for it in found):
                    return [it if it is None else json.dumps(it) if isinstance(it, bool) else str(it) for it in found]
        raise CannotRun(f'{name} must be a list, such as ["a", "b"]')


def at_scale(number: Decimal, scale: int | None, rounding: str = ROUND_FLOOR) -> Decimal | None:
    """The number with so many decimals, or None if no SQL decimal can hold it."""
    if scale is None:
        return None
    try:
        return number.quantize(Decimal(1).scaleb(-scale), rounding, Context(prec=38))
    except InvalidOperation:
        return None


def _moment(text: str) -> Decimal:
    """Milliseconds since 1970."""
    if re.fullmatch(r"-?\d+", text):
        # 2024, 20240131 and 202401310930 would pass for Unix times, and microseconds for a far future.
        is_a_date = re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d((\d\d){2,3})?", text)
        size = abs(number := int(text))
        if is_a_date or 0 < size < 10**8 or size // 1000 > _LAST_SECOND:
            raise ValueError
        return Decimal(number if size > _LAST_SECOND else number * 1000)
    if day := re.match(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?", text):  # with the year last it would be ambiguous
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}{text[day.end() :]}"
    moment = isoparse(re.sub(r" (?=[-+Z])", "", text))
    since = moment.replace(tzinfo=moment.tzinfo or timezone.utc) - _EPOCH
    return Decimal(since // timedelta(microseconds=1)) / 1000
