"""Streams the rows of an .xlsx or .xlsm file. calamine would hold a whole sheet, and tells no number's format."""

import posixpath
import re
from array import array
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, partial
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import (
    COLUMNS,
    HIDDEN,
    NO_CELLS,
    UNCALCULATED,
    DecodedSheet,
    Merge,
    SheetRow,
)
from airflow_provider_omgov.sources.files.workbooks.decoding.values import adds_up_above, formatter, moment_text

_BUILT_IN = {
    **dict.fromkeys([*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81], "ymd"),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], "hs"),
    **dict.fromkeys([22, 77], "ymdhs"),
    **dict.fromkeys([46, 79], "[h]"),
}
"""What the formats that a file need not spell out show, by id."""
_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d{1,3}):([A-Z]+)(\d+)""")


class XlsxBook:
    def __init__(self, archive: ZipFile, decimal: str) -> None:
        self._archive, self._decimal = archive, decimal
        self._members = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}
        path = next(path for kind, path in self._links("").values() if kind == "officeDocument")
        self._book, self._parts = self._tree(path), self._links(path)
        self._space = self._book.tag.removesuffix("workbook")  # strict files have another namespace
        by_kind = dict(self._parts.values())
        self._formats = self._read_formats(by_kind.get("styles"))
        self._unread = self._elements(by_kind.get("sharedStrings", ""), "si")
        self._strings, self._ends = bytearray(), array("Q", [0])  # a fraction of what a list would take

    def sheets(self) -> Iterator[DecodedSheet]:
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            name = _unescaped(sheet.attrib["name"])
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if sheet.get("state", "visible") != "visible":
                yield DecodedSheet(name, HIDDEN)
            elif self._parts[link][0] != "worksheet":
                yield DecodedSheet(name, NO_CELLS)
            else:
                path = self._parts[link][1]
                yield DecodedSheet(name, None, self._rows(path), partial(self._merges, path))

    def _rows(self, path: str) -> Iterator[SheetRow]:
        value_tag, formula_tag, inline_tag = (self._space + it for it in ("v", "f", "is"))
        line, formats = 0, self._formats
        for row in self._elements(path, "row"):
            line, sums_above = int(row.get("r") or line + 1), False
            cells: list[str] = []
            position = -1
            for cell in row:
                position = _position(place.rstrip("0123456789")) if (place := cell.get("r")) else position + 1
                stored, kind = cell.findtext(value_tag), cell.get("t", "n")
                if (formula := cell.findtext(formula_tag)) is not None:
                    sums_above = sums_above or adds_up_above(formula, line)
                if stored:
                    text = (
                        formats.get(cell.get("s", "0"), formats[""])(stored)
                        if kind == "n"
                        else self._text(kind, stored)
                    )
                elif (inline := cell.find(inline_tag)) is not None:
                    text = self._rich_text(inline)
                elif formula is not None and (kind != "str" or stored is None):
                    text = UNCALCULATED
                else:
                    continue
                if position == len(cells):
                    cells.append(text)
                else:
                    cells += [""] * (position + 1 - len(cells))
                    cells[position] = text
            yield SheetRow(line, cells, sums_above)

    def _text(self, kind: str, stored: str) -> str:
        if kind == "s":
            index, ends = int(stored), self._ends
            while len(ends) <= index + 1:  # only as far as needed, so that a look at the top rows is quick
                self._strings += self._rich_text(next(self._unread)).encode()
                ends.append(len(self._strings))
            return self._strings[ends[index] : ends[index + 1]].decode()
        if kind == "b":
            return "TRUE" if stored in ("1", "true") else "FALSE"
        if kind == "d" and "T" in stored[1:]:
            return moment_text(datetime.fromisoformat(stored.removesuffix("Z"))).removesuffix(" 00:00:00")
        return _unescaped(stored)

    def _rich_text(self, item: Element) -> str:
        """The text of all runs, without the phonetic ones that Japanese Excel adds."""
        text_tag, run_tag = f"{self._space}t", f"{self._space}r"
        runs = (it.findtext(text_tag, "") for it in item.findall(run_tag))
        return _unescaped(item.findtext(text_tag, "") + "".join(runs))

    def _merges(self, path: str) -> list[Merge]:
        """Those near the top. They are listed below the last row, and a search gets there far sooner than a parser."""
        found: set[tuple[bytes, ...]] = set()
        with self._archive.open(self._members[path]) as stream:
            block = b""
            while more := stream.read(2**20):
                block = block[-64:] + more
                found.update(it.groups() for it in _MERGE.finditer(block) if it.end() < len(block))
        return [(int(top), _position(a.decode()), int(end), _position(b.decode())) for a, top, b, end in found]

    def _read_formats(self, path: str | None) -> dict[str, Callable[[str], str]]:
        """How to write a number, by its cell's style."""
        is_1904 = any(it.get("date1904") in ("1", "true") for it in self._book.iterfind("{*}workbookPr"))
        made = cache(partial(formatter, decimal=self._decimal, is_1904=is_1904))
        styles = self._tree(path) if path in self._members else Element("none")
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN | {int(it.attrib["numFmtId"]): it.get("formatCode", "") for it in own}
        used = (codes.get(int(it.get("numFmtId", 0)), "") for it in styles.iterfind("{*}cellXfs/{*}xf"))
        return {"": made(""), **{str(index): made(code) for index, code in enumerate(used)}}

    def _elements(self, path: str, name: str) -> Iterator[Element]:
        tag = self._space + name
        with self._archive.open(self._members[path]) as stream:
            parent = None
            for event, element in iterparse(stream, ("start", "end")):
                if element.tag != tag:
                    if parent is None and element.tag.endswith(("sheetData", "sst")):
                        parent = element
                elif event == "end" and parent is not None:
                    yield element
                    parent.clear()
        if parent is None:
            raise ValueError("not a sheet")

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this one refers to, by id."""
        folder, name = posixpath.split(path)
        return {
            it.attrib["Id"]: (
                it.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, it.attrib["Target"])).lstrip("/").lower(),
            )
            for it in self._tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def _tree(self, path: str) -> Element:
        with self._archive.open(self._members[path]) as stream:
            return parse(stream).getroot()


@cache
def _position(letters: str) -> int:
    position = (_position(letters[:-1]) + 1) * 26 if letters[:-1] else 0
    if not ("A" <= letters[-1] <= "Z" and (position := position + ord(letters[-1]) - ord("A")) < COLUMNS):
        raise ValueError("not a column")
    return position


def _unescaped(text: str) -> str:
    """Excel writes a character that XML cannot hold as `_x000D_`."""
    if "_x" not in text:
        return text
    return _ESCAPES.sub(lambda it: bytes.fromhex(re.sub("[_x]", "", it[0])).decode("utf-16-be", "replace"), text)
