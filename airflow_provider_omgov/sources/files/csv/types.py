"""What kind of value a column holds. Cells stay text, so a value that does not fit can never stop a read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.sources import arrays
from airflow_provider_omgov.sources.files.csv.cell_ends import DIGITS, all_end_with, all_start_with

NO_VALUE = re.compile(r"\W*|n/?a|n\.a\.|#n/a|#(div/0|value|ref|num|null)!|#name\?|nan|null|none|\\n", re.IGNORECASE)

_FIRST_CELLS = 300
_DISTINCT_WORDS = 20
_WORD = re.compile("^[^0-9]*$|^#DIV/0!$")
_MINUS = "\u2212"
_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"([12]\d{3}|9999|0001)"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[ap]m)?"
_DATES = (
    rf"{_YEAR}(-|/|\. ?){_MONTH}(-|/|\. ?){_DAY}\.?",
    rf"({_DAY}[-/.]{_MONTH}|{_MONTH}[-/]{_DAY})[-/.]{_YEAR}",
    rf"({_DAY}/{_MONTH}|{_MONTH}/{_DAY})/\d\d",
    rf"{_DAY}[- ]{_MONTH_NAME}[- ]({_YEAR}|\d\d)",
    rf"{_MONTH_NAME} {_DAY},? {_YEAR}",
    rf"{_YEAR}[년年] ?{_MONTH}[월月] ?{_DAY}[일日]",
)


def _pattern(expression: str) -> re.Pattern[str]:
    """Compile a pattern that Arrow runs too, so it must not look ahead."""
    return re.compile(expression, re.ASCII | re.IGNORECASE)


def _numbers(decimal: str, thousands: str) -> dict[str, re.Pattern[str]]:
    # Codes are not numbers: no leading zero, no telephone's plus sign, no more digits than 64 bits hold.
    sign, gap = f"[-+{_MINUS}]?", f"[{thousands}'\u2019\xa0\u202f]"
    whole = rf"({sign}(0|[1-9]\d{{0,5}}|[1-9]\d{{0,2}}({gap}\d{{3}}){{1,5}})|[-{_MINUS}]?[1-9]\d{{6,17}})"
    fraction = rf"({whole}(\.\d+)?|{sign}\.\d+)" if decimal == "." else rf"{whole}(,\d+)?"
    return {
        "INT": _pattern(whole),
        "FLOAT": _pattern(rf"{fraction}(e[-+]?\d{{1,3}})?|{sign}inf(inity)?|(?-i:NaN|nan)"),
    }


_NUMBERS = {".": _numbers(".", ","), ",": _numbers(",", ". ")}
_OTHERS = {
    "BOOLEAN": _pattern("true|false"),
    "DATETIME": _pattern(rf"({'|'.join(_DATES)})([T ]{_TIME} ?(Z|UTC|[-+]\d\d(:?\d\d)?)?)?"),
    "TIME": _pattern(_TIME),
}


@dataclass(frozen=True)
class ColumnType:
    name: str
    decimal: str | None = None
    """A number's decimal mark. The other mark, apostrophes and spaces group thousands."""
    is_assumed: bool = False
    """Its numbers, like 1,234, could be read with either mark, and nothing else in the file says which."""


def kind_of(value: str) -> str | None:
    """Return a rough class of the value, for telling data from names and notes. None is ordinary text."""
    value = value.strip()
    if value.isdecimal() or any(patterns["FLOAT"].fullmatch(value) for patterns in _NUMBERS.values()):
        return "NUMBER"
    return next((name for name, pattern in _OTHERS.items() if pattern.fullmatch(value)), None)


def number_of(value: str, decimal: str) -> Decimal | None:
    """Parse a plain number with that decimal mark. Anything else gives None."""
    if not _NUMBERS[decimal]["FLOAT"].fullmatch(value := value.strip()) or re.search("[a-zA-Z]", value):
        return None
    return Decimal(re.sub(rf"[^-\d{decimal}]", "", value.replace(_MINUS, "-")).replace(",", "."))


def infer_types(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], given: Mapping[str, str], decimal: str | None, usual: str
) -> list[ColumnType]:
    """Return each column's type. `usual` is the decimal mark where nothing shows it."""
    values = [_without_gaps(_filled(column)) for column in columns]
    marks = [decimal] if decimal else list(_NUMBERS)
    readings = [{mark: name for mark in marks if (name := _first_fit(_NUMBERS[mark], cells))} for cells in values]
    shown = {mark for reading in readings if len(reading) == 1 for mark in reading}
    likely = decimal or (min(shown) if len(shown) == 1 else usual)

    types = []
    for name, cells, reading in zip(names, values, readings, strict=True):
        mark = likely if likely in reading or not reading else min(reading)
        found = given.get(name) or reading.get(mark) or _first_fit(_OTHERS, cells) or "STRING"
        is_assumed = len(set(reading.values())) > 1 and len(shown) != 1
        types.append(ColumnType(found, mark, is_assumed) if found in ("INT", "FLOAT") else ColumnType(found))
    return types


def _filled(column: pa.ChunkedArray) -> pa.Array:
    """Return the cells that hold something, trimmed and in one chunk: Arrow compiles a pattern anew for each."""
    cells = pc.utf8_trim_whitespace(column.combine_chunks())
    is_filled = pc.binary_length(cells).cast("bool")
    return cells if is_filled.true_count == len(cells) else cells.filter(is_filled)


def _without_gaps(cells: pa.Array) -> pa.Array:
    """Leave out what stands for a missing value: marks such as `n/a`, and words in 1 of 20 cells or fewer."""
    if all_start_with(cells, DIGITS) or all_end_with(cells, DIGITS):
        return cells
    first = {cell for cell in cells[:_FIRST_CELLS].to_pylist() if _WORD.search(cell)}
    if len(first) > _DISTINCT_WORDS or (not first and len(cells) <= _FIRST_CELLS):  # text, or nothing to leave out
        return cells
    words = cells.filter(pc.match_substring_regex(cells, _WORD.pattern))
    if not 0 < len(distinct := words.unique()) <= _DISTINCT_WORDS:
        return cells
    gaps = [word for word in distinct.to_pylist() if not _NUMBERS["."]["FLOAT"].fullmatch(word)]  # NaN is a FLOAT
    marks = [word for word in gaps if NO_VALUE.fullmatch(word)]
    without_marks, without_words = (
        cells.filter(pc.invert(pc.is_in(cells, arrays.of_texts(it)))) for it in (marks, gaps)
    )
    return without_words if 20 * len(without_words) >= 19 * len(without_marks) else without_marks


def _first_fit(patterns: Mapping[str, re.Pattern[str]], cells: pa.Array) -> str | None:
    """Return the name of the first pattern that all cells match. Python tries the first cells, Arrow the rest."""
    first, rest = cells[:_FIRST_CELLS].to_pylist(), cells[_FIRST_CELLS:]
    for name, pattern in patterns.items():
        if first and all(map(pattern.fullmatch, first)):
            whole = rf"\A(?:{pattern.pattern})\z"
            if not len(rest) or pc.all(pc.match_substring_regex(rest, whole, ignore_case=True)).as_py():
                return name
    return None
