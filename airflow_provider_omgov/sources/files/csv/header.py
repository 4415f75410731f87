"""Which line is the header. Taking a row of data for it would publish that row, so a doubt is a refusal."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from airflow_provider_omgov.sources.detection import kind_of_column
from airflow_provider_omgov.sources.files.csv.dialects import Probe
from airflow_provider_omgov.sources.files.csv.limits import UnreadableError
from airflow_provider_omgov.sources.files.csv.records import Record, extent
from airflow_provider_omgov.sources.files.csv.types import NO_VALUE, kind_of, number_of
from airflow_provider_omgov.sources.files.csv.units import names_units

NO_HEADER = Record(0, [])
_LABEL = re.compile(r"\s*([#*※©†]|\(?\d+\) |[^\W\d][\w .]{0,30}(:(\s|$)|\uff1a))")
"""Matches how titles often start, as in `Period: 2024`."""
_SIGNS = set("#%‰$€£¥₩")
"""Signs that can name a column of numbers."""
_HEADER_ROWS = 5
"""A header this near the top makes the rows above it doubtful."""
_YEAR = re.compile(r"(1[89]|20)\d\d([-./]?(0[1-9]|1[0-2]))?")


@dataclass(frozen=True)
class _Evidence:
    """How a row's cells compare with the columns below them."""

    unlike: int
    """How many cells differ in kind from their column, such as a word above numbers."""
    alike: dict[int, str]
    """The cells that are like their column, such as a date above dates, by position."""
    gaps: int
    """How many cells are empty, or `NULL`, above numbers."""

    @property
    def is_data(self) -> bool:
        if not self.unlike:
            return bool(self.alike or self.gaps)
        numbers = [int(cell) for cell in self.alike.values() if cell.isdecimal() and len(cell) < 9]
        is_scale = len(numbers) == len(self.alike) > 2 and all(a < b for a, b in pairwise(numbers))  # ages, hours
        return len(self.alike) >= self.unlike and not is_scale

    @property
    def is_header(self) -> bool:
        return self.unlike > 0 and not self.is_data


def find_header(probe: Probe, header_line: int | None, unit_lines: int | None) -> Record:
    """Return the header's record, or `NO_HEADER` if the options say so or the file plainly starts with data."""
    records = probe.records
    if header_line:
        if records[0].line != header_line:
            raise UnreadableError("is blank; header_line must be the header's line, counted from 1", header_line)
        return records[0]
    if header_line == 0 or _is_plainly_data(probe):
        return NO_HEADER
    if _lacks_row_names(probe):
        return Record(records[0].line, ["", *records[0].cells])
    index = next((i for i in range(len(records)) if not _is_title(probe, i)), 0)
    evidence = _weigh(probe, index)
    if evidence.is_data:  # then the rows above it may be sparse data too, under a header with many blank names
        sparse = (i for i in range(index) if _filled(records[i]) > 1 and _could_be_header(probe, i))
        index = next((i for i in sparse if probe.fits(records[i]) and _weigh(probe, i).is_header), index)
        evidence = _weigh(probe, index)
    if index and not evidence.is_header and _could_be_header(probe, index - 1):
        # Either a header with blank names or the wrong number of them, or a title above a table of text.
        if not (evidence.is_data or _weigh(probe, index - 1).is_header):
            raise _two_headers_error(records[index - 1], records[index])
        if _filled(records[index - 1]) > 1:
            index, evidence = index - 1, _weigh(probe, index - 1)
    is_data = evidence.is_data or (not evidence.is_header and _recurrences(probe, index) > 1)
    if is_data or any(kind_of_column([cell]) for cell in records[index].cells):
        line = records[index].line
        raise UnreadableError(
            f"looks like data, not a header; set header_line={line} if it is one, "
            "or header_line=0 (with column_names) if the file has none",
            line,
        )
    if unit_lines is None and index + 2 < len(records) and _next_may_be_header(probe, index, evidence):
        raise _two_headers_error(
            records[index], records[index + 1], "unit_lines=1 if the second only adds to the first"
        )
    return records[index]


