"""Decides what of a table is sensitive, and makes rows safe to store. The server keeps them as they are sent."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from airflow_provider_omgov.jobs.columns import paths_of, with_parents
from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.tables import NOT_READ, ColumnSpec
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset
from airflow_provider_omgov.readers import detection

MASK = "********"
MAX_CELL = 1000
RULES = "2-"
"""Starts every digest. Raise it when more is masked than before, and what was stored earlier is purged."""
NUMBERS = ("INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL")


@dataclass(frozen=True)
class Sensitivity:
    masked: frozenset[str]
    """Column paths. The empty path is the whole table."""
    cleared: frozenset[str]
    """Where a person has said that the values are not sensitive, or detection is off."""
    named: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What those columns hold that are masked only for their names."""
    linked: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For each column that is masked only for its lineage, the FQN of the sensitive one."""

    @classmethod
    def of(cls, asset: Asset, sensitive_tags: Sequence[str], detect: bool) -> "Sensitivity":
        """What the asset's own tags, and with `detect` its columns' names, make sensitive."""
        within = tuple(f"{tag}." for tag in (SENSITIVE, *sensitive_tags))  # a tag's children are that tag too
        labels = ((path, label) for path, part in asset.parts().items() for label in part.tags)
        masked = frozenset(path for path, label in labels if f"{label.tag}.".startswith(within))
        tagged = cls(masked, cleared_in(asset) if detect else frozenset({""}))
        named = {
            path: kind
            for path, column in asset.columns_by_path().items()
            if not column.children and column.data_type != "BOOLEAN"
            if (kind := detection.kind_of_name(*names.place(path))) and tagged.inspects(path) and not tagged.hides(path)
        }
        return replace(tagged, masked=masked.union(named), named=named)

    @property
    def digest(self) -> str:
        return RULES + digest(sorted(self.masked), sorted(self.cleared))

    def is_stricter_than(self, earlier: str | None) -> bool:
        """Whether what was stored under that digest, or by another tool under none, may show what is masked now."""
        return earlier != self.digest and (bool(self.masked) or has_older_rules(earlier))

    def with_links(self, linked: Mapping[str, str]) -> "Sensitivity":
        more = {path: origin for path, origin in linked.items() if not self.hides(path)}
        return replace(self, masked=self.masked.union(more), linked=more)

    def seeing(self, columns: Sequence[ColumnSpec], cells: Mapping[str, list[Any]]) -> "Sensitivity":
        """Also masks what these values, by top-level path, show to be sensitive."""
        detected: dict[str, str] = {}
        for path, column in paths_of(columns):
            mask_column(path, column, cells.get(path, []), self, detected)
        return replace(self, masked=self.masked.union(detected))

    def hides(self, path: str) -> bool:
        """Whether the column is masked whole."""
        return not self.masked.isdisjoint(with_parents(path))

    def touches(self, path: str) -> bool:
        """Whether the column is masked, or some field of it."""
        return self.hides(path) or path in self._holders

    def inspects(self, path: str) -> bool:
        """Whether the column's name and values are looked at."""
        return self.cleared.isdisjoint(with_parents(path))

    def allows(self, path: str, data_type: str | None, measures: Iterable[Any]) -> bool:
        """Whether these may be shown. Even in a harmless column, the greatest value could be a card number."""
        is_inspected = data_type in NUMBERS and self.inspects(path)
        return not self.hides(path) and not (is_inspected and any(map(_is_sensitive_number, measures)))

    def fields_masked_in(self, path: str) -> set[str]:
        """The paths of the column's own fields that are masked, whole or in part."""
        return self._holders.get(path, set())

    @cached_property
    def _holders(self) -> dict[str, set[str]]:
        holders: dict[str, set[str]] = {}
        for path in self.masked:
            for parent, child in pairwise(with_parents(path)):
                holders.setdefault(parent, set()).add(child)
        return holders


def has_older_rules(earlier: str | None) -> bool:
    """Whether a stored digest is from a release that masked less."""
    return earlier is not None and not earlier.startswith(RULES)


def cleared_in(asset: Asset) -> frozenset[str]:
    """The paths of the columns that a person has tagged as not sensitive."""
    labels = ((path, label) for path, column in asset.columns_by_path().items() for label in column.tags)
    return frozenset(path for path, label in labels if label.tag == NOT_SENSITIVE and label.is_a_persons)


def mask_rows(columns: Sequence[ColumnSpec], rows: list[list[Any]], sensitivity: Sensitivity) -> list[list[Any]]:
    masked = (
        mask_column(path, column, [row[index] for row in rows], sensitivity, {})
        for index, (path, column) in enumerate(paths_of(columns))
    )
    return [list(row) for row in zip(*masked, strict=True)]


def mask_column(
    path: str, column: ColumnSpec, cells: list[Any], sensitivity: Sensitivity, detected: dict[str, str]
) -> list[Any]:
    """Columns that turn out to be sensitive are added to `detected`, with what they hold."""
    return [_bounded(cell) for cell in _masked(path, column, cells, sensitivity, detected)]


def _masked(
    path: str, column: ColumnSpec, cells: list[Any], sensitivity: Sensitivity, detected: dict[str, str]
) -> list[Any]:
    children = paths_of(column.children, path)
    # A tagged field that cannot be found in the value, such as one inside a list, costs the whole value.
    if sensitivity.hides(path) or sensitivity.fields_masked_in(path).difference(dict(children)):
        return [MASK] * len(cells)
    if children and NOT_READ not in cells:
        fields = {
            child.name: _masked(at, child, [(cell or {}).get(child.name) for cell in cells], sensitivity, detected)
            for at, child in children
        }
        rows = (dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True))
        return [None if cell is None else row for cell, row in zip(cells, rows, strict=True)]
    inspect = sensitivity.inspects(path)
    if inspect and (kind := detection.kind_of_column([text for cell in cells for text in _texts(cell)])):
        detected[path] = kind
        return [MASK] * len(cells)
    return [_cleaned(cell, inspect) for cell in cells]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)[:MAX_CELL]


def _cleaned(value: Any, inspect: bool) -> Any:
    if isinstance(value, list):
        return [_cleaned(item, inspect) for item in value[:MAX_CELL]]
    if isinstance(value, dict):
        return {
            _cleaned(key, inspect): MASK if inspect and detection.kind_of_name(key) else _cleaned(item, inspect)
            for key, item in list(value.items())[:MAX_CELL]
        }
    if not isinstance(value, str):
        return MASK if inspect and _is_sensitive_number(value) else value
    # More is searched than is shown, so that no half of a value is left at the end.
    spans = list(detection.find(value[: 2 * MAX_CELL])) if inspect else []
    shown = detection.masked(value[:MAX_CELL], spans, MASK).replace("\0", "␀")  # Postgres cannot store NUL in JSON
    return _cut(shown, len(value)) if len(value) > MAX_CELL else shown


def _is_sensitive_number(value: Any) -> bool:
    return isinstance(value, int | float) and value % 1 == 0 and any(detection.find(str(int(value))))


def _bounded(cell: Any) -> Any:
    text = json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list) else ""
    return _cut(text[: 4 * MAX_CELL]) if len(text) > 4 * MAX_CELL else cell


def _cut(shown: str, length: int | None = None) -> str:
    return f"{shown}… [cut from {length:,} characters]" if length else f"{shown}… [cut]"
