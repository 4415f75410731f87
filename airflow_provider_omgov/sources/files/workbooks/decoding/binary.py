"""Finds the cells of an .xls or .xlsb file whose format shows a number as a code, which calamine does not tell.

Such a number is a postal code or a telephone number, and without its zeros it would not be recognised as one.
"""

import io
import posixpath
from array import array
from collections.abc import Iterator
from itertools import count
from struct import unpack_from
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding.values import Formatter, code_formatter

StyledCell = tuple[int, int, int]
"""A number's row and column, from 0, and its style."""

_XLS_SHEET, _XLS_FORMAT, _XLS_STYLE, _XLS_BEGIN, _XLS_END, _XLS_NUMBER_RUN = 0x85, 0x41E, 0xE0, 0x809, 0x0A, 0xBD
_XLS_NUMBERS = (0x06, 0x203, 0x27E)
_XLSB_ROW, _XLSB_FORMAT, _XLSB_STYLE, _XLSB_SHEET, _XLSB_CELL_STYLES = 0, 44, 47, 156, 617
_XLSB_NUMBERS = (2, 5, 9)
_LAST_SECTOR = 0xFFFFFFFA


class CodeCells:
    def __init__(self, content: bytes) -> None:
        self._codes: dict[int, str] = {}
        self._styles: list[int] = []  # each one's format
        self._sheets: list[Iterator[StyledCell]] = []
        if content.startswith(b"PK"):
            self._read_xlsb(ZipFile(io.BytesIO(content)))
        else:
            self._read_xls(_workbook_stream(content))
        made = {number: code_formatter(code) for number, code in self._codes.items()}
        self._formatters = {style: found for style, it in enumerate(self._styles) if (found := made.get(it))}

    def of_sheet(self, index: int) -> dict[int, dict[int, Formatter]]:
        """By column, then by row."""
        found: dict[int, dict[int, Formatter]] = {}
        for row, column, style in self._sheets[index] if self._formatters else ():
            if style in self._formatters:
                found.setdefault(column, {})[row] = self._formatters[style]
        return found

    def _read_xls(self, stream: bytes) -> None:
        is_unicode = stream[4:6] == b"\x00\x06"  # since Excel 97
        for kind, data in _xls_records(stream, 0):
            if kind == _XLS_FORMAT:
                text = data[5:].decode("utf-16-le" if data[4] & 1 else "latin-1", "replace") if is_unicode else ""
                self._codes[unpack_from("<H", data)[0]] = text if is_unicode else data[3:].decode("latin-1")
            elif kind == _XLS_STYLE:
                self._styles += unpack_from("<H", data, 2)
            elif kind == _XLS_SHEET:
                self._sheets.append(_xls_numbers(stream, *unpack_from("<I", data)))

    def _read_xlsb(self, archive: ZipFile) -> None:
        for kind, data in _xlsb_records(archive, "styles.bin") if "xl/styles.bin" in archive.namelist() else ():
            if kind == _XLSB_FORMAT:
                self._codes[unpack_from("<H", data)[0]] = _xlsb_text(data, 2)
            elif kind == _XLSB_CELL_STYLES:  # those before it are named styles
                self._styles.clear()
            elif kind == _XLSB_STYLE:
                self._styles += unpack_from("<H", data, 2)
        paths = {it.get("Id"): it.get("Target", "") for it in fromstring(archive.read("xl/_rels/workbook.bin.rels"))}
        for kind, data in _xlsb_records(archive, "workbook.bin"):
            if kind == _XLSB_SHEET and (link := _xlsb_text(data, 8)):
                self._sheets.append(_xlsb_numbers(archive, paths[link]))


def _xls_numbers(stream: bytes, start: int) -> Iterator[StyledCell]:
    for kind, data in _xls_records(stream, start):
        if kind in _XLS_NUMBERS:
            yield unpack_from("<HHH", data)
        elif kind == _XLS_NUMBER_RUN:
            row, first = unpack_from("<HH", data)
            for column, offset in enumerate(range(4, len(data) - 2, 6), first):
                yield row, column, unpack_from("<H", data, offset)[0]


def _xls_records(stream: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """The records of the part that starts there, without those of the charts inside it."""
    depth = 0
    while offset + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, offset)
        if not (depth := depth + (kind == _XLS_BEGIN) - (kind == _XLS_END)):
            return
        offset += 4 + size
        if depth == 1:
            yield kind, stream[offset - size : offset]


def _workbook_stream(content: bytes) -> bytes:
    """An .xls file is a small file system, in which tables chain the sectors of each stream."""
    size = 1 << content[30]
    directory, _, small_below, small_table, _, more, times = unpack_from("<7I", content, 48)
    sectors = memoryview(content)[size:]
    places = array("I", content[76:512])
    for _ in range(times if more < _LAST_SECTOR else 0):
        *found, more = array("I", bytes(sectors[more * size :][:size]))
        places.extend(found)
    table = array("I", b"".join(sectors[it * size :][:size] for it in places if it < _LAST_SECTOR))
    entries = _chain(sectors, table, size, directory)
    for offset in range(0, len(entries), 128):
        if entries[offset : offset + 64].decode("utf-16-le", "replace").lower().startswith(("workbook\0", "book\0")):
            start, length = unpack_from("<II", entries, offset + 116)
            if length >= small_below:
                return _chain(sectors, table, size, start)
            small = memoryview(_chain(sectors, table, size, *unpack_from("<I", entries, 116)))
            return _chain(small, array("I", _chain(sectors, table, size, small_table)), 64, start)
    raise ValueError("no workbook")


def _chain(sectors: memoryview, table: "array[int]", size: int, sector: int) -> bytes:
    parts: list[memoryview] = []
    while sector < len(table) and len(parts) < len(table):
        parts.append(sectors[sector * size :][:size])
        sector = table[sector]
    return b"".join(parts)


def _xlsb_numbers(archive: ZipFile, path: str) -> Iterator[StyledCell]:
    row = 0
    for kind, data in _xlsb_records(archive, path):
        if kind == _XLSB_ROW:
            (row,) = unpack_from("<I", data)
        elif kind in _XLSB_NUMBERS:
            column, style = unpack_from("<II", data)
            yield row, column, style & 0xFFFFFF


def _xlsb_records(archive: ZipFile, path: str) -> Iterator[tuple[int, bytes]]:
    with io.BufferedReader(archive.open(posixpath.join("xl", path).lstrip("/"))) as stream:  # type: ignore[type-var]

        def number() -> int:
            found = 0
            for shift in count(0, 7):
                found |= ((byte := stream.read(1)[0]) & 0x7F) << shift
                if byte < 0x80:
                    break
            return found

        while stream.peek(1):
            yield number(), stream.read(number())


def _xlsb_text(data: bytes, offset: int) -> str:
    (length,) = unpack_from("<i", data, offset)
    return data[offset + 4 :][: 2 * max(length, 0)].decode("utf-16-le", "replace")