def _is_plainly_data(probe: Probe) -> bool:
    """Whether the first row is like the rows below it in some columns, unlike them in none, and cannot be names."""
    if len(probe.records) < 2 or not probe.fits(probe.records[0]) or _is_title(probe, 0):
        return False
    if probe.is_contested or probe.start_quoted == [True, False]:
        return False
    first, *others = (_weigh(probe, index) for index in range(min(len(probe.records), _HEADER_ROWS)))
    columns = _columns_below(probe, 0)
    if first.unlike or any(other.is_header for other in others) or _may_be_numbered(first.alike, columns):
        return False
    return any(_cannot_be_name(cell, columns[position]) for position, cell in first.alike.items())


def _recurrences(probe: Probe, index: int) -> int:
    """Count how often a row's words come again in their own columns, as values do and names do not.

    The next row is left out, as it may be a second line of the header, and so are repeats of the whole row.
    """
    row, *below = ([cell.strip('\ufeff" ') for cell in cells] for _, cells in probe.records[index:])
    pairs = (pair for cells in below[1:] if cells != row for pair in zip(row, cells, strict=False))
    return sum(name == cell and any(map(str.isalpha, name)) for name, cell in pairs)


def _cannot_be_name(cell: str, column: list[str]) -> bool:
    """Whether a cell that is like its column is surely a value. `team1` above `team3` may be a name too."""
    shape = _shape(cell)
    is_wordless = _kind(cell) or (shape and not any(map(str.isalpha, shape)))
    return bool(column and is_wordless) or 2 < column.count(cell) < len(column)


def _may_be_numbered(alike: dict[int, str], columns: list[list[str]]) -> bool:
    """Whether the numbers in the first row could be names, as in pandas' `0,1,2` or in `product,104,101,230`."""
    found = [number_of(cell, ".") if "." in cell else number_of(cell, ",") for cell in alike.values()]
    numbers = [number for number in found if number is not None]
    if len(numbers) != len(set(numbers)) or len(numbers) < len(found) or not numbers:
        return False
    is_cross_table = list(alike) == list(range(1, len(columns))) and all(map(str.isdecimal, alike.values()))
    if len(numbers) > 1:
        return is_cross_table or numbers == sorted(numbers)
    ((position, cell),) = alike.items()
    column = columns[position]
    if cell == "0":  # unless it starts a count
        return position > 0 or column[:1] != ["1"]
    return is_cross_table and len(cell) not in map(len, column)


def _lacks_row_names(probe: Probe) -> bool:
    """Whether R wrote the file: it quotes the header, and gives no name to a first column of row names."""
    header, *rows = (cells for _, cells in probe.records)
    is_one_short = len(header) > 1 and all(len(cells) == len(header) + 1 == probe.width for cells in rows)
    if not (probe.start_quoted[0] and is_one_short and len({cells[0] for cells in rows}) == len(rows) > 1):
        return False
    return not any(map(_kind, header)) and _weigh(probe, 1).is_data


def column_kind(cells: list[str]) -> str | None:
    """The class of most of the cells that hold a value."""
    kinds = Counter(_kind(cell) for cell in cells if not NO_VALUE.fullmatch(cell.strip()))
    kind, count = kinds.most_common(1)[0] if kinds else (None, 0)
    return kind if count >= 0.7 * kinds.total() else None


def _kind(cell: str) -> str | None:
    cell = cell.strip()
    if len(cell) > 100:
        return None
    if kind := kind_of(cell):
        return kind
    if "@" in cell and kind_of_column([cell]):
        return "EMAIL"
    # Telephone numbers, account numbers, UUIDs and other codes.
    digits = sum(map(str.isdigit, cell))
    return "CODE" if digits >= 5 and 3 * digits >= len(cell) else None


def _shape(cell: str) -> str | None:
    """What is left of a text without its numbers, such as `$0` or `0 kg`. None if it has none. All URLs are alike."""
    if "://" in cell:
        return "://"
    shape, numbers = re.subn(r"\d[\d.,]*", "0", cell)
    return shape if numbers else None


def _columns_below(probe: Probe, index: int) -> list[list[str]]:
    """The first values of each column below a row."""
    row = probe.records[index].cells
    below = [cells for _, cells in probe.records[index + 1 : index + 41] if len(cells) >= probe.width and cells != row]
    return [[value for cells in below if (value := cells[position].strip())] for position in range(probe.width)]


