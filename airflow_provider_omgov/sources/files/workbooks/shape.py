"""Where a sheet's table lies, and whether it has one. Which of its rows are data is for the CSV reader's logic."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile, groupby, pairwise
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


def _is_name(cell: str, column: Sequence[str]) -> bool:
    """Whether a cell cannot be one of the column's values, as a word, a year or a date above amounts cannot."""
    if not (kind := column_kind(list(column))):
        return False
    if _YEAR.fullmatch(cell):
        return not any(map(_YEAR.fullmatch, column))
    return is_word(cell) or (kind == "NUMBER" and kind_of(cell) == "DATETIME")


def _are_names(cells: Sequence[str], rows: Sequence[Record]) -> bool:
    """Whether the rows below show that these cells are no data. Nothing does above columns of text."""
    places = filled(cells)
    names = {it for it in places if _is_name(cells[it], [row.cells[it] for row in rows])}
    return len(names) > 1 and all(it in names or is_word(cells[it]) for it in places)


def starts_table(row: Record, following: Record, first_rows: Sequence[Record], *, has_title: bool) -> bool:
    """Whether a row below a gap names the columns of another table than the one with these first rows."""
    places = filled(row.cells)
    years = [row.cells[it] for it in places if _YEAR.fullmatch(row.cells[it])]
    if len(set(years)) == len(years) > 1 and _are_names(row.cells, [*first_rows, following]):
        return True
    if not all(is_word(row.cells[it]) for it in places):
        return False
    kinds, is_block = column_kinds(first_rows), places == filled(following.cells)
    if not any(kinds):  # among text, only the layout tells
        always = _always_filled(first_rows)
        if (has_title and len(always) > 1) or (
            is_block and len(first_rows) > 2 and max(always, default=0) > places[-1]
        ):
            return True
    over_values = [it for it in places if it < len(kinds) and (kinds[it] or kind_of(following.cells[it].strip()))]
    # One word among values may be a remark, such as `absent`, unless the row below does not fit either.
    misfits = any(column_kind([cell]) != kind for cell, kind in zip(following.cells, kinds, strict=False) if cell)
    return len(over_values) > 1 or (bool(over_values) and (misfits or (is_block and len(places) == 2)))


def _always_filled(rows: Sequence[Record]) -> set[int]:
    return set.intersection(*(set(filled(it.cells)) for it in rows))


def table_among(titles: Sequence[SheetRow]) -> int | None:
    """The row where a small table starts, if a wider one below it has made titles of its rows."""
    for places, block in groupby((Record(it.line, it.cells) for it in titles), lambda it: filled(it.cells)):
        top, *rows = block
        is_long = len(rows) > (1 if len(places) > 2 else 4)  # a few pairs are a report's labelled values
        if len(places) > 1 and is_long and all(is_word(top.cells[it]) for it in places) and any(column_kinds(rows)):
            return top.line
    return None


def may_be_names(header: Record, row: Record, others: Sequence[Record]) -> bool:
    """Whether the row below the header may add to it, though nothing proves so."""
    names, places = set(filled(header.cells)), filled(row.cells)
    if not places or not (lacking := _always_filled(others) - set(places)):
        return False
    if not names & set(places):  # as pandas puts the name of its index
        return places[0] == 0
    if len(places) > 1 and lacking <= names and any(it not in names and it - 1 in places for it in places[1:]):
        return True  # it fills the header's gaps, and the header fills its own
    words = [row.cells[it] for it in places]
    over_values = sum(bool(cell.strip() and kind) for cell, kind in zip(row.cells, column_kinds(others), strict=False))
    return not row.cells[0] and over_values > 1 and all(map(is_word, words)) and len(set(words)) > 1


