"""One file, and the one decision about it that its schema, its sample and its scans share."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, pairwise
from typing import IO, TYPE_CHECKING

from airflow_provider_omgov.model.errors import SourceError
from airflow_provider_omgov.readers.csv.body import NOTE_START, Body
from airflow_provider_omgov.readers.csv.dialects import DELIMITERS, Probe, find_dialect
from airflow_provider_omgov.readers.csv.header import column_kind, find_header
from airflow_provider_omgov.readers.csv.limits import HEAD_BYTES, HEAD_ROWS, UnreadableError
from airflow_provider_omgov.readers.csv.names import column_names, connector_names
from airflow_provider_omgov.readers.csv.options import Options
from airflow_provider_omgov.readers.csv.records import Record, extent, read_records
from airflow_provider_omgov.readers.csv.text import Text
from airflow_provider_omgov.readers.csv.totals import is_total, may_be_total, says_total
from airflow_provider_omgov.readers.csv.types import kind_of
from airflow_provider_omgov.readers.csv.units import find_units

if TYPE_CHECKING:
    import pyarrow as pa

_MENDED = ("short row", "unclosed last quote")
_NO_ROW = Record(0, [])
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")


class CsvFile:
    """Reads the head when it is made, and no more unless `all_rows` is called. `name` is for messages."""

    def __init__(self, stream: IO[bytes], name: str, options: Options, keep_rows: int = 0) -> None:
        self.name = name
        self._options = options
        self._usual = "\t" if name.lower().removesuffix(".gz").endswith(".tsv") else ","
        with self._named():
            self._text = Text(stream, options.encoding)
            self._refuse_binary()
            probe = find_dialect(self._text, options, self._usual)
            self.dialect = probe.dialect
            self._header = self._choose_header(probe)
            self._first_line = self._header.line or probe.first_line
            self._titles = probe.first_line - 1 + sum(record.line < self._header.line for record in probe.records)
            below = [record for record in probe.records if record.line > self._header.line]
            self._units = find_units(below, options.unit_lines) if self._header.line else []
            self._has_total = False
            last = self._survey(probe, keep_rows)
            if self.is_whole and self._may_be_total(last):
                self._settle_total(last, probe, keep_rows)

    def _refuse_binary(self) -> None:
        if _CONTROL.search(next(self._text.head_lines(), "")) and not self._options.delimiter:
            raise UnreadableError(
                'holds control characters; set encoding (UTF-16 with no mark is "utf-16-le") or delimiter, '
                "or exclude the file if it is not CSV",
                1,
            )

    def _choose_header(self, probe: Probe) -> Record:
        line = self._options.header_line
        if line is None:
            return find_header(probe, self._options.unit_lines)
        if line and probe.records[0].line != line:
            raise UnreadableError("is blank; header_line must be the header's line, counted from 1", line)
        return probe.records[0] if line else Record(0, [])

    def _survey(self, probe: Probe, keep_rows: int) -> Record:
        """Read the head's rows, for the unnamed columns that hold values and each column's cells. Gives the last."""
        header, given = self._header.cells, self._options.column_names
        if 0 < len(given) < extent(header):
            raise UnreadableError(
                f"names {extent(header)} columns, but column_names only {len(given)}", self._header.line
            )
        width = len(given or header) or probe.fields
        named = len(given) if given and not header else extent(header) or probe.width
        firsts = [cells[0] for line, cells in probe.records if self._is_below_header(line) and extent(cells) > 1]
        self._body = Body(
            header=header,
            width=width,
            required=named,
            starts_with_value=column_kind(firsts[:-1]) is not None,
            starts_like_note=2 * sum(bool(NOTE_START.match(cell)) for cell in firsts) > len(firsts),
            has_total_rows=any(says_total(cell) and kind_of(below) for cell, below in pairwise(firsts)),
            options=self._options,
        )
        self.tally: Counter[str] = Counter()
        rows = islice(self._rows(self._text.head_lines(), self._text.is_cut), HEAD_ROWS)
        self.values: list[set[str]] = [set() for _ in range(width)]
        self.first_rows: list[list[str]] = []
        count, last = 0, _NO_ROW
        while records := list(islice(rows, 1000)):
            block, last = [cells for _, cells in records], records[-1]
            count += len(block)
            self.first_rows += block[: keep_rows - len(self.first_rows)]
            for values, column in zip(self.values, zip(*block, strict=True), strict=True):
                values.update(column)
        self.is_whole = not self._text.is_cut and count < HEAD_ROWS
        if self._text.is_cut and not count:
            raise UnreadableError(f"has no whole row within the limit of {HEAD_BYTES >> 20} MiB; exclude the file")

        while width > (len(given) or named) and not "".join(self.values[width - 1]).strip():
            width -= 1
        self._body = replace(self._body, width=width)
        self.values = self.values[:width]
        self.first_rows = [cells[:width] for cells in self.first_rows]
        self.names = column_names(given or (self._written_header() + [""] * width)[:width])
        return last

    def _written_header(self) -> list[str]:
        """The connector's names keep the spaces after delimiters, so ours do, unless they are quoted."""
        line, cells = self._header
        if not (line and self.dialect.spaced):
            return cells
        unspaced = replace(self.dialect, spaced=False)
        written = next(read_records(self._text.head_lines(), unspaced, first_line=line, strict=False)).cells
        return written if [name.lstrip(" ") for name in written] == cells else cells

    def _is_below_header(self, line: int) -> bool:
        return line > (self._units or [self._header])[-1].line

    def _may_be_total(self, last: Record) -> bool:
        return self._options.footer_lines is None and may_be_total(last.cells)

    def _settle_total(self, last: Record, probe: Probe, keep_rows: int) -> None:
        footer = self.tally["note line"] + 1
        above = (cells for line, cells in self._rows(self._text.head_lines(), is_cut=False) if line < last.line)
        self._has_total = is_total(last, list(zip(*above, strict=True)), is_whole=True)
        if self._has_total:
            self._options = replace(self._options, footer_lines=footer)
        self._survey(probe, keep_rows)

    def _finish(self, last: Record) -> None:
        """Past the head no sums are kept, so what may be a total is refused."""
        if not self.is_whole and self._may_be_total(last):
            is_total(last, self.values, is_whole=False)
        self.is_whole = True

    def resume(self, stream: IO[bytes]) -> "CsvFile":
        """Take the rows from a new stream of this file, with no second survey of its head."""
        with self._named():
            text = Text(stream, self._text.encoding)
            if (text.head, text.is_cut) != (self._text.head, self._text.is_cut):
                raise UnreadableError("changed while it was read; run again")
        self._text = text
        return self

    def all_rows(self) -> Iterator[Record]:
        """Every data row. Afterwards `tally` and `detected` speak of the whole file."""
        self.tally = Counter()
        last = _NO_ROW
        with self._named():
            for last in self._rows(iter(self._text.all_lines()), is_cut=False):
                yield last
            self._finish(last)

    def all_blocks(self) -> Iterator["list[str] | pa.RecordBatch"]:
        """The same as `all_rows`, much quicker: stretches of ordinary rows come as batches, and others one by one."""
        from airflow_provider_omgov.readers.csv.bulk import Bulk

        self.tally = Counter()
        lines, bulk, last_read = self._text.all_lines(), Bulk(self.dialect, self._body), 0

        def records() -> Iterator[Record]:
            nonlocal last_read
            numbers = iter(lambda: lines.number, None)
            found = read_records(lines, self.dialect, first_line=self._first_line, tally=self.tally, numbers=numbers)
            for record in found:
                if self._is_below_header(last_read := record.line):
                    yield record

        last = _NO_ROW
        with self._named():
            for row in self._body.rows(records(), self.tally):
                yield (last := row).cells
                if row.line == last_read:  # nothing is held back as a possible note
                    for batch in bulk.batches(lines):
                        last = _NO_ROW  # no batch ends in a total
                        yield batch
            self._finish(last)

    def _rows(self, lines: Iterator[str], is_cut: bool) -> Iterator[Record]:
        records = read_records(lines, self.dialect, first_line=self._first_line, is_cut=is_cut, tally=self.tally)
        return self._body.rows((it for it in records if self._is_below_header(it.line)), self.tally, is_cut=is_cut)

    def former_names(self) -> list[str | None]:
        header = (self._header.cells + [""] * len(self.names))[: len(self.names)]
        names = connector_names(
            self._text, header, self.dialect.delimiter, usual=self._usual, is_first_line=not self._titles
        )
        return [None if former == name else former for former, name in zip(names, self.names, strict=True)]

    def detected(self) -> str:
        dialect, total = self.dialect, int(self._has_total)
        tally = Counter({"title line": self._titles, "unit line": len(self._units), "total row": total, **self.tally})
        tally -= Counter({"note line": total})  # which also drops the zeros
        mended = ", ".join(_counted(tally.pop(what), what) for what in _MENDED if what in tally)
        left_out = ", ".join(_counted(count, what) for what, count in tally.items())
        facts = [
            self._text.compressed and "gzip",
            self._text.encoding,
            DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter)) if len(self.names) > 1 else "one column",
            dialect.fence and "inside a Markdown fence",
            dialect.quote == "'" and "single quotes",
            dialect.spaced and "spaces after delimiters",
            f"header on line {self._header.line}" if self._header.line else "no header",
            left_out and f"left out {left_out}",
            mended and f"mended {mended}",
            not self.is_whole and "end not read",
        ]
        return "; ".join(str(fact) for fact in facts if fact)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise SourceError(f"{self.name}: {error}") from None


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
