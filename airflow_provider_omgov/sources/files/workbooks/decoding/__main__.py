"""Decodes one workbook within limits, in a process that has no credentials and writes no file.

It reads a request and the file from stdin. Each of its messages is a line of JSON, then `size` bytes.
"""

import json
import os
import resource
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from airflow_provider_omgov.sources.files.workbooks.decoding import sheets
from airflow_provider_omgov.sources.files.workbooks.decoding.book import CalamineBook
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import RefusedWorkbookError, SheetRow

_CHUNK_CHARACTERS = 2**18


def _send(content: bytes = b"", **message: Any) -> None:
    sys.stdout.buffer.write(json.dumps(message | {"size": len(content)}).encode() + b"\n" + content)
    sys.stdout.buffer.flush()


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


def _send_sheet(book: CalamineBook, index: int, most_chunks: int) -> None:
    is_cut = False
    for count, (chunk, is_cut) in enumerate(_chunks(book.rows(index)), 1):  # noqa: B007
        _send(zlib.compress(json.dumps(chunk, separators=(",", ":")).encode(), 1), chunk=True)
        if count == most_chunks:
            break
    _send(is_cut=is_cut, merges=sorted(book.merges)[: sheets.MERGES])


def _why(error: BaseException) -> str:
    """A library's own words may quote a cell."""
    if isinstance(error, RefusedWorkbookError):
        return str(error)
    if isinstance(error, MemoryError) or "limit exceeded" in str(error).lower():
        os.abort()  # as calamine does: there may be no room left for a message
    return f"is damaged, or protected by a password; {sheets.RESAVE}"


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    seconds = request["seconds"]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (sheets.MEMORY_BYTES, sheets.MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    try:
        book = CalamineBook(sys.stdin.buffer.read(request["size"]), request["decimal"])
        for index, (name, skipped) in list(enumerate(book.skipped.items()))[request["first"] :]:
            _send(sheet=name, skipped=skipped)
            try:
                if not skipped:
                    _send_sheet(book, index, request["chunks"])
            except BaseException as error:  # a panic in calamine is no Exception
                _send(problem=_why(error))
        _send(done=None)
    except BaseException as error:
        _send(done=_why(error))


if __name__ == "__main__":
    main()
