"""Streams the rows of an .ods file. calamine would hold every sheet, and drops errors and leading zeros."""

import re
from collections.abc import Iterator
from datetime import timedelta
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import (
    COLUMNS,
    HIDDEN,
    PROTECTED,
    REPEATED_CELLS,
    ROW_CHARACTERS,
    UNCALCULATED,
    DecodedSheet,
    Merge,
    RefusedWorkbookError,
    SheetRow,
)
from airflow_provider_omgov.sources.files.workbooks.decoding.values import (
    adds_up_above,
    duration_text,
    stored_number_text,
)

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{it}:1.0}}" for it in ("office", "style", "table", "text")
)
_SHEET, _ROW, _CELL = (_TABLE + it for it in ("table", "table-row", "table-cell"))
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_CODE = re.compile(r"\(?0[-() \d]*\d|[\d() ]+(-\d+)+")
_TRUTHS = {"of:=TRUE()": "TRUE", "of:=FALSE()": "FALSE"}
_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}


class OdsBook:
    def __init__(self, archive: ZipFile, decimal: str) -> None:
        manifest = "META-INF/manifest.xml"
        if manifest in archive.namelist() and b"encryption-data" in archive.read(manifest):
            raise RefusedWorkbookError(PROTECTED)
        self._decimal, self._repeated = decimal, 0
        self._events = iterparse(archive.open("content.xml"), ("start", "end"))

    def sheets(self) -> Iterator[DecodedSheet]:
        hidden = set()
        for event, element in self._events:
            if event == "end" and element.tag == f"{_STYLE}style":
                if any(it.get(f"{_TABLE}display") == "false" for it in element):
                    hidden.add(element.get(f"{_STYLE}name"))
            elif event == "start" and element.tag == _SHEET:
                rows = self._row_elements(element)
                merges: list[Merge] = []
                why = HIDDEN if element.get(f"{_TABLE}style-name") in hidden else None
                yield DecodedSheet(element.attrib[f"{_TABLE}name"], why, self._rows(rows, merges), merges.copy)
                for _ in rows:  # all sheets are in one stream
                    pass

    def _row_elements(self, sheet: Element) -> Iterator[Element]:
        for event, element in self._events:
            if element is sheet:
                sheet.clear()
                return
            if event == "end" and element.tag == _ROW:
                yield element
                element.clear()
        raise ValueError("the sheet does not end")

    def _rows(self, elements: Iterator[Element], merges: list[Merge]) -> Iterator[SheetRow]:
        line = 1
        for row in elements:
            cells: list[str] = []
            position, sums_above = 0, False
            for cell in row:
                times = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if cell.tag == _CELL and (text := self._text(cell)):  # the others are covered by a merged cell
                    if position + times > COLUMNS:
                        raise RefusedWorkbookError(f"row {line} passes the limit of {COLUMNS:,} columns; exclude it")
                    cells += [""] * (position - len(cells)) + [text] * times
                    if formula := cell.get(f"{_TABLE}formula"):
                        sums_above = sums_above or adds_up_above(formula.partition("=")[2], line)
                    if line < 1000:
                        down, across = (int(cell.get(f"{_TABLE}number-{it}-spanned", 1)) for it in ("rows", "columns"))
                        merges += [(line, position, line + down - 1, position + across - 1)] * (down * across > 1)
                position += times
            times = int(row.get(f"{_TABLE}number-rows-repeated", 1))
            self._repeated += (times - 1) * len(cells)
            if self._repeated > REPEATED_CELLS:
                raise RefusedWorkbookError(
                    f"row {line} is repeated past the limit of {REPEATED_CELLS:,} cells; clear it, or exclude it"
                )
            yield from (SheetRow(line + it, cells, sums_above) for it in range(times if cells else 0))
            line += times

    def _text(self, cell: Element) -> str:
        kind = cell.get(f"{_OFFICE}value-type")
        shown = "\n".join(map(_written, cell.findall(f"{_TEXT}p")))
        if (formula := cell.get(f"{_TABLE}formula")) in _TRUTHS:  # as LibreOffice saves those of an Excel file
            return _TRUTHS[formula]
        if kind in ("float", "percentage", "currency") and (stored := cell.get(f"{_OFFICE}value")):
            text = stored_number_text(stored, self._decimal)
            is_code = _CODE.fullmatch(shown) and re.sub(r"\D", "", shown).lstrip("0") == text.lstrip("0")
            return shown if is_code or shown.startswith(("Err:", "#DIV", "#N", "#REF", "#VALUE")) else text
        if kind == "date":
            return cell.attrib[f"{_OFFICE}date-value"].replace("T", " ")
        if kind == "time" and (found := _DURATION.fullmatch(cell.attrib[f"{_OFFICE}time-value"])):
            days, hours, minutes, seconds = (float(it or 0) for it in found.groups()[1:])
            span = timedelta(days, round(seconds, 3), hours=hours, minutes=minutes)
            return duration_text(-span if found[1] else span)
        if kind == "boolean":
            return cell.attrib[f"{_OFFICE}boolean-value"].upper()
        is_uncalculated = not len(cell) and kind != "string" and formula
        return UNCALCULATED if is_uncalculated else cell.get(f"{_OFFICE}string-value") or shown


def _written(element: Element) -> str:
    if element.tag in _SPACES:
        return _SPACES[element.tag] * min(int(element.get(f"{_TEXT}c", 1)), ROW_CHARACTERS + 1)
    return (element.text or "") + "".join(_written(it) + (it.tail or "") for it in element)
