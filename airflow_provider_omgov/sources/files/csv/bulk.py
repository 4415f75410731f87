"""Rows as Arrow batches of text, in which an empty cell is null.

Arrow reads stretches of ordinary rows many times quicker than the csv module. But it is more lenient, and knows nothing
of notes or repeated headers. So it is only given text that both read alike, and its rows count only if none needs a
decision. All else is put back, for `records` and `body` to judge.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_provider_omgov.sources import arrays
from airflow_provider_omgov.sources.files.csv.body import Body, may_be_total
from airflow_provider_omgov.sources.files.csv.cell_ends import DIGITS, all_start_with, are_among
from airflow_provider_omgov.sources.files.csv.limits import CELL_CHARACTERS
from airflow_provider_omgov.sources.files.csv.records import Dialect, read_records
from airflow_provider_omgov.sources.files.csv.text import Lines

BLOCK_BYTES = CELL_CHARACTERS // 2  # no cell or row inside a block can be too long
_BATCH_CHARACTERS = 4 * 2**20
# Surely no white space. Not \pL, which takes longer to compile than a block takes to parse.
_VISIBLE = r"[!-~\xa1-\x{167f}\x{1681}-\x{1fff}\x{3001}-\x{10ffff}]"
_DIGIT = "[0-9]"
_SURE_STARTS = {_VISIBLE: bytes([*range(0x21, 0x7F), *range(0xC3, 0xE1), *range(0xE4, 0xF5)]), _DIGIT: DIGITS}
"""For each pattern, first bytes that show a cell to hold it."""


class Bulk:
    def __init__(self, dialect: Dialect, body: Body) -> None:
        self._dialect, self._body = dialect, body
        self._is_usable = not (dialect.spaced or dialect.padded) and (dialect.delimiter + dialect.quote).isascii()
        d, q = ("".join(f"\\x{{{ord(it):x}}}" for it in mark) for mark in (dialect.delimiter, dialect.quote))
        cell = rf"(?:[^{q}{d}\r\n][^{d}\r\n]*)?"
        cell = rf"(?:{q}(?:[^{q}\r]|{q}{q}|\r\n)*{q}|{cell})" if q else cell
        self._well_formed = rf"\A(?:{cell}(?:{d}{cell})*\r?\n)+"

    def batches(self, lines: Lines) -> Iterator[pa.RecordBatch]:
        """Yield rows up to the first block that Arrow cannot read to its end. Call it between two records."""
        while self._is_usable and (block := lines.take(BLOCK_BYTES)):
            try:
                used, rows = self._read(block)
            except pa.ArrowInvalid:  # bad bytes, or rows of different lengths
                used, rows = 0, []
            lines.put_back(block, used)
            yield from rows

    def _read(self, block: bytes) -> tuple[int, list[pa.RecordBatch]]:
        """Parse a block. Returns how many bytes were read, and their rows."""
        dialect, width = self._dialect, self._body.width
        marks = (dialect.escape, "\\" * dialect.backslashed, dialect.comment, dialect.fence)
        has_marks = any(mark and mark.encode() in block for mark in marks)
        if has_marks or len(block) > CELL_CHARACTERS or block.startswith((BOM_UTF8, b"\r", b"\n")):
            return 0, []
        if not (used := self._well_formed_bytes(block)):
            return 0, []
        first = next(read_records(TextIOWrapper(BytesIO(block), "latin-1", newline=""), dialect))
        names = [str(index) for index, _ in enumerate(first.cells)]
        table = csv.open_csv(  # on Python 3.10, read_csv searches the whole heap at each call
            arrays.copied(block[:used]),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=used + 1),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ).read_all()
        doubtful = zip(*(column.to_pylist() for column in self._doubtful(table).columns), strict=True)
        if len(names) < self._body.required or not all(
            self._body.is_ordinary([cell or "" for cell in cells]) for cells in doubtful
        ):
            return 0, []
        if may_be_total([column[-1].as_py() or "" for column in table.columns]):  # the file's last row, perhaps
            return 0, []
        columns = (table.columns + [pa.nulls(len(table), pa.string())] * (width - len(names)))[:width]
        rows = pa.table(columns, [str(index) for index in range(width)])
        return used, rows.to_batches()

    def _well_formed_bytes(self, block: bytes) -> int:
        """The length of the first rows, which the csv module and Arrow read alike."""
        if self._has_regular_marks(block):
            return len(block)
        return len(block) - len(pc.replace_substring_regex(pa.scalar(block), self._well_formed, "").as_py())

    def _has_regular_marks(self, block: bytes) -> bool:
        """Whether every line ends in a line feed, and every quote opens a cell, closes one or is doubled.

        It is true of most blocks, and takes a fifth of the time of the pattern, which allows more.
        """
        data, quote = np.frombuffer(block, np.uint8), self._dialect.quote.encode()
        if not block.endswith(b"\n") or (b"\r" in block and not are_among(data[1:][data[:-1] == ord("\r")], b"\n")):
            return False
        if not (quote and quote in block):
            return True
        quotes, beside = np.flatnonzero(data == ord(quote)), self._dialect.delimiter.encode() + quote + b"\r\n"
        neighbours = np.concatenate([data.take(quotes[::2] - 1), data.take(quotes[1::2] + 1)])
        return len(quotes) % 2 == 0 and are_among(neighbours, beside)

    def _doubtful(self, table: pa.Table) -> pa.Table:
        """Return the rows that need a closer look. Every row that is not ordinary is among them."""
        body, columns = self._body, table.columns
        doubts = [column.is_valid() for column in columns[body.width :]]
        if body.starts_with_value:  # a total
            doubts.append(pc.invert(_holds(columns[0], _DIGIT)))
        if min(len(body.header), len(columns)) > 1:
            doubts.append(pc.is_in(columns[1], arrays.of_texts(body.header[1:2])))
        # Blank rows and notes have nothing after their first cell.
        empty = pc.is_null(pa.nulls(len(table)))  # true of every row
        for column in columns[1 if body.width > 1 else 0 : body.width]:
            if not pc.any(empty).as_py():
                break
            empty = pc.and_not(empty, _holds(column, _VISIBLE))
        for doubt in doubts:
            empty = pc.or_(empty, doubt)
        return table.filter(empty)


def _holds(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    if all(all_start_with(it, _SURE_STARTS[pattern]) for it in column.chunks):
        return column.is_valid()
    return pc.and_kleene(column.is_valid(), pc.match_substring_regex(column, pattern))


def as_batches(found: Iterable[list[str] | pa.RecordBatch], width: int) -> Iterator[pa.RecordBatch]:
    """Gather single rows into batches, and pass batches on. At least one batch is yielded."""
    rows: list[list[str]] = []
    size, last = 0, None
    for last in found:
        if rows and (size >= _BATCH_CHARACTERS or not isinstance(last, list)):
            yield _batch(rows, width)
            rows, size = [], 0
        if isinstance(last, list):
            rows.append(last)
            size += sum(map(len, last)) + 16 * width  # even an empty cell takes room
        else:
            yield last
    if rows or last is None:
        yield _batch(rows, width)


def as_text(column: pa.ChunkedArray) -> list[str]:
    return [cell or "" for cell in column.to_pylist()]


def _batch(rows: list[list[str]], width: int) -> pa.RecordBatch:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return pa.record_batch(list(map(arrays.of_texts, columns)), [str(index) for index in range(width)])
