"""SQL that reads a CSV cell as its column's type, and gives NULL for one that does not fit.

The type was guessed from the file's head, so a column may have several parsers. The whole column decides.
"""

from contextlib import suppress
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.sources import arrays

ARROW_TYPES = {
    **{"INT": pa.int64(), "FLOAT": pa.float64(), "BOOLEAN": pa.bool_()},
    **{"TIME": pa.time64("us"), "DATETIME": pa.timestamp("us")},
}
_PLAIN_INTEGER = r"-?(0|[1-9]\d*)"
_PLAIN_FLOAT = {".": rf"{_PLAIN_INTEGER}(\.\d+)?", ",": _PLAIN_INTEGER}
_PLAIN_DATE, _PLAIN_CLOCK = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d:\d\d(\.\d+)?"
_PLAIN_MOMENT = f"{_PLAIN_DATE}({_PLAIN_CLOCK})?"
_YEAR_FIRST = ("%Y-%m-%d",)
_NAMED_MONTH = ("%d-%b-%Y", "%b-%d-%Y")
_NO_CENTURY = ("%d-%m-%y", "%m-%d-%y", "%d-%b-%y")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")


def parsers(cell: str, data_type: str, decimal: str) -> list[tuple[str, str]]:
    """Each parser's type and expression, the likeliest first.

    A date has four: in no doubt, day first, month first, and with a year of two digits, whose value is only a guess.
    """
    usual = rf"({_whole(decimal)}([{decimal}]\d+)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?|nan"
    as_float = "FLOAT", _number(cell, decimal, _PLAIN_FLOAT[decimal], usual, "DOUBLE")
    match data_type:
        case "INT":
            return [("INT", _number(cell, decimal, _PLAIN_INTEGER, _whole(decimal), "BIGINT")), as_float]
        case "FLOAT":
            return [as_float]
        case "BOOLEAN":
            return [("BOOLEAN", f"CASE lower({trimmed(cell)}) WHEN 'true' THEN true WHEN 'false' THEN false END")]
        case "TIME":
            return [("TIME", f"try_strptime({_clock(trimmed(cell))}, {list(_CLOCKS)})::TIME")]
        case "DATETIME":
            orders = ((), ("%d-%m-%Y",), ("%m-%d-%Y",))
            moments = [*(_moment(cell, (*order, *_NAMED_MONTH)) for order in orders), _moment(cell, _NO_CENTURY, False)]
            return [("DATETIME", moment) for moment in moments]
    return []


def read_plain(cells: pa.Array, data_type: str, decimal: str) -> pa.Array | None:
    """The first parser, many times quicker, if the cells are all in one form that Arrow reads just as it does."""
    zoned = rf"{_PLAIN_DATE}{_PLAIN_CLOCK}(Z|[-+]\d\d:\d\d)"
    forms = {
        "INT": [(_PLAIN_INTEGER, pa.int64())],
        "FLOAT": [(_PLAIN_FLOAT[decimal], pa.float64())],
        "DATETIME": [(_PLAIN_MOMENT, pa.timestamp("us")), (zoned, pa.timestamp("us", "UTC"))],
    }
    filled = cells.drop_null()
    together = pa.ListArray.from_arrays(arrays.of_numbers(np.array([0, len(filled)], np.int32)), filled)
    lines = pc.binary_join(together, arrays.of_texts(["\n"]))  # no cast takes a line feed
    for form, parsed_as in forms.get(data_type, ()):
        if pc.match_substring_regex(lines, rf"\A({form}(\n{form})*)?\z")[0].as_py():
            with suppress(pa.ArrowInvalid):  # such as the 30th of February, or more than 64 bits
                return cells.cast(parsed_as).cast(ARROW_TYPES[data_type])
    return None


def trimmed(cell: str) -> str:
    return rf"regexp_replace({cell}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"


def exact_number(cell: str, decimal: str, scale: int) -> str:
    """A cell that reads as a finite FLOAT, with all its digits."""
    return f"try_cast({_bare_number(cell, decimal)} AS DECIMAL(38, {scale}))"


def _bare_number(cell: str, decimal: str) -> str:
    """SQL for the cell with no marks between thousands, and a point for a decimal mark."""
    digits = rf"regexp_replace({cell}, '[^\w+{decimal}\x{{2212}}-]', '', 'g')"
    return f"translate({digits}, ',\u2212', '.-')"


def _whole(decimal: str) -> str:
    """The pattern of a whole number. It allows no leading zeros: those make a code."""
    thousands = "," if decimal == "." else ". "
    return rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}\x27\x{{2019}}\xa0\x{{202f}}]\d{{3}})+)"


def _number(cell: str, decimal: str, plain: str, usual: str, kind: str) -> str:
    return (
        f"CASE WHEN regexp_full_match({cell}, '{plain}') THEN try_cast({cell} AS {kind}) "  # the quick way
        rf"WHEN regexp_full_match({trimmed(cell)}, '(?i)[-+\x{{2212}}]?({usual})') "
        f"THEN try_cast({_bare_number(cell, decimal)} AS {kind}) END"
    )


def _clock(text: str) -> str:
    """SQL for a time's text, cut to microseconds: with nanoseconds, DuckDB reads no year after 2262."""
    bare = rf"regexp_replace(upper({text}), ' ?(Z|UTC)$| ', '', 'g')"
    return rf"regexp_replace({bare}, '[.,](\d{{1,6}})\d*', '.\1')"


def _moment(cell: str, dates: tuple[str, ...], has_century: bool = True) -> str:
    """SQL for the cell as a timestamp in UTC, which a cell with no offset is taken to be in."""
    clock = rf"regexp_extract({trimmed(cell)}, '(?i)[T ](\d\d?:.*)$', 1)"
    date = rf"regexp_replace({trimmed(cell)}, '(?i)[T ]\d\d?:.*$', '')"
    date = rf"trim(regexp_replace({date}, '[-/., 년월일年月日]+', '-', 'g'), '-')"
    date = rf"regexp_replace({date}, '(?i)([a-z]{{3}})[a-z]+', '\1')"
    text = rf"{date} || '_' || coalesce(nullif(regexp_replace({_clock(clock)}, '[-+].*', ''), ''), '0:00')"
    # Not by %z: given several formats, DuckDB carries one row's offset over to the next.
    offset = rf"regexp_extract({clock}, '[-+].*')"
    shift = f"if({offset} = '', INTERVAL 0 HOUR, try_strptime({offset}, '%z')::TIMESTAMP - TIMESTAMP '1900-01-01')"

    def parsed(days: tuple[str, ...]) -> str:
        return f"try_strptime({text}, {[f'{day}_{time}' for day, time in product(days, _CLOCKS)]})::TIMESTAMP + {shift}"

    return (
        f"CASE WHEN regexp_full_match({cell}, '{_PLAIN_MOMENT}') THEN try_cast({cell} AS TIMESTAMP) "
        rf"WHEN regexp_matches({cell}, '^[\s\pZ]*\d{{4}}') THEN {parsed(_YEAR_FIRST)} "
        # DuckDB's %Y would take 65 for the year 65.
        rf"WHEN regexp_matches({date}, '\d{{4}}') = {has_century} THEN {parsed(dates)} END"
    )
