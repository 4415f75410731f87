"""A plan's changes, sorted into sections and rows for people. Every front end shows these same rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.printable import printable, width
from airflow_provider_omgov.engine.report import Report

SIGNS = {"failed": "!", "deleted": "-", "updated": "~", "created": "+", "skipped": "="}
"""Each action's sign, in the order in which rows stand."""
_FIRST = ("teams", "domains", "data products", "classifications", "tags", "glossaries", "glossary terms")
_NESTED_KINDS = ("table", "databaseSchema")
_LAST_NAME = re.compile(r'(.*?)\.("[^"]*"|[^."]+)', re.DOTALL)
_ALIKE_FROM = 4
_BRIEF_NAMES = {"failed": 100, "deleted": 100, "updated": 8, "created": 8, "skipped": 8}
_BRIEF_CREATIONS = 10
_NAME_COLUMN = 56
_LINE_WIDTH = 100


@dataclass(frozen=True)
class DiffRow:
    """One change, or the same change to several entities of one place."""

    action: str
    label: str
    detail: str
    names: Sequence[str] = ()
    """If it stands for several: their names within the place, or the first of them."""
    count: int = 1

    def lines(self, column: int) -> Iterator[str]:
        """Its sign and label, with the detail aligned at `column`, and then its names."""
        yield f"{SIGNS[self.action]} {self.label}{' ' * (column - width(self.label))}  {self.detail}".rstrip()
        line = "   "
        for number, name in enumerate(self.names, start=1):
            if line.strip() and width(line) + width(name) > _LINE_WIDTH:
                yield printable(line)
                line = "   "
            line += f" {name}" + "," * (number < len(self.names))
        if self.names:
            yield printable(line) + f" and {self.count - len(self.names)} more" * (self.count > len(self.names))


@dataclass(frozen=True)
class Section:
    """Changes under one title. The title holds nothing from the catalog."""

    title: str
    changes: Sequence[Change]
    names_kinds: bool = False
    """Whether its changes are of several kinds, so that each row says which."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({len(self.changes):,})"

    def rows(self, brief: bool) -> list[DiffRow]:
        """Every change is in one row. Brief rows name only the first of many."""
        by_place: dict[tuple[int, str, str], list[tuple[str, Change]]] = defaultdict(list)
        for change in self.changes:
            nested = _LAST_NAME.fullmatch(change.entity) if change.kind in _NESTED_KINDS else None
            place, name = nested.groups() if nested else ("", change.entity)
            by_place[list(SIGNS).index(change.action), change.kind, place].append((name, change))
        return [row for key in sorted(by_place) for row in self._rows_of(key[2], by_place[key], brief)]

    def lines(self, brief: bool) -> list[tuple[DiffRow, list[str]]]:
        """Each row with its lines, aligned with those of the others."""
        rows = self.rows(brief)
        column = max((size for it in rows if it.detail and (size := width(it.label)) <= _NAME_COLUMN), default=0)
        return [(row, list(row.lines(column))) for row in rows]

    def _rows_of(self, place: str, named: list[tuple[str, Change]], brief: bool) -> Iterator[DiffRow]:
        """The rows of one kind, place and action."""
        kind, action = named[0][1].kind, named[0][1].action
        is_summed = brief and place and action == "created" and len({it.detail for _, it in named}) > _BRIEF_CREATIONS
        by_detail: dict[str, list[tuple[str, Change]]] = defaultdict(list)
        for name, change in sorted(named, key=lambda it: it[0]):
            by_detail["(their details differ)" if is_summed else change.detail].append((name, change))
        prefix = f"{_words(kind)} " * (self.names_kinds and kind != "table")
        for detail, alike in by_detail.items():
            row = DiffRow(action, f"{len(alike):,} {_plural(kind)}" + f" in {place}" * bool(place), printable(detail))
            if len(alike) < _ALIKE_FROM:
                yield from (replace(row, label=printable(prefix + it.entity)) for _, it in alike)
            else:
                names = [printable(name) for name, _ in alike[: _BRIEF_NAMES[action] if brief else None]]
                yield replace(row, label=printable(row.label), names=names, count=len(alike))


def by_kind(changes: Iterable[Change]) -> list[Section]:
    """A section for each kind of entity: the organization first, and then the assets that use it."""
    kinds: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        kinds[_plural(change.kind)].append(change)
    order = sorted(kinds, key=lambda it: (_FIRST.index(it) if it in _FIRST else len(_FIRST), it))
    return [Section(kind.capitalize(), kinds[kind]) for kind in order]


def entity_counts(changes: Iterable[Change]) -> dict[str, int]:
    """How many entities each action befalls. One with several lines counts once, as it does in a run's report."""
    counts = Report(changes).counts
    return {action: counts[action] for action in ("created", "updated", "deleted", "skipped", "failed")}


def tally(changes: Iterable[Change]) -> str:
    """As in `2 created, 1 failed`."""
    return ", ".join(f"{count:,} {action}" for action, count in entity_counts(changes).items() if count)


def _words(kind: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", kind).lower()


def _plural(kind: str) -> str:
    """A kind may be a phrase that leads up to the entity's name, such as `contract of`."""
    noun = _words(kind).removesuffix(" of")
    return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(?<=x)$", "e", noun)).removesuffix("s") + "s"
