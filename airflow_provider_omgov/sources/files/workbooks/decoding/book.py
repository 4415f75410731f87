"""Reads a workbook of any format with calamine.

Not through pandas, which turns each error into a null, and holds every cell of a sheet as a Python object.
"""

import inspect
import io
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from airflow_provider_omgov.sources.files.workbooks.decoding import sheets
from airflow_provider_omgov.sources.files.workbooks.decoding.binary import CodeCells
from airflow_provider_omgov.sources.files.workbooks.decoding.ods import marked_ods
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import Merge, RefusedWorkbookError, SheetRow
from airflow_provider_omgov.sources.files.workbooks.decoding.values import duration_text, moment_text, number_text
from airflow_provider_omgov.sources.files.workbooks.decoding.xlsx import XlsxBlocks


class CalamineBook:
    def __init__(self, content: bytes, decimal: str) -> None:
        self._texts: dict[type, Callable[[Any], str]] = {
            str: str,
            bool: lambda it: str(it).upper(),
            int: str,
            float: partial(number_text, decimal=decimal),
            timedelta: duration_text,
            **dict.fromkeys([date, datetime, time], moment_text),
        }
        self._blocks, self._is_ods = None, False
        archive = _archive(content)  # the content tells the format, as people rename files
        if archive and {"content.xml", "encrypted-package"} & set(archive.namelist()):
            content, self._is_ods = marked_ods(archive), True
        elif archive and "xl/workbook.bin" not in archive.namelist():
            self._blocks = XlsxBlocks(archive)
            content = self._blocks.without_sheets
        self._book = _opened(content)
        self._codes = None if self._blocks or self._is_ods else CodeCells(content)
        self.skipped = {it.name: _why_skipped(it) for it in self._book.sheets_metadata}
        """Why each sheet is not to be read, or None, by its name."""
        self.merges: list[Merge] = []
        """Those of the sheet whose rows are being read."""
        if self._blocks:
            self._book.close()

    def rows(self, index: int) -> Iterator[SheetRow]:
        self.merges, line = [], 0
        codes = self._codes.of_sheet(index) if self._codes else {}
        for sheet, sums in self._parts(index):
            if sheet.start is None:
                continue
            if not (line or self._is_ods):
                self.merges = [(top + 1, a, end + 1, b) for (top, a), (end, b) in sheet.merged_cell_ranges or ()]
            top, left = sheet.start
            first = top + 1 if top >= line else line + top + 1  # a writer need not number its rows
            if self._blocks:
                found = _call(sheet.to_python, preserve_errors=True)
            else:  # one at a time, which starts at the sheet's first row
                found = islice(_call(sheet.iter_rows, preserve_errors=True), top, None)
            for line, values in enumerate(found, first):
                cells = [""] * left + [self._texts.get(type(it), _error_text)(it) for it in values]
                for column, formatters in codes.items():
                    if line - 1 in formatters and column < len(cells):
                        cells[column] = formatters[line - 1](cells[column])
                while cells and not cells[-1]:
                    cells.pop()
                yield SheetRow(line, cells, line in sums)
            del sheet, found  # before the next block is read

    def _parts(self, index: int) -> Iterator[tuple[Any, set[int]]]:
        """Yield the sheet, or each block of it, with the rows that add up those above."""
        if not self._blocks:
            yield _call(self._book.get_sheet_by_index, index, load_merged_cells=not self._is_ods), set()
            return
        for content, sums in self._blocks.of_sheet(index):
            with _opened(content) as book:
                yield _call(book.get_sheet_by_index, index, load_merged_cells=True), sums


def _archive(content: bytes) -> ZipFile | None:
    """The file as a ZIP archive, or None if it is an .xls file. Anything else is refused."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return None
    if not content:
        raise RefusedWorkbookError("is empty; fill it, or exclude it")
    if content[:512].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"<", b"MIME-")):
        raise RefusedWorkbookError(f"is HTML or XML, not a workbook; {sheets.RESAVE}")
    if not content.startswith(b"PK"):
        raise RefusedWorkbookError(f"is not a workbook; rename it to .csv if it is such text, or {sheets.RESAVE}")
    archive = ZipFile(io.BytesIO(content))
    if sum(it.file_size for it in archive.infolist()) > max(
        sheets.UNPACKED_BYTES, sheets.UNPACKED_TIMES * len(content)
    ):
        raise RefusedWorkbookError(
            f"unpacks to more than the limit of {sheets.UNPACKED_TIMES} times its size; exclude it"
        )
    return archive


def _opened(content: bytes) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in content:
            raise RefusedWorkbookError(sheets.PROTECTED) from None
        raise RefusedWorkbookError(
            f"is damaged, or has more than {sheets.SHEET_CELLS:,} cells; {sheets.RESAVE}"
        ) from None


def _why_skipped(sheet: Any) -> str | None:
    if sheet.visible != SheetVisibleEnum.Visible:
        return "it is hidden"
    return None if sheet.typ == SheetTypeEnum.WorkSheet else "it is a chart, a dialog or a macro sheet"


def _error_text(error: Any) -> str:
    return str(error.value)


def _call(method: Callable[..., Any], *arguments: int, **options: bool) -> Any:
    """Call it with those options that this version of calamine has."""
    known = inspect.signature(method).parameters
    return method(*arguments, **{name: value for name, value in options.items() if name in known})