def _weigh(probe: Probe, index: int) -> _Evidence:
    unlike, alike, gaps = 0, {}, 0
    row = map(str.strip, probe.records[index].cells)
    for position, (cell, column) in enumerate(zip(row, _columns_below(probe, index), strict=False)):
        expected = column_kind(column)
        if NO_VALUE.fullmatch(cell):
            gaps += bool(position and expected and cell not in _SIGNS)  # the first column often has no name
        elif _YEAR.fullmatch(cell) and not (column and all(map(_YEAR.fullmatch, column))):
            continue  # tables have a column a year
        elif _is_like(cell, column, expected):
            alike[position] = cell
        elif expected and not (expected == "CODE" and cell[0].isdigit()):
            unlike += 1
    return _Evidence(unlike, alike, gaps)


def _is_like(cell: str, column: list[str], expected: str | None) -> bool:
    """Whether it has the kind or the shape of the column's values, or is one of them."""
    kind, shape = _kind(cell), _shape(cell)
    if kind == "EMAIL" or (kind and kind == expected) or (kind == "NUMBER" and not column):
        return True
    if shape and 2 * [*map(_shape, column)].count(shape) > len(column):
        return True
    return not expected and column.count(cell) > 1


def _filled(record: Record) -> int:
    return sum(1 for cell in record.cells if cell.strip())


def _is_title(probe: Probe, index: int) -> bool:
    record = probe.records[index]
    following = probe.records[index + 1 : index + 2]
    if probe.width == 1:  # only a gap or a comment sign can tell
        is_apart = len(probe.after_gap) == 1 and following and following[0].line in probe.after_gap and not index
        return bool(following) and (record.cells[0].startswith("# ") or bool(is_apart and " " in record.cells[0]))
    if not probe.fits(record):  # a longer one may be the header of rows that leave out their last cells
        is_apart = bool(following) and (following[0].line in probe.after_gap or _weigh(probe, index + 1).is_header)
        return len(record.cells) < probe.width or is_apart or bool(_LABEL.match(record.cells[0]))
    if _filled(record) == 1 and probe.width == 2:
        return extent(record.cells) == 1  # pandas leaves the name of its index blank
    numbers = [cell.strip() for cell in record.cells if cell.strip().isdecimal()]
    is_ruler = len(numbers) > max(2, probe.width / 2) and numbers == [str(n + 1) for n in range(len(numbers))]
    if following and (is_ruler or record.cells[0].startswith("# ")):
        below = _weigh(probe, index + 1)
        if below.is_header and not below.alike:
            return True
    return _filled(record) <= probe.width / 2


def _could_be_header(probe: Probe, index: int) -> bool:
    """Whether a line that looks like a title might name the columns after all."""
    record, following = probe.records[index : index + 2]
    first = record.cells[0].strip()
    if following.line in probe.after_gap or first.startswith("#"):
        return False
    if _filled(record) > 1:
        is_labelled_value = _filled(record) == 2 and (_LABEL.match(first) or kind_of(record.cells[1]))
        return not is_labelled_value
    # One column, whose cells hold the delimiter, looks just like a title above a table.
    is_prose = any(cell.startswith(" ") for cell in following.cells[1:])
    is_mostly_single = 2 * len(probe.fitting) < len(probe.records)
    return is_prose or is_mostly_single or (not index and first.isascii() and first.isidentifier())


def _next_may_be_header(probe: Probe, index: int, evidence: _Evidence) -> bool:
    """Whether the next row looks like a header too, as under a title or a row that groups columns."""
    following = probe.records[index + 1]
    if not probe.fits(following) or _filled(following) < probe.width or following.cells == probe.records[index].cells:
        return False
    if names_units(following.cells):
        return False
    is_apart = following.line in probe.after_gap and probe.records[index + 2].line not in probe.after_gap
    weight = _weigh(probe, index + 1)
    is_grouping = _filled(probe.records[index]) < probe.width
    is_better = weight.unlike > min(evidence.unlike, 1)  # one word among numbers is common in data
    return weight.is_header and not weight.alike and (is_apart or is_grouping or is_better)


def _two_headers_error(first: Record, second: Record, advice: str = "check delimiter") -> UnreadableError:
    return UnreadableError(f"or line {second.line} could be the header; set header_line, and {advice}", first.line)
