"""Where a sheet's table lies, and whether it has one. Which of its rows are data is for the CSV reader's logic."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile, pairwise
from statistics import median_low

from airflow_provider_omgov.sources.files.csv.grid import NO_ROW
from airflow_provider_omgov.sources.files.csv.header import column_kind
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.sources.files.csv.types import NO_VALUE, kind_of
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import Merge, SheetRow

_FAR = 20
"""A value past so many empty columns is not in the table."""
_HEADER_ROWS = 4
_YEAR = re.compile(r"(19|20)\d\d")


def filled(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def table_columns(top: Sequence[SheetRow], head: Iterable[SheetRow]) -> tuple[int, int, int]:
    """The table's first column, how many it has, and how many with the remarks beside it."""
    places = [filled(row.cells) for row in top]
    most = max(map(len, places))
    full = [it for it in places if 2 * len(it) > most]
    if most == 1:  # a title need not stand above its list
        full = [it for it in full if it == full[len(full) // 2]]
    usual = median_low(map(len, full))
    left = min(it[0] for it in dropwhile(lambda it: len(it) < usual, full))  # titles may start further left
    width = max(median_low(it[-1] for it in full), left) + 1
    while any(width in it for it in full):
        width += 1
    right = width
    for row in head:
        if len(row.cells) > right:
            for position in filled(row.cells):
                right = position + 1 if right <= position < right + _FAR else right
    return left, width - left, right - left


def column_kinds(records: Sequence[Record]) -> list[str | None]:
    """Whether each column holds numbers, dates and so on, or None if it holds words."""
    return [column_kind(list(it)) for it in zip(*(cells for _, cells in records), strict=False)]


def is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (kind_of(cell.strip()) or NO_VALUE.fullmatch(cell.strip()))


def starts_table(row: Record, following: Record, kinds: Sequence[str | None]) -> bool:
    """Whether a row below a gap names the columns of another table than the one whose columns have these kinds."""
    places = filled(row.cells)
    if following.line != row.line + 1 or not all(is_word(row.cells[it]) for it in places):
        return False
    over_values = [it for it in places if it < len(kinds) and (kinds[it] or kind_of(following.cells[it].strip()))]
    # One word among values may be a remark, such as `absent`, unless the row below does not fit either.
    misfits = any(column_kind([cell]) != kind for cell, kind in zip(following.cells, kinds, strict=False) if cell)
    is_pair = len(places) == 2 and places == filled(following.cells)
    return len(over_values) > 1 or (bool(over_values) and (misfits or is_pair))


def may_be_names(row: Record, kinds: Sequence[str | None]) -> bool:
    """Whether the row below the header has no first cell, and different words where the others have values."""
    words = [row.cells[it] for it in filled(row.cells)]
    over_values = sum(bool(cell.strip() and kind) for cell, kind in zip(row.cells, kinds, strict=False))
    return not row.cells[0] and over_values > 1 and all(map(is_word, words)) and len(set(words)) > 1


def second_table_column(header: Record, rows: Sequence[Record]) -> int | None:
    """Where a table starts beside the first: past an empty column, with the same names or with another length."""
    used = set(filled(header.cells)).union(*(filled(it.cells) for it in rows))
    for start in (it for it in sorted(used)[1:] if it - 1 not in used):
        sides = slice(start), slice(start, None)
        names = [{cell for cell in header.cells[it] if cell.strip()} for it in sides]
        have = [[bool(filled(cells[it])) for _, cells in rows] for it in sides]
        is_shorter = have[0] != have[1] and all(any(it) and it == sorted(it, reverse=True) for it in have)
        if min(map(len, names)) > 1 and (is_shorter or header.cells[min(used)] == header.cells[start]):
            return start
    return None


def implied_merges(records: Sequence[Record], left: int) -> list[Merge]:
    """The groups of a header whose cells are not merged: a name, with blanks or repeats, over several others."""
    index = next((i for i, it in enumerate(records[:-2]) if len(filled(it.cells)) > 1), None)
    if index is None or records[index + 1].line != records[index].line + 1:
        return []
    (line, upper), (_, lower), *rows = records[index:]
    kinds = column_kinds(rows)
    starts = [it for it in filled(upper) if not it or upper[it] != upper[it - 1]]
    end = max(filled(upper) + filled(lower)) + 1
    groups = [range(a, b) for a, b in pairwise([*starts, end]) if b > a + 1]

    grouped = [it for group in groups for it in group]
    interlocks = filled(lower) == grouped and 0 not in grouped and all(cells[0] for _, cells in rows)

    def is_name(it: int) -> bool:
        is_year = _YEAR.fullmatch(lower[it]) and not any(_YEAR.fullmatch(cells[it]) for _, cells in rows)
        return bool((kinds[it] or interlocks) and (is_word(lower[it]) or is_year))

    names = [it for it in filled(lower) if is_name(it)]
    if len(names) < 2 or not all(it in names or is_word(lower[it]) for it in filled(lower)):
        return []
    is_title = starts[0] == 0 and len(filled(lower)) == end and len(starts) == len(filled(upper))
    if is_title or not all(len({lower[it] for it in group} - {""}) == len(group) for group in groups):
        return []
    return [(line, left + it[0], line, left + it[-1]) for it in groups]


def joined_header(records: Sequence[Record], merges: Sequence[Merge], left: int) -> tuple[Record, int] | None:
    """A header of several rows as one, and its last row: `Sales` above `Q1` is `Sales Q1`.

    Merges prove it. In the first row of several cells, one goes across, and the other names span the rows.
    """
    top, below = next(((a, b) for a, b in pairwise(records) if len(filled(a.cells)) > 1), (NO_ROW, NO_ROW))
    own = [it for it in merges if it[0] == top.line]
    end = max([top.line + 1, *(it[2] for it in own)])
    grouped = {it - left for _, first, last_row, last in own if last_row < end for it in range(first, last + 1)}
    upper, lower = set(filled(top.cells)), set(filled(below.cells))
    others = (upper | lower) - grouped
    spans_rows = any(it[2] == end for it in own) or (others and grouped <= lower and not others & upper & lower)
    if not (len(grouped) > 1 and grouped & upper and spans_rows and below.line <= end < top.line + _HEADER_ROWS):
        return None
    rows = {line: list(cells) for line, cells in records if top.line <= line <= end}
    for line, first, _, last in merges:
        if line in rows and left <= first < left + len(cells := rows[line]):
            for position in range(first - left, min(last - left + 1, len(cells))):
                cells[position] = cells[first - left]
    names = [" ".join(filter(None, map(str.strip, column))) for column in zip(*rows.values(), strict=False)]
    return Record(top.line, names), end
