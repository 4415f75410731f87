"""Column names as OpenMetadata's Datalake connector gives them, so that the tables it made can be adopted."""

import io
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from airflow_provider_omgov.sources.files.csv.records import csv_reader
from airflow_provider_omgov.sources.files.csv.text import Text


def column_names(header: Sequence[str]) -> list[str]:
    """Name columns as pandas does: a blank third name is `Unnamed: 2`, and a second `a` is `a.1`."""
    names = [name or f"Unnamed: {position}" for position, name in enumerate(header)]
    taken = set(names)
    seen: Counter[str] = Counter()
    for position in sorted(range(len(names)), key=lambda position: not header[position]):
        name = names[position]
        if seen[name]:
            while f"{name}.{seen[name]}" in taken:
                seen[name] += 1
            names[position] = f"{name}.{seen[name]}"
            taken.add(names[position])
        seen[name] += 1
    return names


def connector_names(
    text: Text, header: Sequence[str], delimiter: str, *, usual: str, is_first_line: bool
) -> list[str | None]:
    """For each column, the name under which the connector shows its values, however wrong.

    It takes the first line for the header, splits it by the extension's `usual` delimiter, and drops what is not UTF-8.
    """
    fields = _first_row(text.head, usual)
    if len(fields) == 1 and usual in fields[0]:  # it splits a quoted line once more
        fields = fields[0].split(usual)
    names = column_names([field.partition("\0")[0] for field in fields])  # pandas ends a name at UTF-16's first NUL
    if len(names) == 1:
        return [names[0]] * len(header)
    if delimiter == usual and (len(names) >= len(header) or not is_first_line):
        positions = list(range(len(header)))
    elif is_first_line:
        # Its fields end elsewhere than ours: at a comma inside a name, or past a Shift-JIS byte that is a backslash.
        steps = (_breaks(name + delimiter, text.encoding, usual) for name in header[:-1])
        positions = list(accumulate(steps, initial=0))
    else:
        positions = [0] * len(header)
    return [names[position] if position < len(names) else None for position in positions]


def _breaks(cell: str, encoding: str, delimiter: str) -> int:
    return len(_first_row(f"x{cell}x".replace("\n", "").replace("\r", "").encode(encoding), delimiter)) - 1


def _first_row(head: bytes, delimiter: str) -> list[str]:
    lines = io.TextIOWrapper(io.BytesIO(head), "utf-8-sig", errors="ignore", newline="")
    rows = csv_reader(lines, delimiter=delimiter, escapechar="\\")
    return next((row for row in rows if len(row) > 1 or "".join(row).strip(" \t")), [])
