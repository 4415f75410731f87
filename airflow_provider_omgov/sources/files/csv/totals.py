"""Whether a table's last row is its total. A company can be called Total, so the word alone drops nothing."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

from airflow_provider_omgov.sources.files.csv.limits import UnreadableError
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.sources.files.csv.types import NO_VALUE, number_of

_WORDS = {
    *("total", "totals", "grandtotal", "sum", "totale", "totaal", "totalgénéral", "summe", "gesamt", "insgesamt"),
    *("итого", "всего", "계", "합계", "총계", "총합계", "計", "合計", "総計", "合计", "总计"),
}
_EVERYTHING = re.compile(r"(all|alle|tous|все)\b.*|전체|소계|全体|全部", re.IGNORECASE)


def says_total(cell: str) -> bool:
    return "".join(cell.split()).strip(":*()[]").lower() in _WORDS


def may_be_total(cells: list[str]) -> bool:
    return says_total(next(filter(str.strip, cells), ""))


def is_total(row: Record, above: Sequence[Collection[str]], *, is_whole: bool) -> bool:
    """Whether a last row that says so is a total. `above` holds all or some of each column's earlier cells."""
    if any(says_total(cell) and cell in column for cell, column in zip(row.cells, above, strict=False)):
        return False  # one category among others
    readings = [_numbers(row.cells, above, decimal) for decimal in ".,"]
    most = max(map(len, readings))
    readings = [reading for reading in readings if len(reading) == most]
    if is_whole and any(map(_adds_up, readings)):
        return True
    if any(map(_describes, row.cells)):
        return False
    if all(min(terms) >= 0 and number < max(terms) for reading in readings for number, terms in reading):
        return False  # too small for a sum
    raise UnreadableError(
        "may be a total or a row of data; set footer_lines=1 to leave it out (and 1 more for each note below it), "
        "or footer_lines=0 to keep it",
        row.line,
    )


def _numbers(cells: list[str], above: Sequence[Collection[str]], decimal: str) -> list[tuple[Decimal, list[Decimal]]]:
    """Each number of the row, with the numbers above it."""
    return [
        (number, terms)
        for cell, column in zip(cells, above, strict=False)
        if (number := _amount(cell, decimal)) is not None
        and (terms := [term for it in column if (term := _amount(it, decimal)) is not None])
    ]


def _adds_up(reading: list[tuple[Decimal, list[Decimal]]]) -> bool:
    """Whether at least half of the numbers are their columns' sums. Shares, means and years stand beside sums."""
    sums = [(number, sum(map(bool, terms))) for number, terms in reading if number == sum(terms)]
    is_telling = any(terms > 2 or (terms == 2 and number >= 10) for number, terms in sums)  # ranks 1 and 2 make 3
    return is_telling and 2 * len(sums) >= len(reading)


def _amount(cell: str, decimal: str) -> Decimal | None:
    return number_of(cell.strip("$€£¥₩ \xa0"), decimal)


def _describes(cell: str) -> bool:
    """Whether the cell has words that a total would not have, as `France` in `Total,France,260`."""
    cell = cell.strip()
    return not (re.search(r"\d", cell) or NO_VALUE.fullmatch(cell) or says_total(cell) or _EVERYTHING.fullmatch(cell))
