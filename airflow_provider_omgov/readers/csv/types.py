"""What kind of value a column holds. Cells stay text, so a value that does not fit can never stop a read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

NO_VALUE = re.compile(r"\W*|n/?a|n\.a\.|#n/a|nan|null|none|\\n", re.IGNORECASE)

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
    return re.compile(expression, re.ASCII | re.IGNORECASE)


def _numbers(decimal: str, thousands: str) -> dict[str, re.Pattern[str]]:
    # Codes are not numbers: no leading zero, no telephone's plus sign, no more digits than 64 bits hold.
    sign = r"([-\u2212]|\+(?!\d{7}))?"
    whole = rf"(0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}([{thousands}'\u2019\xa0\u202f]\d{{3}}){{1,5}})"
    fraction = rf"({whole}([{decimal}]\d+)?|\.\d+)" if decimal == "." else rf"{whole}(,\d+)?"
    return {
        "INT": _pattern(sign + whole),
        "FLOAT": _pattern(rf"{sign}({fraction}(e[-+]?\d{{1,3}})?|inf(inity)?)|(?-i:NaN|nan)"),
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
    """For a number. The other mark, apostrophes and spaces group thousands."""
    is_assumed: bool = False
    """Its numbers, like 1,234, could be read with either mark, and nothing else in the file says which."""


def kind_of(value: str) -> str | None:
    """A rough class for telling data from names and notes. None is ordinary text."""
    value = value.strip()
    if value.isdecimal() or any(patterns["FLOAT"].fullmatch(value) for patterns in _NUMBERS.values()):
        return "NUMBER"
    return next((name for name, pattern in _OTHERS.items() if pattern.fullmatch(value)), None)


def number_of(value: str, decimal: str) -> Decimal | None:
    """None for all but plain numbers with that decimal mark."""
    if not _NUMBERS[decimal]["FLOAT"].fullmatch(value := value.strip()) or re.search("[a-zA-Z]", value):
        return None
    return Decimal(re.sub(rf"[^-\d{decimal}]", "", value.replace("\u2212", "-")).replace(",", "."))


def infer_types(
    names: Sequence[str], columns: Sequence[Collection[str]], given: Mapping[str, str], decimal: str | None, usual: str
) -> list[ColumnType]:
    """`columns` holds each one's distinct cells. `usual` is the decimal mark where nothing shows it."""
    values = [{cell.strip() for cell in column} - {""} for column in columns]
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


def _first_fit(patterns: Mapping[str, re.Pattern[str]], cells: Collection[str]) -> str | None:
    return next((name for name, pattern in patterns.items() if cells and all(map(pattern.fullmatch, cells))), None)
