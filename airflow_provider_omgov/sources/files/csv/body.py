"""The rows below the header: which are data, which are notes, and which are broken."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from airflow_provider_omgov.sources.files.csv.limits import (
    NOTE_LINES,
    SKIPPED_LINE_CHARACTERS,
    SKIPPED_LINES,
    UnreadableError,
)
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import QUOTING_HELP, Record, extent, is_blank
from airflow_provider_omgov.sources.files.csv.totals import says_total
from airflow_provider_omgov.sources.files.csv.types import kind_of

_SKIPS_A_ROW = 10  # so many lines between any two rows never count towards the limit
_SOURCE = r"(data ?)?sources?|quellen?|fuente|fonte|источник|출처|자료( ?출처)?|出典|出所|資料|(数据|资料)?来源"
_REMARK = (
    r"(foot)?notes?|n\.?b\.?|units?|(last )?updated|generated|exported|stand|anmerkung(en)?|hinweis|notas?|примечание|"
    r"주|주석|참고|비고|단위|注|备注|備考|単位|单位"
)
_COLON = r" ?\d?\)? ?[:\uff1a]"
_CREDIT = re.compile(rf"\s*([※©]|\(\d+ rows?\b|({_SOURCE}){_COLON})", re.IGNORECASE)
_MARK = re.compile(rf"{_CREDIT.pattern}|\s*([#*†]|\(?\d+\) |({_REMARK}){_COLON})", re.IGNORECASE)


class LineKind(Enum):
    ROW = auto()
    EITHER = auto()
    NOTE = auto()


def is_marked(cell: str) -> bool:
    """Whether it starts as notes do: with a sign, a footnote's number, or a label such as `Source:`."""
    return bool(_MARK.match(cell))


def is_comment(cells: list[str]) -> bool:
    """Whether it is `# text` with no delimiter, which cannot be a row of several columns."""
    return len(cells) == 1 and cells[0].startswith("# ")


def is_sentence(cell: str) -> bool:
    words = len(cell.split())
    return words > 5 or (words > 2 and cell.rstrip().endswith("."))


@dataclass(frozen=True, kw_only=True)
class Body:
    """What the rows below a file's header look like, and the reading of them."""

    header: list[str]
    width: int
    """The number of columns. No row has a value beyond it."""
    required: int
    """The fewest cells that a row may have."""
    starts_with_value: bool
    """The first column holds numbers, dates or codes, so words there stand out."""
    starts_like_note: bool
    """The first column's text often starts as notes do, so such a start proves nothing."""
    starts_with_prose: bool
    """The first column holds sentences."""
    has_total_rows: bool
    """Totals stand between the other rows, so a last one is data too."""
    options: Options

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
        if self.starts_with_value and not self.has_total_rows and says_total(first):
            return LineKind.NOTE
        is_misfit = extent(cells) > self.width or (len(cells) < self.required and not self.options.pad_rows)
        if self.width == 1 and not is_misfit:  # any text can be a row there, and a blank line may be a null
            if not (signs and is_marked(first)):
                return LineKind.ROW
            signs -= 1
        signs += self.starts_with_value and " " in first.strip() and any(map(str.isalpha, first))  # words stand out
        marks = 0 if self.starts_like_note else is_marked(first) + bool(_CREDIT.match(first))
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
