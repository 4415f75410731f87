"""Reads .xls and .xlsb files with calamine."""

import inspect
import io
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from airflow_provider_omgov.sources.files.workbooks.decoding.codes import CodeCells
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import (
    HIDDEN,
    NO_CELLS,
    PROTECTED,
    DecodedSheet,
    Merge,
    RefusedWorkbookError,
    SheetRow,
)
from airflow_provider_omgov.sources.files.workbooks.decoding.values import duration_text, moment_text, number_text


class BinaryBook:
    def __init__(self, content: bytes, decimal: str) -> None:
        self._decimal = decimal
        self._merges: list[Merge] = []
        try:
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except CalamineError as error:
            if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in content:
                raise RefusedWorkbookError(PROTECTED) from None
            raise
        self._codes = CodeCells(content)

    def sheets(self) -> Iterator[DecodedSheet]:
        for index, sheet in enumerate(self._book.sheets_metadata):
            if sheet.visible != SheetVisibleEnum.Visible:
                yield DecodedSheet(sheet.name, HIDDEN)
            elif sheet.typ != SheetTypeEnum.WorkSheet:
                yield DecodedSheet(sheet.name, NO_CELLS)
            else:
                yield DecodedSheet(sheet.name, None, self._rows(index), lambda: self._merges)

    def _rows(self, index: int) -> Iterator[SheetRow]:
        sheet = _call(self._book.get_sheet_by_index, index, load_merged_cells=True)
        self._merges = [(top + 1, a, end + 1, b) for (top, a), (end, b) in sheet.merged_cell_ranges or ()]
        if sheet.start is None:
            return
        codes = self._codes.of_sheet(index)
        # They start at the first row, but at the first column in use.
        for row, values in enumerate(_call(sheet.iter_rows, preserve_errors=True)):
            cells = [""] * sheet.start[1] + [self._text(it) for it in values]
            for column, formatters in codes.items():
                if row in formatters and column < len(cells):
                    cells[column] = formatters[row](cells[column])
            yield SheetRow(row + 1, cells)

    def _text(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float):
            return number_text(value, self._decimal)
        if isinstance(value, date | time):
            return moment_text(value)
        return duration_text(value) if isinstance(value, timedelta) else value.value


def _call(method: Callable[..., Any], *arguments: int, **options: bool) -> Any:
    """Call it with those options that this version of calamine has."""
    known = inspect.signature(method).parameters
    return method(*arguments, **{name: value for name, value in options.items() if name in known})
