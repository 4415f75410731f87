"""Decides what of a table is sensitive, and makes rows safe to store. The server keeps them as they are sent."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from airflow_provider_omgov.jobs.columns import paths_of
from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.tables import ColumnSpec
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset
from airflow_provider_omgov.readers import detection

MASK = "********"
MAX_CELL = 1000
_LONGEST_PERSONAL_VALUE = 320


@dataclass(frozen=True)
class Sensitivity:
    masked: frozenset[str]
    """Column paths. The empty path is the whole table."""
    cleared: frozenset[str]
    """Where a person has said that the values are not sensitive, or detection is off."""

    @classmethod
    def of(cls, table: Asset, sensitive_tags: Sequence[str], detect: bool) -> "Sensitivity":
        within = tuple(f"{tag}." for tag in (SENSITIVE, *sensitive_tags))  # a tag's children are that tag too
        labels = [(path, label) for path, part in table.parts().items() for label in part.tags]
        masked = {path for path, label in labels if f"{label.tag}.".startswith(within)}
        cleared = {path for path, label in labels if path and label.tag == NOT_SENSITIVE and label.is_a_persons}
        return cls(frozenset(masked), frozenset(cleared if detect else {""}))

    @property
    def digest(self) -> str:
        return digest(sorted(self.masked), sorted(self.cleared))

    def seeing(self, columns: Sequence[ColumnSpec], cells: Mapping[str, list[Any]]) -> "Sensitivity":
        """Also masks what these values, by top-level path, show to be personal."""
        detected: dict[str, str] = {}
        for path, column in paths_of(columns):
            mask_column(path, column, cells.get(path, []), self, detected)
        return replace(self, masked=self.masked.union(detected))

    def hides(self, path: str) -> bool:
        return any(_is_within(path, masked) for masked in self.masked)

    def allows(self, path: str, column: ColumnSpec, measures: Sequence[Any]) -> bool:
        """Whether these may be shown. Even in a harmless column, the greatest value could be a card number."""
        numbers = measures if column.data_type in ("INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL") else ()
        whole = [int(it) for it in numbers if isinstance(it, int | float) and it % 1 == 0]
        return not self.hides(path) and MASK not in mask_column(path, column, whole, self, {})

    def inspects(self, path: str) -> bool:
        return not any(_is_within(path, cleared) for cleared in self.cleared)


def mask_rows(columns: Sequence[ColumnSpec], rows: list[list[Any]], sensitivity: Sensitivity) -> list[list[Any]]:
    masked = (
        mask_column(path, column, [row[index] for row in rows], sensitivity, {})
        for index, (path, column) in enumerate(paths_of(columns))
    )
    return [list(row) for row in zip(*masked, strict=True)]


def mask_column(
    path: str, column: ColumnSpec, cells: list[Any], sensitivity: Sensitivity, detected: dict[str, str]
) -> list[Any]:
    """Columns that turn out to be personal are added to `detected`, with what they hold."""
    return [_bounded(cell) for cell in _masked(path, column, cells, sensitivity, detected)]


def _masked(
    path: str, column: ColumnSpec, cells: list[Any], sensitivity: Sensitivity, detected: dict[str, str]
) -> list[Any]:
    children = paths_of(column.children, path)
    inside = (masked for masked in sensitivity.masked if _is_within(masked, path))
    # A tagged field that cannot be found in the value, such as one inside a list, costs the whole value.
    if sensitivity.hides(path) or any(all(not _is_within(it, child) for child, _ in children) for it in inside):
        return [MASK] * len(cells)
    if children:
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


def _is_within(path: str, parent: str) -> bool:
    return not parent or f"{path}.".startswith(f"{parent}.")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)[:_LONGEST_PERSONAL_VALUE]


def _cleaned(value: Any, inspect: bool) -> Any:
    if isinstance(value, list):
        return [_cleaned(item, inspect) for item in value[:MAX_CELL]]
    if isinstance(value, dict):
        return {_cleaned(key, inspect): _cleaned(item, inspect) for key, item in list(value.items())[:MAX_CELL]}
    if not isinstance(value, str):
        return MASK if inspect and isinstance(value, int) and detection.scrub(str(value), MASK) == MASK else value
    # Scrubbed before it is cut, so that no half of an address is left at the end.
    text = value[: MAX_CELL + _LONGEST_PERSONAL_VALUE]
    scrubbed = detection.scrub(text, MASK) if inspect else text
    if len(text) < len(value):
        scrubbed = scrubbed[:-_LONGEST_PERSONAL_VALUE]
    shown = scrubbed[:MAX_CELL].replace("\0", "␀")  # Postgres cannot store NUL in JSON
    return shown if len(text) == len(value) and len(scrubbed) <= MAX_CELL else _cut(shown, len(value))


def _bounded(cell: Any) -> Any:
    text = json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list) else ""
    return _cut(text[: 4 * MAX_CELL]) if len(text) > 4 * MAX_CELL else cell


def _cut(shown: str, length: int | None = None) -> str:
    return f"{shown}… [cut from {length:,} characters]" if length else f"{shown}… [cut]"
