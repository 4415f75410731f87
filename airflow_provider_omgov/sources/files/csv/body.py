"""The rows below the header: which are data, which are notes or totals, and which are broken."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from enum import Enum, auto
from itertools import pairwise

from airflow_provider_omgov.sources.files.csv.header import column_kind
from airflow_provider_omgov.sources.files.csv.limits import UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import QUOTING_HELP, Record, extent, is_blank
from airflow_provider_omgov.sources.files.csv.types import NO_VALUE, kind_of, number_of

NOTE_LINES = 100
SKIPPED_LINES = 1_100_000
"""Blank lines, comments and repeated headers, beyond 10 for each row. A spreadsheet can save 1,048,576 blank rows."""
SKIPPED_LINE_CHARACTERS = 128
"""A skipped line counts once more for each so many characters."""
_SKIPS_A_ROW = 10  # so many lines between any two rows never count towards the limit
_SOURCE = r"(data ?)?sources?|quellen?|fuente|fonte|источник|출처|자료( ?출처)?|出典|出所|資料|(数据|资料)?来源"
_REMARK = (
    r"(foot)?notes?|n\.?b\.?|units?|(last )?updated|generated|exported|stand|anmerkung(en)?|hinweis|notas?|примечание|"
    r"주|주석|참고|비고|단위|注|备注|備考|単位|单位"
)
_COLON = r" ?\d?\)? ?[:\uff1a]"
_CREDIT = re.compile(rf"\s*([※©]|\(\d+ rows?\b|({_SOURCE}){_COLON})", re.IGNORECASE)
_MARK = re.compile(rf"{_CREDIT.pattern}|\s*([#*†]|\(?\d+\) |({_REMARK}){_COLON})", re.IGNORECASE)
_TOTAL_WORDS = {
    *("total", "totals", "grandtotal", "sum", "totale", "totaal", "totalgénéral", "summe", "gesamt", "insgesamt"),
    *("итого", "всего", "계", "합계", "총계", "총합계", "計", "合計", "総計", "合计", "总计"),
}
_EVERYTHING = re.compile(r"(all|alle|tous|все)\b.*|전체|소계|全体|全部", re.IGNORECASE)


class LineKind(Enum):
    ROW = auto()
    EITHER = auto()
    NOTE = auto()


def _is_marked(cell: str) -> bool:
    """Whether it starts as notes do: with a sign, a footnote's number, or a label such as `Source:`."""
    return bool(_MARK.match(cell))


def is_comment(cells: list[str]) -> bool:
    """Whether it is `# text` with no delimiter, which cannot be a row of several columns."""
    return len(cells) == 1 and cells[0].startswith("# ")


def is_sentence(cell: str) -> bool:
    words = len(cell.split())
    return words > 5 or (words > 2 and cell.rstrip().endswith("."))


