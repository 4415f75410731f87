"""Where a sheet's table lies, and whether it has one. Which of its rows are data is for the CSV reader's logic."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, groupby, pairwise
from statistics import median_low

from airflow_provider_omgov.sources.files.csv.body import is_sentence
from airflow_provider_omgov.sources.files.csv.grid import NO_ROW
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.sources.files.csv.types import kind_of
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import Merge, SheetRow

_FAR = 20
"""A value past so many empty columns is not in the table."""
_HEADER_ROWS = 4


def filled(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def is_prose(rows: Sequence[SheetRow]) -> bool:
    """Whether a short sheet has only lines of text and labelled values, as a cover has."""
    texts = [[cell.strip() for cell in row.cells if cell.strip()] for row in rows]
    wide = [len(it) > 1 and not (len(it) == 2 and it[0].endswith((":", "\uff1a"))) for it in texts]
    if sum(wide) > 1 or any(is_wide and len(it) > 2 for is_wide, it in zip(wide, texts, strict=True)):
        return False
    if (wide[0] and len(rows) > 1 and rows[1].line == rows[0].line + 1) or wide == [True]:
        return False
    # A list of one column is a run of short cells with no gap, which makes up most of the sheet.
    runs = ([texts[i] for i in run] for _, run in groupby(range(len(rows)), lambda i: rows[i].line - i))
    longest = max(runs, key=len)
    short = sum(len(it) == 1 and not is_sentence(it[0]) for it in longest)
    return short < 2 or 2 * short <= len(rows)


def starts_as_prose(top: Sequence[SheetRow]) -> bool:
    """Whether a long sheet has only lines of text. A column of sentences would have a name above it."""
    return is_prose(top) and all(len(filled(row.cells)) == 1 for row in top) and is_sentence("".join(top[0].cells))


def may_be_cover(rows: Sequence[SheetRow]) -> bool:
    """Whether a short sheet is a title above lines and pairs, mostly of words, as a list of contents is."""
    title, *texts = ([cell for cell in row.cells if cell.strip()] for row in rows)
    values = sum(bool(kind_of(it[-1])) or "@" in it[-1] for it in texts)
    return len(title) == 1 and all(len(it) <= 2 for it in texts) and 2 * values <= len(rows)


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


def joined_header(records: Sequence[Record], merges: Sequence[Merge], left: int) -> tuple[Record, int] | None:
    """A header of several rows as one, and its last row: `Sales` above `Q1` is `Sales Q1`.

    Only merges prove it. In the first row of several cells, one goes across, and the other names span the rows.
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
