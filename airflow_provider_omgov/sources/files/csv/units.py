"""Whether the row under the header gives the columns' units. Only a row that cannot be data is left out."""

import re

from airflow_provider_omgov.sources.files.csv.limits import UnreadableError
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.sources.files.csv.types import NO_VALUE, kind_of

_MEASURE = (
    r"[%‰$€£¥₩℃℉㎡㎞㎏]|°[cf]?|deg ?[cf]?|[kcdmµμun]?(m[23²³]?|[glsvwj]|wh|hz|pa|bar|mol)|[kmgt](b|wh?)|hpa|ppm|"
    r"t|h|ha|min|sec|lbs?|ft|mph|usd|eur|gbp|jpy|cny|krw|pcs|percent|count|persons|people|(second|minute|hour|day|year)s|"
    r"(천|만|백만|억)? ?[명원개건톤]|[千万]?[人円元件]|yyyy\W?mm\W?dd|hh:mm(:ss)?|utc"
)
_UNIT = re.compile(rf"[(\[]?({_MEASURE})( ?/ ?({_MEASURE}))?[)\]]?", re.IGNORECASE)
_LABEL = re.compile(r"\W*((units?|einheit|unité|단위|単位|单位)\W*)?", re.IGNORECASE)
"""Matches the word "unit", or a mere dash."""
_FIELD_NAME = re.compile(r"[a-z]\w*", re.ASCII)


def names_units(cells: list[str]) -> bool:
    """Whether the cells hold a known unit, and nothing else but dashes and the word "unit"."""
    others = [cell for cell in cells if not _UNIT.fullmatch(cell.strip())]
    return len(others) < len(cells) and all(map(_LABEL.fullmatch, others))


def find_units(below: list[Record], count: int | None) -> list[Record]:
    """Return the rows of units among the first rows under the header. `count` is the option `unit_lines`."""
    if count is not None or not below:
        return below[: count or 0]
    first, *rest = below
    over_values: list[str] = []
    elsewhere: list[str] = []
    for position, cell in enumerate(map(str.strip, first.cells)):
        column = [cells[position].strip() for _, cells in rest if position < len(cells)]
        if kind_of(cell):
            return []
        if cell:
            (over_values if cell not in column and _holds_values(column) else elsewhere).append(cell)
    is_letter = re.fullmatch("[A-Za-z]", "".join(over_values))  # a size, a grade or a floor, as likely as a unit
    has_unit = not is_letter and any(map(_UNIT.fullmatch, over_values))
    is_nameless = all(map(_LABEL.fullmatch, elsewhere))
    if has_unit and is_nameless and names_units(over_values):
        return [first]
    could_be_names = all(map(_FIELD_NAME.fullmatch, first.cells)) and not any(
        _FIELD_NAME.fullmatch(cell) for _, cells in rest for cell in cells
    )
    if has_unit or (over_values and (is_nameless or could_be_names) and not any(map(_stands_for_value, over_values))):
        raise UnreadableError(
            "may give units or be a row of data; set unit_lines=1 to leave it out, unit_lines=0 to keep it, "
            "or header_line if it is the header",
            first.line,
        )
    return []


def _holds_values(column: list[str]) -> bool:
    """Whether most cells are numbers, dates or times. A note below the table may be among them."""
    kinds = [kind_of(cell) not in (None, "BOOLEAN") for cell in column if not NO_VALUE.fullmatch(cell)]
    return sum(kinds) > len(kinds) / 2


def _stands_for_value(cell: str) -> bool:
    """Whether the cell stands for a value, as `<5` and `NA` do. A dash may also mean "no unit"."""
    return any(map(str.isdecimal, cell)) or bool(NO_VALUE.fullmatch(cell) and not _LABEL.fullmatch(cell))
