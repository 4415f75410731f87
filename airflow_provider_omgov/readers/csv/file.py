"""One file, and the one decision about it that its schema, its sample and its scans share."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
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

if TYPE_CHECKING:
    import pyarrow as pa

_MENDED = ("short row", "unclosed last quote")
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
            self._survey(probe, keep_rows)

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
            return find_header(probe)
        if line and probe.records[0].line != line:
            raise UnreadableError("is blank; header_line must be the header's line, counted from 1", line)
        return probe.records[0] if line else Record(0, [])

    def _survey(self, probe: Probe, keep_rows: int) -> None:
        """Read the head's rows, to find the unnamed columns that hold values, and each column's distinct cells."""
        header, given = self._header.cells, self._options.column_names
        if 0 < len(given) < extent(header):
            raise UnreadableError(
                f"names {extent(header)} columns, but column_names only {len(given)}", self._header.line
            )
        width = len(given or header) or probe.fields
        named = len(given) if given and not header else extent(header) or probe.width
        firsts = [cells[0] for line, cells in probe.records if line > self._header.line and extent(cells) > 1]
        self._body = Body(
            header=header,
            width=width,
            required=named,
            starts_with_value=column_kind(firsts[:-1]) is not None,
            starts_like_note=2 * sum(bool(NOTE_START.match(cell)) for cell in firsts) > len(firsts),
            options=self._options,
        )
        self.tally: Counter[str] = Counter()
        rows = islice(self._rows(self._text.head_lines(), self._text.is_cut), HEAD_ROWS)
        self.values: list[set[str]] = [set() for _ in range(width)]
        self.first_rows: list[list[str]] = []
        count = 0
        while block := [cells for _, cells in islice(rows, 1000)]:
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
        self.names = column_names(given or (header + [""] * width)[:width])

    def all_rows(self) -> Iterator[Record]:
        """Every data row. Afterwards `tally` and `detected` speak of the whole file."""
        self.tally = Counter()
        with self._named():
            yield from self._rows(iter(self._text.all_lines()), is_cut=False)
        self.is_whole = True

    def all_blocks(self) -> Iterator["list[str] | pa.RecordBatch"]:
        """The same as `all_rows`, much quicker: stretches of ordinary rows come as batches, and others one by one."""
        from airflow_provider_omgov.readers.csv.bulk import Bulk

        self.tally = Counter()
        lines, bulk, last_read = self._text.all_lines(), Bulk(self.dialect, self._body), 0

        def records() -> Iterator[Record]:
            nonlocal last_read
            numbers = iter(lambda: lines.number, None)
            found = read_records(lines, self.dialect, first_line=self._first_line, tally=self.tally, numbers=numbers)
            for record in islice(found, 1 if self._header.line else 0, None):
                last_read = record.line
                yield record

        with self._named():
            for line, cells in self._body.rows(records(), self.tally):
                yield cells
                if line == last_read:  # nothing is held back as a possible note
                    yield from bulk.batches(lines)
        self.is_whole = True

    def _rows(self, lines: Iterator[str], is_cut: bool) -> Iterator[Record]:
        records = read_records(lines, self.dialect, first_line=self._first_line, is_cut=is_cut, tally=self.tally)
        return self._body.rows(islice(records, 1 if self._header.line else 0, None), self.tally, is_cut=is_cut)

    def former_names(self) -> list[str | None]:
        header = (self._header.cells + [""] * len(self.names))[: len(self.names)]
        names = connector_names(
            self._text, header, self.dialect.delimiter, usual=self._usual, is_first_line=not self._titles
        )
        return [None if former == name else former for former, name in zip(names, self.names, strict=True)]

    def detected(self) -> str:
        dialect, tally = self.dialect, +Counter({"title line": self._titles, **self.tally})
        mended = ", ".join(_counted(tally.pop(what), what) for what in _MENDED if what in tally)
        left_out = ", ".join(_counted(count, what) for what, count in tally.items())
        facts = [
            self._text.compressed and "gzip",
            self._text.encoding,
            DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter)) if len(self.names) > 1 else "one column",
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
