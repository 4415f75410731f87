"""Cuts an .xlsx or .xlsm file into workbooks of one block of rows, as calamine holds all of a sheet that it reads.

Cells that calamine would lose something of, such as a code's zeros, become text on the way.
"""

import posixpath
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding.archives import BLOCK_BYTES, blocks, packed, with_member
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import UNCALCULATED
from airflow_provider_omgov.sources.files.workbooks.decoding.values import (
    Formatter,
    adds_up_above,
    code_formatter,
    early_date_text,
    shows_date,
)

_ASIAN_DATES = {str(it) for it in (*range(27, 37), *range(50, 59), *range(71, 79), 80, 81)}
"""Formats that a file need not spell out, and that calamine takes for plain numbers."""
_DATES = {"14", "15", "16", "17", "22", *_ASIAN_DATES}
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")


class XlsxBlocks:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}
        book = next(path for kind, path in self._links("").values() if kind == "officeDocument")
        links, tree = self._links(book), self._tree(book)
        self._is_1904 = any(it.get("date1904") in ("1", "true") for it in tree.iterfind("{*}workbookPr"))
        self._sheets = [
            next((links[value][1] for key, value in sheet.items() if key.endswith("}id") and value in links), "")
            for sheet in tree.iterfind("{*}sheets/{*}sheet")
        ]
        wanted = {book, *(path for kind, path in links.values() if kind == "sharedStrings"), "xl/sharedstrings.xml"}
        shared = [name for path, name in self._names.items() if path in wanted or path.endswith(".rels")]
        members = {name: blocks(archive.open(name), b">") for name in shared}
        path = next((path for kind, path in links.values() if kind == "styles"), "xl/styles.xml")
        styles = archive.read(self._names[path]) if path in self._names else b"<styleSheet/>"
        self.without_sheets = packed({**members, self._names.get(path, path): [self._read_styles(styles)]})
        # The shared text is read again with each block, so much of it calls for larger blocks.
        self._size = min(max(BLOCK_BYTES, *(archive.getinfo(it).file_size for it in shared)), 2 * BLOCK_BYTES)

    def of_sheet(self, index: int) -> Iterator[tuple[bytes, set[int]]]:
        """Yield each workbook, and those of its rows with a formula that adds up the cells above."""
        name = self._names[self._sheets[index]]
        start = self._archive.open(name).read(BLOCK_BYTES)
        if not (found := re.search(rb"<((?:\w+:)?)sheetData\s*>", start)):
            yield with_member(self.without_sheets, name, self._archive.read(name)), set()
            return
        prefix, opening = found[1], start[: found.end()]
        row_end, data_end = b"</%brow>" % prefix, b"</%bsheetData>" % prefix
        (rest,) = deque(blocks(self._archive.open(name), row_end), maxlen=1)
        closing = rest[rest.index(data_end) :]  # it lists the merged cells
        (stream := self._archive.open(name)).read(len(opening))
        for rows in blocks(stream, row_end, self._size):
            if rows.endswith(row_end):
                marked, sums = self._marked(rows, prefix)
                yield with_member(self.without_sheets, name, opening + marked + closing), sums

    def _marked(self, rows: bytes, prefix: bytes) -> tuple[bytes, set[int]]:
        def cells(pattern: bytes) -> re.Pattern[bytes]:
            return re.compile(re.sub(rb"(</?)(?=[cfv])", rb"\1" + prefix, pattern))

        def as_text(cell: re.Match[bytes], text: str, kinds: tuple[bytes, ...] = (b"n",)) -> bytes:
            if (kind := _TYPE.search(cell[1])) and kind[1] not in kinds:
                return cell[0]
            attributes = _TYPE.sub(b"", cell[1])
            return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (prefix, attributes, prefix, text.encode(), prefix, prefix)

        formula = rb"\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*"
        sums = set()
        if b"<%bf" % prefix in rows:
            for line, text in cells(rb"""<c\s[^>]*\br=["'][A-Z]+(\d+)[^>]*>\s*<f\b[^>]*>(SU[^<]*)""").findall(rows):
                sums.update([int(line)] * adds_up_above(text.decode(), int(line)))
            rows = cells(rb"<c\b([^>]*)>%b(<v\s*/>|<v></v>)?\s*</c>" % formula).sub(
                lambda it: as_text(it, UNCALCULATED, (b"n",) if it[2] else (b"n", b"str", b"b", b"e")), rows
            )
        if b' t="e"' in rows:  # errors, which python-calamine 0.8 leaves out
            rows = cells(rb'(<c\b[^>]* t=)"e"').sub(rb'\1"str"', rows)

        def formatted(formatters: dict[bytes, Formatter], number: bytes) -> bytes:
            styled = rb"""<c\b([^>]*\ss=["'](%b)["'][^>]*)>""" % b"|".join(formatters)
            found = cells(styled + rb"(?:%b|\s*)<v>%b</v>\s*</c>" % (formula, number))
            return found.sub(lambda it: as_text(it, formatters[it[2]](it[3].decode())), rows)

        if self._codes:
            rows = formatted(self._codes, rb"(\d+)(?:\.0)?")
        if self._dates and b"v>-" in rows:  # calamine gives only the time of a day before 1900
            rows = formatted(self._dates, rb"(-\d{1,6}(?:\.\d+)?)")
        if cells(rb"<v>\d{16,}</v>").search(rows):  # more digits than a float has
            rows = cells(rb"<c\b([^>]*)>\s*<v>(\d{16,})</v>\s*</c>").sub(lambda it: as_text(it, it[2].decode()), rows)
        return rows, sums

    def _read_styles(self, styles: bytes) -> bytes:
        """Note the styles that show codes or dates, and return all with dates that calamine knows."""
        tree = fromstring(styles)
        own = {it.get("numFmtId"): it.get("formatCode", "") for it in tree.iterfind("{*}numFmts/{*}numFmt")}
        numbers = (it.get("numFmtId") for it in tree.iterfind("{*}cellXfs/{*}xf"))
        used = [own.get(it, "ymd" if it in _DATES else "") for it in numbers]
        made = {code: code_formatter(code) for code in set(used)}
        early = partial(early_date_text, is_1904=self._is_1904)
        self._codes = {b"%d" % style: found for style, code in enumerate(used) if (found := made[code])}
        self._dates: dict[bytes, Formatter] = {
            b"%d" % style: early for style, code in enumerate(used) if shows_date(code)
        }
        dates = "|".join(_ASIAN_DATES - set(own)) or "22"
        return re.sub(f'numFmtId="(?:{dates})"'.encode(), b'numFmtId="22"', styles)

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
        return fromstring(self._archive.read(self._names[path]))
