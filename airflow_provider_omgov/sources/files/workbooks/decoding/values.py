"""A cell's value as text, in the forms that the CSV reader knows."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import takewhile

Formatter = Callable[[str], str]

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_TWO_SECTIONS = re.compile(r"\[<=(\d+)\]([^;]*);([^;]*)")
_SUM = re.compile(r"(?:SUM\(|SUBTOTAL\(\d+,)(?:\$?([A-Z]+)\$?\d+:\$?\1\$?(\d+)|(\w+\[[^@#\[]+\]))\)")


def number_text(number: float, decimal: str) -> str:
    """A whole number with all its digits, and any other with the 15 that spreadsheets show: 0.1 + 0.2 is 0.3."""
    if 1e15 <= abs(number) < 1e21:
        return str(int(Decimal(repr(number))))
    return f"{number + 0.0:.15g}".replace(".", decimal)


def moment_text(moment: date | time) -> str:
    text = str(moment)
    return text.rstrip("0") if "." in text else text


def duration_text(duration: timedelta) -> str:
    """As in `26:30:00`."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    return f"{'-' * (duration.days < 0)}{hours:02}{moment_text((datetime.min + rest).time())[2:]}"


def early_date_text(days: str, *, is_1904: bool) -> str:
    """A date that is stored as a negative number, as LibreOffice does."""
    start = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    try:
        return str(start + timedelta(seconds=round(float(days) * 86_400))).removesuffix(" 00:00:00")
    except OverflowError:
        return days


def shows_date(code: str) -> bool:
    return bool({"y", "d"} & set(_TOKEN.findall(code.lower())))


def adds_up_above(formula: str, line: int) -> bool:
    """Whether the formula is just the sum of a column that ends above this row, or of a named table's column."""
    found = _SUM.fullmatch(formula)
    return bool(found and (found[3] or int(found[2]) < line))


def code_formatter(code: str) -> Formatter | None:
    """What lays out a number's text, if the format is that of a code such as `00000` or `"EMP-"0000`."""
    two = _TWO_SECTIONS.fullmatch(code)  # as in the formats for telephone numbers
    most, short, long = (int(two[1]), _mask(two[2]), _mask(two[3])) if two else (-1, [], _mask(code))
    if not long:
        return None
    return lambda text: _filled_in(short if int(text) <= most else long, text) if text.isdecimal() else text


def _mask(code: str) -> list[str]:
    """The format's tokens, unless they lay out an amount."""
    tokens = [it for it in takewhile(";".__ne__, _TOKEN.findall(code)) if it[0] not in "[_*"]
    shown = "".join(it.strip('"\\') for it in tokens).strip()
    is_code = re.fullmatch(r"[-+() #\d]+", shown) and re.search(r"^\(?0.*[0#]|[0#]-[0#]", shown)
    return tokens if is_code or re.fullmatch(r"[A-Za-z]+-?000+", shown) else []


def _filled_in(mask: list[str], digits: str) -> str:
    first = next((index for index, it in enumerate(mask) if it in ("0", "#")), None)
    if first is None:
        return digits
    parts = []
    for index, token in reversed(list(enumerate(mask))):
        if token in ("0", "#"):
            taken, digits = (digits, "") if index == first else (digits[-1:], digits[:-1])
            parts.append(taken or token.strip("#"))
        else:
            parts.append(token.strip('"\\'))
    return "".join(reversed(parts)).strip()