class Body:
    """What the rows below a file's header look like, and the reading of them. `firsts` are some rows' first cells."""

    def __init__(self, header: list[str], firsts: list[str], options: Options, *, width: int, required: int) -> None:
        self.header, self.options = header, options
        self.width = width  # the number of columns; no row has a value beyond it
        self.required = required  # the fewest cells that a row may have
        self.starts_with_value = column_kind(firsts[:-1]) is not None  # numbers, dates or codes, so words stand out
        self.starts_like_note = 2 * sum(map(_is_marked, firsts)) > len(firsts)  # then such a start proves nothing
        self.starts_with_prose = any(map(is_sentence, firsts[:-1]))
        # Where totals stand between the other rows, a last one is data too.
        self.has_total_rows = any(_says_total(cell) and kind_of(below) for cell, below in pairwise(firsts))

    def rows(self, records: Iterable[Record], tally: Counter[str], *, is_cut: bool = False) -> Iterator[Record]:
        """Yield the data rows, each of exactly `width` cells. `tally` counts all that is left out or filled in."""
        footer = self.options.footer_lines
        held: deque[tuple[Record, LineKind]] = deque()  # notes, unless more data follows
        is_apart, last_skipped, cost = False, 0, 0
        for record in records:
            if reason := self._why_skipped(record.cells):
                tally[reason] += 1
                cost = max(cost - _SKIPS_A_ROW * (record.line - last_skipped - 1), 0) + _cost(record.cells)
                is_apart, last_skipped = reason != "repeated header", record.line
                if cost > SKIPPED_LINES:
                    raise UnreadableError(
                        f"passes the limit of {SKIPPED_LINES:,} blank lines, comments and repeated headers; "
                        "remove them, or exclude the file",
                        record.line,
                    )
                continue
            if footer is None:
                verdict = self._judge(record.cells, 2 if held and held[-1][1] is LineKind.NOTE else is_apart)
                keep = 0 if verdict is LineKind.ROW else NOTE_LINES
            else:
                verdict, keep = LineKind.NOTE, footer
            held.append((record, verdict))
            while len(held) > keep:
                yield self._checked(held.popleft()[0], tally)
            is_apart = False
        if is_cut:
            return
        for index, (record, verdict) in enumerate(held):
            if verdict is LineKind.EITHER:
                raise UnreadableError(
                    f"may be a note or a row of data; set footer_lines={len(held) - index} to leave it out, "
                    "or footer_lines=0 to keep it",
                    record.line,
                )
        tally["note line"] += len(held)

    def is_ordinary(self, cells: list[str]) -> bool:
        """Whether `rows` would pass it on at once and count nothing, if it came right after another row."""
        is_odd = is_blank(cells) or self._why_skipped(cells) or self._judge(cells, 0) is not LineKind.ROW
        return not is_odd and extent(cells) <= self.width and len(cells) >= self.required

    def _why_skipped(self, cells: list[str]) -> str | None:
        if self.required > 1 and not self.options.pad_rows and is_comment(cells):
            return "comment line"
        if not is_blank(cells):
            return "repeated header" if self._is_header(cells) else None
        if cells == [""] and self.width == 1:  # written as "", which is how a row of one null differs from no row
            return None
        return "blank or comment line" if self.options.comment else "blank line"

    def _is_header(self, cells: list[str]) -> bool:
        """Whether the row repeats the header, as in files joined end to end, each with its byte-order mark."""
        header = self.header
        return len(header) > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff").strip('"') == header[0]

    def _judge(self, cells: list[str], signs: int) -> LineKind:
        """Tell a row from a note: two signs make a note, and one leaves a doubt. What could be data is never a note.

        `signs` counts those of the line's place: 1 below a blank line, and 2 below a note. A misfit, with too few or
        too many fields, is a note or else refused as broken. Marks, and prose, mean nothing in a column that has them.
        """
        first, words = cells[0], len(cells[0].split())
        if self.starts_with_value and not self.has_total_rows and _says_total(first):
            return LineKind.NOTE
        is_misfit = extent(cells) > self.width or (len(cells) < self.required and not self.options.pad_rows)
        if self.width == 1 and not is_misfit:  # any text can be a row there, and a blank line may be a null
            if not (signs and _is_marked(first)):
                return LineKind.ROW
            signs -= 1
        signs += self.starts_with_value and " " in first.strip() and any(map(str.isalpha, first))  # words stand out
        marks = 0 if self.starts_like_note else _is_marked(first) + bool(_CREDIT.match(first))
        is_text = all(cell.startswith(" ") for cell in cells[1:] if cell)  # prose, cut at its commas
        is_labelled = marks and (words > 1 or not first.startswith("#"))
        if kind_of(first) or (extent(cells) > 1 and not (is_misfit and (is_labelled or (is_text and words > 2)))):
            return LineKind.ROW
        if is_misfit:
            is_prose = is_sentence(first) and not self.starts_with_prose
            return LineKind.NOTE if marks or signs or is_prose else LineKind.ROW
        if not (marks or words > 1):
            return LineKind.ROW
        return (LineKind.ROW, LineKind.EITHER, LineKind.NOTE)[min(signs + marks, 2)]

    def _checked(self, record: Record, tally: Counter[str]) -> Record:
        line, cells = record
        if len(cells) == self.width:
            return record
        if extent(cells) > self.width:
            raise UnreadableError(
                f"has a value in field {extent(cells)}, but the table has {self.width} columns; quote cells that hold "
                f"the delimiter, check delimiter and header_line, name every column in column_names, or {QUOTING_HELP}",
                line,
            )
        if len(cells) < self.required:
            if not self.options.pad_rows:
                raise UnreadableError(
                    f"has {len(cells)} of {self.required} fields; set pad_rows=True if its last cells are just empty, "
                    "footer_lines or comment if it is a note, or check delimiter and header_line",
                    line,
                )
            tally["short row"] += 1
        return Record(line, cells[: self.width] + [""] * (self.width - len(cells)))


def _cost(cells: list[str]) -> int:
    return 1 + (len(cells) + len("".join(cells))) // SKIPPED_LINE_CHARACTERS


def _says_total(cell: str) -> bool:
    """Whether the cell is a word for a total. A company can be called Total, so the word alone drops nothing."""
    return "".join(cell.split()).strip(":*()[]").lower() in _TOTAL_WORDS


def may_be_total(cells: list[str]) -> bool:
    return _says_total(next(filter(str.strip, cells), ""))


def is_total(row: Record, above: Sequence[Collection[str]], *, is_whole: bool) -> bool:
    """Whether a last row that says so is a total. `above` holds all or some of each column's earlier cells."""
    if any(_says_total(cell) and cell in column for cell, column in zip(row.cells, above, strict=False)):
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


def is_sum(row: Record, above: Sequence[Collection[str]]) -> bool:
    return any(_adds_up(_numbers(row.cells, above, decimal)) for decimal in ".,")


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
    return not (re.search(r"\d", cell) or NO_VALUE.fullmatch(cell) or _says_total(cell) or _EVERYTHING.fullmatch(cell))
