"""One CSV file. Its layout is decided once, so that its schema, its sample and its scans agree."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import IO

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.files.csv.body import Body, is_comment, is_total, may_be_total
from airflow_provider_omgov.sources.files.csv.bulk import Bulk, as_batches, as_text
from airflow_provider_omgov.sources.files.csv.dialects import DELIMITERS, Probe, find_dialect
from airflow_provider_omgov.sources.files.csv.header import find_header
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES, HEAD_CELLS, HEAD_ROWS, UnreadableError
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record, csv_reader, extent, read_records
from airflow_provider_omgov.sources.files.csv.text import Lines, Text
from airflow_provider_omgov.sources.files.csv.units import find_units

_MENDED = ("short row", "unclosed last quote")
_NO_ROW = Record(0, [])
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")


class CsvFile:
    """A file whose head has been read. The rest is read only if all rows are asked for. `name` is for messages."""

    def __init__(self, stream: IO[bytes], name: str, options: Options) -> None:
        self.name = name
        self._options = options
        self._usual = "\t" if name.lower().removesuffix(".gz").endswith(".tsv") else ","
        with self._named():
            self._text = Text(stream, options.encoding)
            self._refuse_binary()
            probe = find_dialect(self._text, options, self._usual)
            self.dialect = probe.dialect
            self._header = find_header(probe, options.header_line, options.unit_lines)
            self._first_line = self._header.line or probe.first_line
            self._titles = probe.first_line - 1 + sum(record.line < self._header.line for record in probe.records)
            below = [it for it in probe.records if it.line > self._header.line]
            below = [it for it in below if probe.width <= 1 or not is_comment(it.cells)]
            self._units = find_units(below, options.unit_lines) if self._header.line else []
            self._has_total = False
            self._survey(probe)
            if self.is_whole and self._may_be_total():
                self._has_total = is_total(self._last, [as_text(it[:-1]) for it in self.head.columns], is_whole=True)
            if self._has_total:
                self._options = options.model_copy(update={"footer_lines": self.tally["note line"] + 1})
                self._survey(probe)

    def _refuse_binary(self) -> None:
        if _CONTROL.search(next(iter(self._text.head_lines()), "")) and not self._options.delimiter:
            raise UnreadableError(
                'holds control characters; set encoding (UTF-16 with no mark is "utf-16-le") or delimiter, '
                "or exclude the file if it is not CSV",
                1,
            )

    def _survey(self, probe: Probe) -> None:
        """Read the head's rows, for each column's cells and the unnamed columns that hold values."""
        header, given = self._header.cells, self._options.column_names
        if 0 < len(given) < extent(header):
            raise UnreadableError(
                f"names {extent(header)} columns, but column_names only {len(given)}", self._header.line
            )
        width = len(given or header) or probe.fields
        named = len(given) if given and not header else extent(header) or probe.width
        firsts = [cells[0] for line, cells in probe.records if self._is_below_header(line) and extent(cells) > 1]
        self._body = Body(header, firsts, self._options, width=width, required=named)
        self.tally: Counter[str] = Counter()
        most = min(HEAD_ROWS, HEAD_CELLS // width)
        head = pa.Table.from_batches(as_batches(self._head_blocks(most), width))[:most]
        self.is_whole = not self._text.is_cut and len(head) < most
        if self._text.is_cut and not len(head):
            raise UnreadableError(f"has no whole row within the limit of {HEAD_BYTES >> 20} MiB; exclude the file")

        while width > (len(given) or named) and not "".join(as_text(head[width - 1].drop_null())).strip():
            width -= 1
        self._body.width = width
        self.head = head.select(range(width))
        self.names = _column_names(given or (self._written_header() + [""] * width)[:width])

    def _head_blocks(self, most: int) -> Iterator[list[str] | pa.RecordBatch]:
        count = 0
        for found in self._blocks(self._text.head_lines(), is_cut=self._text.is_cut):
            yield found
            if (count := count + (1 if isinstance(found, list) else len(found))) >= most:
                return

    def _written_header(self) -> list[str]:
        """Return the header with its spaces after delimiters, unless quoted. The connector's names keep them."""
        line, cells = self._header
        if not (line and self.dialect.spaced) or self.dialect.delimiter == " ":
            return cells
        unspaced = replace(self.dialect, spaced=False)
        written = next(read_records(self._text.head_lines(), unspaced, first_line=line, strict=False)).cells
        return written if [name.lstrip(" ") for name in written] == cells else cells

    def _is_below_header(self, line: int) -> bool:
        return line > (self._units or [self._header])[-1].line

    def _may_be_total(self) -> bool:
        return self._options.footer_lines is None and may_be_total(self._last.cells)

    def _finish(self) -> None:
        """Mark the file as read to its end.

        A last row that may be a total is refused: past the head, no sums are kept.
        """
        if not self.is_whole and self._may_be_total():
            is_total(self._last, [as_text(it) for it in self.head.columns], is_whole=False)
        self.is_whole = True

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
        self.tally, self._last = Counter(), _NO_ROW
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
        bulk, self._last = Bulk(self.dialect, self._body), _NO_ROW
        for row in self._body.rows(self._records(lines, is_cut=is_cut), self.tally, is_cut=is_cut):
            self._last = row
            yield row.cells
            if row.line == self._last_read:  # nothing is held back as a possible note
                for batch in bulk.batches(lines):
                    self._last = _NO_ROW  # no batch ends in a total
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
            dialect.backslashed and "quotes escaped with a backslash",
            dialect.padded and "spaces around quotes",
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
            raise ContentError(f"{self.name}: {error}") from None


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _column_names(header: Sequence[str]) -> list[str]:
    """Name columns as pandas does: a blank third name is `Unnamed: 2`, and a second `a` is `a.1`."""
    names = [name or f"Unnamed: {position}" for position, name in enumerate(header)]
    taken = set(names)
    seen: Counter[str] = Counter()
    for position in sorted(range(len(names)), key=lambda position: not header[position]):
        name = names[position]
        if seen[name]:
            while f"{name}.{seen[name]}" in taken:
                seen[name] += 1
            names[position] = f"{name}.{seen[name]}"
            taken.add(names[position])
        seen[name] += 1
    return names


def _connector_names(head: bytes, usual: str) -> list[str]:
    """The names that OpenMetadata's Datalake connector gives, however wrong, so that its tables can be adopted.

    It takes the first line for the header, splits it by the extension's `usual` delimiter, and drops what is not UTF-8.
    """
    fields = _first_row(head, usual)
    if len(fields) == 1 and usual in fields[0]:  # it splits a quoted line once more
        fields = fields[0].split(usual)
    return _column_names([field.partition("\0")[0] for field in fields])  # pandas ends a name at UTF-16's first NUL


def _breaks(cell: str, encoding: str, delimiter: str) -> int:
    return len(_first_row(f"x{cell}x".replace("\n", "").replace("\r", "").encode(encoding), delimiter)) - 1


def _first_row(head: bytes, delimiter: str) -> list[str]:
    lines = io.TextIOWrapper(io.BytesIO(head), "utf-8-sig", errors="ignore", newline="")
    rows = csv_reader(lines, delimiter=delimiter, escapechar="\\")
    return next((row for row in rows if len(row) > 1 or "".join(row).strip(" \t")), [])
