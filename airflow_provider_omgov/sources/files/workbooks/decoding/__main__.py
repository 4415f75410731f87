"""Decodes one workbook within limits, in a process that has no credentials and writes no file.

It reads a request from stdin. Each of its messages is a line of JSON, then as many bytes as its `size` says.
"""

import io
import json
import os
import resource
import sys
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding import sheets
from airflow_provider_omgov.sources.files.workbooks.decoding.ods import OdsBook
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import DecodedSheet, RefusedWorkbookError, SheetRow
from airflow_provider_omgov.sources.files.workbooks.decoding.xlsx import XlsxBook

_BLOCK_BYTES = 2**20
_CHUNK_CHARACTERS = 2**18
_RESAVE = "open it in a spreadsheet and save it as .xlsx, or exclude it"


def _send(content: bytes = b"", **message: Any) -> None:
    sys.stdout.buffer.write(json.dumps(message | {"size": len(content)}).encode() + b"\n" + content)
    sys.stdout.buffer.flush()


class _ParentsFile(io.RawIOBase):
    """The workbook, whose blocks the parent fetches when they are asked for."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0
        self._block = lru_cache(8)(self._fetch)

    def _fetch(self, start: int) -> bytes:
        _send(read=[start, size := min(_BLOCK_BYTES, self._size - start)])
        return sys.stdin.buffer.read(size)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        offset = self._position % _BLOCK_BYTES
        data = self._block(self._position - offset)[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _sheets(size: int, decimal: str) -> Iterator[DecodedSheet]:
    """The content tells the format, as people rename files."""
    file = io.BufferedReader(_ParentsFile(size))
    start = file.read(512)
    if start.startswith(b"PK"):
        archive = ZipFile(file)
        if sum(it.file_size for it in archive.infolist()) > max(sheets.UNPACKED_BYTES, sheets.UNPACKED_TIMES * size):
            raise RefusedWorkbookError(
                f"unpacks to more than the limit of {sheets.UNPACKED_TIMES} times its size; exclude it"
            )
        if {"content.xml", "encrypted-package"} & set(archive.namelist()):
            return OdsBook(archive, decimal).sheets()
        if "xl/workbook.bin" not in archive.namelist():
            return XlsxBook(archive, decimal).sheets()
    elif not start:
        raise RefusedWorkbookError("is empty; fill it, or exclude it")
    elif start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"<", b"MIME-")):
        raise RefusedWorkbookError(f"is HTML or XML, not a workbook; {_RESAVE}")
    elif not start.startswith(b"\xd0\xcf\x11\xe0"):
        raise RefusedWorkbookError(f"is not a workbook; rename it to .csv if it is such text, or {_RESAVE}")
    from airflow_provider_omgov.sources.files.workbooks.decoding.binary import BinaryBook

    file.seek(0)
    return BinaryBook(file.read(size), decimal).sheets()


def _chunks(rows: Iterator[SheetRow]) -> Iterator[tuple[list[SheetRow], bool]]:
    """The rows that hold something, the top rows first, and with each chunk whether more follow."""
    chunk: list[SheetRow] = []
    size, is_top, width, cells = 0, True, 0, 0
    for row in rows:
        if not (text := "".join(row.cells)).strip():
            continue
        if len(text) > sheets.ROW_CHARACTERS:
            raise RefusedWorkbookError(
                f"row {row.line} is longer than the limit of {sheets.ROW_CHARACTERS:,} characters; exclude the sheet"
            )
        if (cells := cells + (width := max(width, len(row.cells)))) > sheets.SHEET_CELLS:
            raise RefusedWorkbookError(
                f"row {row.line} passes the limit of {sheets.SHEET_CELLS:,} cells; clear far columns, or split it"
            )
        if size >= _CHUNK_CHARACTERS or (is_top and len(chunk) == sheets.TOP_ROWS):
            yield chunk, True
            chunk, size, is_top = [], 0, False
        chunk.append(row)
        size += len(text) + len(row.cells)
    if chunk:
        yield chunk, False


def _send_sheet(sheet: DecodedSheet, most_chunks: int) -> None:
    is_cut = False
    for count, (chunk, is_cut) in enumerate(_chunks(sheet.rows), 1):  # noqa: B007
        _send(zlib.compress(json.dumps(chunk, separators=(",", ":")).encode(), 1), chunk=True)
        if count == most_chunks:
            break
    _send(is_cut=is_cut, merges=[] if is_cut and most_chunks == 1 else sorted(sheet.merges())[: sheets.MERGES])


def _why(error: BaseException) -> str:
    """A library's own words may quote a cell."""
    if isinstance(error, RefusedWorkbookError):
        return str(error)
    if isinstance(error, MemoryError):
        os.abort()  # as calamine does: there may be no room left for a message
    return f"is damaged, or protected by a password; {_RESAVE}"


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    seconds = request["seconds"]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (sheets.MEMORY_BYTES, sheets.MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    try:
        for sheet in _sheets(request["size"], request["decimal"]):
            _send(sheet=sheet.name, skipped=sheet.skipped)
            try:
                if not sheet.skipped:
                    _send_sheet(sheet, request["chunks"])
            except Exception as error:
                _send(problem=_why(error))
        _send(done=None)
    except BaseException as error:  # a panic in calamine is no Exception
        _send(done=_why(error))


if __name__ == "__main__":
    main()
