"""Reads .xls and .xlsb files with calamine."""

import inspect
import io
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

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

    def sheets(self) -> Iterator[DecodedSheet]:
        for sheet in self._book.sheets_metadata:
            if sheet.visible != SheetVisibleEnum.Visible:
                yield DecodedSheet(sheet.name, HIDDEN)
            elif sheet.typ != SheetTypeEnum.WorkSheet:
                yield DecodedSheet(sheet.name, NO_CELLS)
            else:
                yield DecodedSheet(sheet.name, None, self._rows(sheet.name), lambda: self._merges)

    def _rows(self, name: str) -> Iterator[SheetRow]:
        sheet = self._book.get_sheet_by_name(name)
        self._merges = [(top + 1, a, end + 1, b) for (top, a), (end, b) in sheet.merged_cell_ranges or ()]
        if sheet.start is None:
            return
        keeps_errors = "preserve_errors" in inspect.signature(sheet.iter_rows).parameters  # else they are empty
        rows = sheet.iter_rows(preserve_errors=True) if keeps_errors else sheet.iter_rows()
        for line, values in enumerate(rows, 1):  # they start at the first row, but at the first column in use
            yield SheetRow(line, [""] * sheet.start[1] + [self._text(it) for it in values])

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
