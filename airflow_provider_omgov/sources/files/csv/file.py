"""One CSV file. Its layout is decided once, so that its schema, its sample and its scans agree."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import IO

import pyarrow as pa

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.files.csv.bulk import Bulk, as_batches
from airflow_provider_omgov.sources.files.csv.dialects import DELIMITERS, find_dialect
from airflow_provider_omgov.sources.files.csv.grid import NO_ROW, Grid, column_names
from airflow_provider_omgov.sources.files.csv.limits import UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record, csv_reader, read_records
from airflow_provider_omgov.sources.files.csv.text import Lines, Text

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")


class CsvFile(Grid):
    """A file whose head has been read. The rest is read only if all rows are asked for. `name` is for messages."""

    def __init__(self, stream: IO[bytes], name: str, options: Options) -> None:
        super().__init__(name, options)
        self._usual = "\t" if name.lower().removesuffix(".gz").endswith(".tsv") else ","
        with self._named():
            self._text = Text(stream, options.encoding)
            self._refuse_binary()
            probe = find_dialect(self._text, options, self._usual)
            self.dialect = probe.dialect
            self._lay_out(probe)

    def _refuse_binary(self) -> None:
        if _CONTROL.search(next(iter(self._text.head_lines()), "")) and not self._options.delimiter:
            raise UnreadableError(
                'holds control characters; set encoding (UTF-16 with no mark is "utf-16-le") or delimiter, '
                "or exclude the file if it is not CSV",
                1,
            )

    @property
    def _is_cut(self) -> bool:
        return self._text.is_cut

    def _head_rows(self) -> Iterator[list[str] | pa.RecordBatch]:
        return self._blocks(self._text.head_lines(), is_cut=self._is_cut)

    def _written_header(self) -> list[str]:
        """Return the header with its spaces after delimiters, unless quoted. The connector's names keep them."""
        line, cells = self._header
        if not (line and self.dialect.spaced) or self.dialect.delimiter == " ":
            return cells
        unspaced = replace(self.dialect, spaced=False)
        written = next(read_records(self._text.head_lines(), unspaced, first_line=line, strict=False)).cells
        return written if [name.lstrip(" ") for name in written] == cells else cells

    def resume(self, stream: IO[bytes]) -> "CsvFile":
        """Take the rows from a new stream of this file, with no second survey of its head."""
        with self._named():
            text = Text(stream, self._options.encoding)
        if (text.head, text.is_cut) != (self._text.head, self._text.is_cut):
            raise SourceError(f"{self.name}: changed while it was read; run again")
        self._text = text
        return self

    def all_rows(self) -> Iterator[Record]:
        """Yield every data row. Afterwards `tally` and `detected` describe the whole file."""
        self.tally, self._last = Counter(), NO_ROW
        with self._named():
            for row in self._body.rows(self._records(self._text.all_lines()), self.tally):
                self._last = row
                yield row
            self._finish()

    def all_batches(self) -> Iterator[pa.RecordBatch]:
        """The same as `all_rows`, much quicker."""
        self.tally = Counter()
        with self._named():
            yield from as_batches(self._blocks(self._text.all_lines()), len(self.names))
            self._finish()

    def _blocks(self, lines: Lines, *, is_cut: bool = False) -> Iterator[list[str] | pa.RecordBatch]:
        """Yield stretches of ordinary rows as batches, and other rows one by one."""
        bulk, self._last = Bulk(self.dialect, self._body), NO_ROW
        for row in self._body.rows(self._records(lines, is_cut=is_cut), self.tally, is_cut=is_cut):
            self._last = row
            yield row.cells
            if row.line == self._last_read:  # nothing is held back as a possible note
                for batch in bulk.batches(lines):
                    self._last = NO_ROW  # no batch ends in a total
                    yield batch

    def _records(self, lines: Lines, *, is_cut: bool = False) -> Iterator[Record]:
        numbers = iter(lambda: lines.number, None)
        for record in read_records(
            lines, self.dialect, first_line=self._first_line, is_cut=is_cut, tally=self.tally, numbers=numbers
        ):
            self._last_read = record.line
            if self._is_below_header(record.line):
                yield record

    def former_names(self) -> list[str | None]:
        """For each column, the name under which OpenMetadata's connector shows its values, if that is not ours."""
        delimiter, usual, width = self.dialect.delimiter, self._usual, len(self.names)
        theirs = _connector_names(self._text.head, usual)
        if len(theirs) == 1 or (self._titles and delimiter != usual):
            positions = [0] * width
        elif delimiter == usual and (len(theirs) >= width or self._titles):
            positions = list(range(width))
        else:  # its fields end elsewhere: at a comma inside a name, or past a Shift-JIS byte that is a backslash
            header = (self._header.cells + [""] * width)[: width - 1]
            steps = (_breaks(name + delimiter, self._text.encoding, usual) for name in header)
            positions = list(accumulate(steps, initial=0))
        names = (theirs[position] if position < len(theirs) else None for position in positions)
        return [None if former == name else former for former, name in zip(names, self.names, strict=True)]

    def detected(self) -> str:
        """Describe the encoding, dialect and layout that were found, for the report."""
        dialect = self.dialect
        facts = [
            self._text.compressed and "gzip",
            self._text.encoding,
            DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter)) if len(self.names) > 1 else "one column",
            dialect.fence and "inside a Markdown fence",
            dialect.quote == "'" and "single quotes",
            dialect.backslashed and "quotes escaped with a backslash",
            dialect.padded and "spaces around quotes",
            dialect.spaced and "spaces after delimiters",
            self._layout_facts(),
        ]
        return "; ".join(str(fact) for fact in facts if fact)


def _connector_names(head: bytes, usual: str) -> list[str]:
    """The names that OpenMetadata's Datalake connector gives, however wrong, so that its tables can be adopted.

    It takes the first line for the header, splits it by the extension's `usual` delimiter, and drops what is not UTF-8.
    """
    fields = _first_row(head, usual)
    if len(fields) == 1 and usual in fields[0]:  # it splits a quoted line once more
        fields = fields[0].split(usual)
    return column_names([field.partition("\0")[0] for field in fields])  # pandas ends a name at UTF-16's first NUL


def _breaks(cell: str, encoding: str, delimiter: str) -> int:
    return len(_first_row(f"x{cell}x".replace("\n", "").replace("\r", "").encode(encoding), delimiter)) - 1


def _first_row(head: bytes, delimiter: str) -> list[str]:
    lines = io.TextIOWrapper(io.BytesIO(head), "utf-8-sig", errors="ignore", newline="")
    rows = csv_reader(lines, delimiter=delimiter, escapechar="\\")
    return next((row for row in rows if len(row) > 1 or "".join(row).strip(" \t")), [])