def second_table_column(header: Record, rows: Sequence[Record]) -> int | None:
    """Where a table starts beside the first: past an empty column, with the same names, or on other rows."""
    used = set(filled(header.cells)).union(*(filled(it.cells) for it in rows))
    for start in (it for it in sorted(used)[1:] if it - 1 not in used):
        sides = slice(start), slice(start, None)
        names = [{cell for cell in header.cells[it] if cell.strip()} for it in sides]
        have = [[bool(filled(cells[it])) for _, cells in rows] for it in sides]
        is_shorter = have[0] != have[1] and all(any(it) and it == sorted(it, reverse=True) for it in have)
        if min(map(len, names)) > 1 and (is_shorter or header.cells[min(used)] == header.cells[start]):
            return start
        beside = [Record(line, cells[start:]) for line, cells in rows if len(filled(cells[start:])) > 1]
        if not names[1] and len(beside) > 2 and all(is_word(beside[0].cells[it]) for it in filled(beside[0].cells)):
            return start if any(column_kinds(beside[1:])) else None
    return None


def implied_merges(records: Sequence[Record], left: int) -> list[Merge]:
    """The groups of a header whose cells are not merged: a name, with blanks or repeats, over several others."""
    upper, lower = _first_rows(records)
    if not upper.line:
        return []
    starts = [it for it in filled(upper.cells) if not it or upper.cells[it] != upper.cells[it - 1]]
    end = max(filled(upper.cells) + filled(lower.cells)) + 1
    groups = [range(a, b) for a, b in pairwise([*starts, end]) if b > a + 1]
    if not all(len({lower.cells[it] for it in group} - {""}) == len(group) for group in groups):
        return []
    return [(upper.line, left + it[0], upper.line, left + it[-1]) for it in groups]


def _first_rows(records: Sequence[Record]) -> tuple[Record, Record]:
    """The first row of several cells, and the next."""
    return next(((a, b) for a, b in pairwise(records) if len(filled(a.cells)) > 1), (NO_ROW, NO_ROW))


def joined_header(records: Sequence[Record], merges: Sequence[Merge], left: int) -> tuple[Record, int] | None:
    """A header of several rows as one, and its last row: `Sales` above `Q1` is `Sales Q1`.

    Its first row has a merge that goes across. To join a row of data would publish it, so there must be proof: a name
    that is merged down, or values below that the last row is unlike.
    """
    top, below = _first_rows(records)
    end = merged_end = max([top.line, *(it[2] for it in merges if it[0] == top.line)])
    if end == top.line:
        end += 1
        while any(line == end and first < last for line, first, _, last in merges):
            end += 1
    groups = [range(a - left, b - left + 1) for line, a, last, b in merges if line == top.line and last < end and a < b]
    rows = {line: list(cells) for line, cells in records if top.line <= line <= end}
    if not (any(it[0] in filled(top.cells) for it in groups) and below.line <= end < top.line + _HEADER_ROWS):
        return None
    if end != merged_end:
        data = [it for it in records if it.line > end]
        if not (end in rows and _are_names(rows[end], data) and _groups_names(top.cells, rows[end], groups, data)):
            return None
    for line, first, _, last in merges:
        if line in rows and left <= first < left + len(cells := rows[line]):
            for position in range(first - left, min(last - left + 1, len(cells))):
                cells[position] = cells[first - left]
    names = [" ".join(filter(None, map(str.strip, column))) for column in zip(*rows.values(), strict=False)]
    return Record(top.line, names), end


def _groups_names(upper: list[str], lower: list[str], groups: Sequence[range], data: Sequence[Record]) -> bool:
    """Whether the upper row is more than a title: the lower one needs it, as its names repeat or leave a column out."""
    above, below, grouped = set(filled(upper)), set(filled(lower)), {it for group in groups for it in group}
    if not grouped <= below:
        return False
    if len({lower[it] for it in grouped}) < len(grouped):
        return True
    others = (above | below) - grouped
    has_data = all(any(row.cells[it].strip() for row in data) for it in others)
    return bool(others) and has_data and not others & above & below
