"""Feeds a sheet's rows to the CSV reader's logic for titles, headers, units, totals and notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import dropwhile, islice, pairwise, takewhile

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.csv.body import is_sum
from airflow_provider_omgov.sources.files.csv.bulk import as_batches, as_text
from airflow_provider_omgov.sources.files.csv.dialects import Probe
from airflow_provider_omgov.sources.files.csv.grid import NO_ROW, Grid
from airflow_provider_omgov.sources.files.csv.limits import PROBE_ROWS, UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Dialect, Record, extent
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import UNCALCULATED, SheetRow, column_letters
from airflow_provider_omgov.sources.files.workbooks.shape import (
    filled,
    implied_merges,
    joined_header,
    may_be_names,
    second_table_column,
    starts_table,
    table_among,
    table_columns,
)
from airflow_provider_omgov.sources.files.workbooks.workbook import HEAD, WHOLE, PackedSheet


class SheetGrid(Grid):
    """A sheet whose layout has been decided from its head."""

    def __init__(self, sheet: PackedSheet, name: str, options: Options) -> None:
        super().__init__(name, options)
        self._sheet, self._header_end = sheet, 0
        self._outside: dict[int, int] = {}  # the column of a value that is not in the table, by row
        with self._named():
            if sheet.problem and len(sheet.chunks) < HEAD:
                raise UnreadableError(sheet.problem)
            self._lay_out(self._probe())
            self._refuse_outside(self._header.line)
            self._refuse_table_above()
            self._refuse_table_beside()
            self._refuse_second_header()

    def all_batches(self, sheet: PackedSheet) -> Iterator[pa.RecordBatch]:
        """Yield every data row of the same sheet, decoded to its end."""
        self.tally = Counter()
        with self._named():
            if sheet.problem:
                raise UnreadableError(sheet.problem)
            yield from as_batches(self._data(sheet.rows(WHOLE), is_cut=False), len(self.names))
            self._finish()

    def detected(self) -> str:
        joined = f"; names joined down to row {self._header_end}" if self._header_end else ""
        return _in_rows(self._layout_facts()) + joined

    @property
    def _is_cut(self) -> bool:
        return self._sheet.is_cut or len(self._sheet.chunks) > HEAD or bool(self._sheet.problem)

    def _head_rows(self) -> Iterator[list[str]]:
        return self._data(self._sheet.rows(HEAD), is_cut=self._is_cut)

    def _may_be_total(self) -> bool:
        """A last row with no label is a total too, if all others have one and it adds them up."""
        if self.is_whole and self._options.footer_lines is None and self._last.line and not self._last.cells[0]:
            above = [as_text(it[:-1]) for it in self.head.columns]
            if all(above[0]) and is_sum(self._last, above):
                return True
        return super()._may_be_total()

    def _written_header(self) -> list[str]:
        return [cell.replace(UNCALCULATED, "") for cell in self._header.cells]

    def _probe(self) -> Probe:
        options, first_line = self._options, self._options.header_line or 1

        def head() -> Iterator[SheetRow]:
            return (row for row in self._sheet.rows(HEAD) if row.line >= first_line)

        if not (top := list(islice(head(), PROBE_ROWS))):
            raise UnreadableError(f"has no header or rows from line {first_line} on; check header_line, or exclude it")
        self._left, width, fields = table_columns(top, head())

        def is_title(row: SheetRow) -> bool:
            places = filled(row.cells)
            return places[0] < self._left or (places[-1] >= self._left + width and len(places) <= 2 < width)

        if not options.header_line:
            top = list(dropwhile(is_title, top)) or top
        records = [self._placed(row, fields) for row in top]
        may_join = options.unit_lines is None and options.header_line != 0
        self._top = records
        merges = (self._sheet.merges, implied_merges(records, self._left)) if may_join else ()
        if joined := next(filter(None, (joined_header(records, it, self._left) for it in merges)), None):
            header, end = joined
            if options.header_line in (None, header.line):
                self._header_end = end
                records = [
                    header if it.line == header.line else it for it in records if not header.line < it.line <= end
                ]
        after_gap = {b.line for a, b in pairwise(top) if b.line > a.line + 1}
        # Rows above a probe count as titles, which blank ones are not.
        above = sum(1 for _ in takewhile(lambda row: row.line < top[0].line, self._sheet.rows(HEAD)))
        return Probe(Dialect(","), above + 1, records, after_gap, width, fields, start_quoted=[False, False])

    def _placed(self, row: SheetRow, width: int) -> Record:
        """The row's cells in the table's columns. One with a value elsewhere can only be a title or a note."""
        left, cells = self._left, row.cells
        if (left and extent(cells[:left])) or (len(cells) > left + width and extent(cells) > left + width):
            places = filled(cells)
            self._outside[row.line] = places[0] if places[0] < left else places[-1]
            cells, left = [cells[it] for it in places], 0
        cells = cells[left : left + width]
        return Record(row.line, cells + [""] * (width - len(cells)))

    def _data(self, rows: Iterable[SheetRow], *, is_cut: bool) -> Iterator[list[str]]:
        """Yield the data rows. A last one whose formulas add up the rows above is a total, whatever it is called."""
        sums: set[int] = set()

        def records() -> Iterator[Record]:
            previous, is_apart, has_title, name_row = 0, False, False, NO_ROW
            for row in rows:
                if self._is_below_header(row.line) and row.line > self._header_end:
                    record = self._placed(row, self._body.width)
                    if name_row.line:
                        self._refuse_table_below(name_row, record, has_title=has_title)
                        name_row, has_title = NO_ROW, False
                    if previous and row.line > previous + 1 and self._body.width > 1:
                        yield Record(row.line - 1, [])  # what stands below a gap is likelier a note
                        self.tally["blank line"] += row.line - previous - 2
                        is_apart = True
                    if is_apart and len(filled(record.cells)) > 1:  # the first past the gap and any titles
                        name_row, is_apart = record, False
                    has_title |= is_apart
                    if row.sums_above:
                        sums.add(row.line)
                    previous = row.line
                    yield record

        self._last = held = NO_ROW
        for record in self._body.rows(records(), self.tally, is_cut=is_cut):
            self._refuse_outside(record.line)
            if held.line:
                yield self._keep(held)
            held = record
        is_total = held.line in sums and self._last.line not in sums and self._last.line
        if is_total and self._options.footer_lines is None:
            self.tally["total row"] += not is_cut
        elif held.line:
            yield self._keep(held)

    def _keep(self, record: Record) -> list[str]:
        self._last = record
        return record.cells

    @cached_property
    def _first_rows(self) -> list[Record]:
        """The first rows of data, down to the first gap."""
        rows = [it for it in self._top if self._is_below_header(it.line) and it.line > self._header_end]
        return [it for index, it in enumerate(rows) if it.line == rows[0].line + index]

    def _refuse_table_above(self) -> None:
        titles = list(takewhile(lambda row: row.line < self._header.line, self._sheet.rows(HEAD)))
        if self._options.header_line is None and (line := table_among(titles)):
            raise UnreadableError(
                f"seems to start a table above the one on row {self._header.line}; "
                "give each table a sheet, or set header_line to read only the lower one",
                line,
            )

    def _refuse_table_below(self, row: Record, following: Record, *, has_title: bool) -> None:
        if self._options.footer_lines is not None or not self._first_rows:
            return
        is_repeat = row.cells == self._header.cells[: len(row.cells)]  # which is left out, but its title would not be
        if has_title if is_repeat else starts_table(row, following, self._first_rows[:20], has_title=has_title):
            raise UnreadableError(
                "seems to start a second table; give each table a sheet, or set footer_lines=0 to read it as data",
                row.line,
            )

    def _refuse_table_beside(self) -> None:
        if self._options.header_line is None and (start := second_table_column(self._header, self._first_rows)):
            raise UnreadableError(
                f"seems to start a second table in column {column_letters(self._left + start)}; "
                "give each table a sheet, or set header_line to read them as one",
                self._header.line,
            )

    def _refuse_second_header(self) -> None:
        first, *others = self._first_rows or [NO_ROW]
        if (
            others
            and self._header.line
            and self._options.unit_lines is None
            and may_be_names(self._header, first, others)
        ):
            raise UnreadableError(
                "may add to the header or be data; set unit_lines=1 to leave it out, or unit_lines=0 to keep it",
                first.line,
            )

    def _refuse_outside(self, line: int) -> None:
        if line in self._outside:
            raise UnreadableError(
                f"has a value in column {column_letters(self._outside[line])}, outside the table; "
                "clear it, give its column a name, or set footer_lines if it is a note",
                line,
            )

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise ContentError(f"{self.name}: {_in_rows(str(error))}") from None


def _in_rows(text: str) -> str:
    """Put what is said of a file's lines in a sheet's words."""
    return re.sub(r"\bline(s?)\b", r"row\1", text).replace(", and check delimiter", "")
