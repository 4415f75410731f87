"""Tells from what is known of a file that none of its rows can meet a condition. Whatever is unknown may match."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from airflow_provider_omgov.common.digest import digest

Place = tuple[str, ...]
"""The name of a top-level column, and those of the fields inside it."""
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_LAST_CHARACTER = chr(0x10FFFF)


@dataclass(frozen=True)
class Extent:
    """What a column of some rows may hold. Dates and timestamps are `micros`, and NaN counts as null."""

    low: Any = None
    high: Any = None
    """No value is outside these. None is no bound."""
    has_nulls: bool = True
    has_values: bool = True
    admits: Callable[[Any], bool] = lambda value: True
    """Whether this very value may be there, as a hash can tell."""


ONLY_NULLS = Extent(has_values=False)
Known = dict[Place, Extent]
Extents = Callable[[Place], Iterable[Extent]]
"""Gives what each of several witnesses, such as a partition and a file's statistics, says of a column."""


@dataclass(frozen=True)
class Within:
    """The column has a value between two ends. None is no end."""

    place: Place
    low: Any = None
    high: Any = None
    is_strict: bool = False
    """Whether the ends themselves are left out."""

    @property
    def places(self) -> set[Place]:
        return {self.place}

    def may_hold(self, extents: Extents) -> bool:
        return all(map(self._overlaps, extents(self.place)))

    def _overlaps(self, it: Extent) -> bool:
        is_apart = self._precedes(it.high, self.low) or self._precedes(self.high, it.low)
        return it.has_values and not is_apart and (self.low is None or self.low != self.high or it.admits(self.low))

    def _precedes(self, one: Any, other: Any) -> bool:
        return one is not None and other is not None and (one <= other if self.is_strict else one < other)


@dataclass(frozen=True)
class IsNull:
    place: Place

    @property
    def places(self) -> set[Place]:
        return {self.place}

    def may_hold(self, extents: Extents) -> bool:
        return all(it.has_nulls for it in extents(self.place))


@dataclass(frozen=True)
class Joined:
    """All or any of some conditions hold."""

    how: Callable[[Iterable[bool]], bool]
    parts: tuple["Condition", ...]

    @property
    def places(self) -> set[Place]:
        return {place for part in self.parts for place in part.places}

    def may_hold(self, extents: Extents) -> bool:
        return self.how(part.may_hold(extents) for part in self.parts)


@dataclass(frozen=True)
class AsDate:
    """A condition on a text column holds for the date that it spells, as in a partition `dt=2024-01-31`."""

    inner: "Condition"

    @property
    def places(self) -> set[Place]:
        return self.inner.places

    def may_hold(self, extents: Extents) -> bool:
        return self.inner.may_hold(lambda place: map(_as_date, extents(place)))


def _as_date(it: Extent) -> Extent:
    """Only a lone value tells: any text may lie between two dates."""
    if isinstance(it.low, str) and it.low == it.high and re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", it.low):
        with suppress(ValueError):  # no such day
            return Extent(day := micros(date.fromisoformat(it.low)), day, it.has_nulls)
    return Extent(has_values=it.has_values)


Condition = Within | IsNull | Joined | AsDate
ALWAYS, NEVER = Joined(all, ()), Joined(any, ())


@dataclass(frozen=True)
class Needs:
    """What a scan must give. It may give more."""

    columns: frozenset[str] | None = None
    """The names of top-level columns, or None for all. The others keep their place, but may hold anything."""
    rows: Condition = ALWAYS


EVERYTHING = Needs()


def may_match_in(condition: Condition, known: Known) -> bool:
    return condition.may_hold(lambda place: [known.get(place, Extent())])


def micros(moment: date) -> int:
    """Microseconds since 1970. A date is its midnight, and a time with no offset is in UTC."""
    whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return ((whole if whole.tzinfo else whole.replace(tzinfo=timezone.utc)) - _EPOCH) // timedelta(microseconds=1)


def after_all_starting(prefix: str) -> str | None:
    """A text that is greater than any with this start, if there is one."""
    stem = prefix.rstrip(_LAST_CHARACTER)
    return stem[:-1] + chr(ord(stem[-1]) + 1) if stem else None


def bookmark_of(files: Sequence[Any], settings: Any) -> str:
    """Stands for these files, oldest first, as read with these settings. Each is JSON that changes with its rows."""
    return f"{len(files)}:{digest(files, settings, length=20)}"


def count_marked(bookmark: str, files: Sequence[Any], settings: Any) -> int | None:
    """How many of the oldest files a bookmark stands for. None if any of those has changed or gone since."""
    count = bookmark.partition(":")[0]
    return int(count) if count.isdecimal() and bookmark_of(files[: int(count)], settings) == bookmark else None


def in_any_case(names: Collection[str] | None) -> Callable[[str], bool]:
    """Whether a file's column may be one of these. None stands for all."""
    lowered = {name.lower() for name in names or ()}
    return lambda name: names is None or name.lower() in lowered
