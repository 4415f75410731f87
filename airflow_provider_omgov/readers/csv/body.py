"""The rows below the header: which are data, which are notes, and which are broken."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from airflow_provider_omgov.readers.csv.limits import NOTE_LINES, UnreadableError
from airflow_provider_omgov.readers.csv.options import Options
from airflow_provider_omgov.readers.csv.records import QUOTING_HELP, Record, extent, is_blank
from airflow_provider_omgov.readers.csv.totals import says_total

# How notes start: a sign, a footnote's number, or a label such as "Source:".
NOTE_START = re.compile(r"\s*([#*※©†]|\(?\d+\) |\(\d+ rows?\b|[^\W\d][\w .]{0,30}(:(\s|$)|\uff1a))")


@dataclass(frozen=True, kw_only=True)
class Body:
    header: list[str]
    width: int
    """A row has no value beyond this many cells."""
    required: int
    """A row has at least this many."""
    starts_with_value: bool
    """The first column holds numbers, dates or codes, so words there stand out."""
    starts_like_note: bool
    """The first column holds text that starts as notes do, so that says nothing."""
    has_total_rows: bool
    """They stand between the others, so a last one is no note."""
    options: Options

    def rows(self, records: Iterable[Record], tally: Counter[str], *, is_cut: bool = False) -> Iterator[Record]:
        """Rows of exactly `width` cells. `tally` counts all that is left out or filled in."""
        footer = self.options.footer_lines
        held: deque[Record] = deque()  # notes, unless more data follows
        after_gap = False
        for record in records:
            if is_blank(record.cells):
                tally["blank or comment line" if self.options.comment else "blank line"] += 1
                after_gap = True
                continue
            if self._is_header(record.cells):
                tally["repeated header"] += 1
                continue
            held.append(record)
            if footer is None:
                keep = NOTE_LINES if self._is_note(record.cells, after_gap or len(held) > 1) else 0
            else:
                keep = footer
            while len(held) > keep:
                yield self._checked(held.popleft(), tally)
            after_gap = False
        if not is_cut:
            tally["note line"] += len(held)

    def is_ordinary(self, cells: list[str]) -> bool:
        """Whether `rows` would pass it on at once and count nothing, if it came right after another row."""
        is_odd = is_blank(cells) or self._is_header(cells) or self._is_note(cells, False)
        return not is_odd and extent(cells) <= self.width and len(cells) >= self.required

    def _is_header(self, cells: list[str]) -> bool:
        """Files joined end to end repeat it, each with its byte-order mark."""
        header = self.header
        return len(header) > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff").strip('"') == header[0]

    def _is_note(self, cells: list[str], is_apart: bool) -> bool:
        if self.starts_with_value and not self.has_total_rows and says_total(cells[0]):
            return True
        filled = extent(cells)
        is_misfit = filled > self.width or (len(cells) < self.required and not self.options.pad_rows)
        if filled > 1 and not (is_apart or is_misfit):
            return False
        is_marked = not self.starts_like_note and bool(NOTE_START.match(cells[0]))
        words = len(cells[0].split())
        if self.width == 1:
            return is_apart and is_marked
        if filled > 1:
            return is_marked or (is_apart and is_misfit and words > 2)
        stands_out = self.starts_with_value and words > 1 and any(map(str.isalpha, cells[0]))
        return is_marked or stands_out or (is_apart and is_misfit) or ((is_apart or is_misfit) and words > 2)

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
