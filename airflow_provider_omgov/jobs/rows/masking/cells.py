"""Makes rows safe to store. The server keeps them as they are sent."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.jobs.column_paths import paths_of
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity, is_sensitive_number
from airflow_provider_omgov.sources import detection
from airflow_provider_omgov.sources.tables import NOT_READ, ColumnSpec

MASK = "********"
MAX_CELL = 1000
INSPECTED_VALUES = 50
"""How many of a column's first values decide whether it is sensitive, outside samples."""
_NESTED = dict | list


@dataclass(frozen=True)
class MaskedCells:
    """Cells that are safe to store."""

    columns: dict[str, list[Any]]
    """By top-level path."""
    detected: dict[str, str]
    """By path, what each column holds that only its values show to be sensitive."""

    def rows(self, paths: Iterable[str] | None = None) -> list[list[Any]]:
        """The cells as rows. By default, columns keep the source's order."""
        return [list(row) for row in zip(*(self.columns[path] for path in paths or self.columns), strict=True)]


def mask_columns(
    columns: Sequence[ColumnSpec], cells: Mapping[str, list[Any]], sensitivity: Sensitivity
) -> MaskedCells:
    """Mask each top-level column's cells, which are given by its path."""
    detected: dict[str, str] = {}
    masked = {path: mask_column(path, it, cells.get(path, []), sensitivity, detected) for path, it in paths_of(columns)}
    return MaskedCells({path: list(map(_bounded, it)) for path, it in masked.items()}, detected)


def mask_rows(columns: Sequence[ColumnSpec], rows: Sequence[Sequence[Any]], sensitivity: Sensitivity) -> MaskedCells:
    """Mask rows that have a cell for each top-level column."""
    cells = {path: [row[index] for row in rows] for index, (path, _) in enumerate(paths_of(columns))}
    return mask_columns(columns, cells, sensitivity)


def mask_column(
    path: str, column: ColumnSpec, cells: list[Any], sensitivity: Sensitivity, detected: dict[str, str]
) -> list[Any]:
    """Mask one column's cells. If it or a field turns out to be sensitive, `detected` gets what it holds."""
    children = paths_of(column.children, path)
    # A tagged field that cannot be found in the value, such as one inside a list, costs the whole value.
    if sensitivity.hides(path) or sensitivity.masked_fields.get(path, set()).difference(dict(children)):
        return [MASK] * len(cells)
    if children and NOT_READ not in cells:
        fields = {
            child.name: mask_column(at, child, [(cell or {}).get(child.name) for cell in cells], sensitivity, detected)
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
    if isinstance(value, _NESTED):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)[:MAX_CELL]


def _cleaned(value: Any, inspect: bool) -> Any:
    if isinstance(value, list):
        return [_cleaned(item, inspect) for item in value[:MAX_CELL]]
    if isinstance(value, dict):
        return {
            _cleaned(key, inspect): MASK if inspect and _has_sensitive_name(key, value) else _cleaned(item, inspect)
            for key, item in list(value.items())[:MAX_CELL]
        }
    if not isinstance(value, str):
        return MASK if inspect and is_sensitive_number(value) else value
    # More is searched than is shown, so that no half of a value is left at the end.
    spans = list(detection.find(value[: 2 * MAX_CELL])) if inspect else []
    shown = detection.masked(value[:MAX_CELL], spans, MASK) if spans else value[:MAX_CELL]
    shown = shown.replace("\0", "␀")  # Postgres cannot store NUL in JSON
    return f"{shown}… [cut from {len(value):,} characters]" if len(value) > MAX_CELL else shown


def _has_sensitive_name(key: str, entries: dict[str, Any]) -> bool:
    """Whether an entry's name marks it as sensitive. In {"name": "DB_PASSWORD", "value": …}, that names the value."""
    given = (it for name, it in entries.items() if name.lower() in ("key", "name")) if key.lower() == "value" else ()
    return any(isinstance(name, str) and detection.kind_of_name(name) for name in (key, *given))


def _bounded(cell: Any) -> Any:
    text = json.dumps(cell, ensure_ascii=False) if isinstance(cell, _NESTED) else ""
    return f"{text[: 4 * MAX_CELL]}… [cut]" if len(text) > 4 * MAX_CELL else cell
