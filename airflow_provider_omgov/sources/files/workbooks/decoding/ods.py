"""Makes text of those cells of an .ods file that calamine would lose something of, such as a code's zeros."""

import re
from datetime import timedelta
from zipfile import ZipFile

from airflow_provider_omgov.sources.files.workbooks.decoding.archives import blocks, packed
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import PROTECTED, UNCALCULATED, RefusedWorkbookError
from airflow_provider_omgov.sources.files.workbooks.decoding.values import duration_text

_MANIFEST = "META-INF/manifest.xml"
_CELL = re.compile(
    rb"<table:table-cell(?=[^>]*(?:table:formula|time-value|>\s*<text:p>(?:\(?0\d|[\d() ]+-\d)"
    rb'|"float"[^>]*>\s*<text:p>[A-Za-z]))'
    rb"(\s[^>]*?)(/?)>(?=(?:\s*<text:p>([^<]*))?)"
)
_UNTYPED = re.compile(rb"<table:table-cell(?![^>]*office:value-type)(?=[^>]*(?<!/)>\s*<text:p>)")
"""Matches text that does not say so, which calamine would leave out."""
_ATTRIBUTE = re.compile(r'([\w:-]+)="([^"]*)"')
_CODE = re.compile(r"\(?0[-() \d]*\d|[\d() ]+(-\d+)+|[A-Za-z]+-?\d{3,}")
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")


def marked_ods(archive: ZipFile) -> bytes:
    if b"encryption-data" in (manifest := archive.read(_MANIFEST)):
        raise RefusedWorkbookError(PROTECTED)
    rows = blocks(archive.open("content.xml"), b"</table:table-row>")
    content = (_CELL.sub(_marked, _UNTYPED.sub(rb'\g<0> office:value-type="string"', it)) for it in rows)
    return packed({"mimetype": [archive.read("mimetype")], _MANIFEST: [manifest], "content.xml": content})


def _marked(cell: re.Match[bytes]) -> bytes:
    attributes = dict(_ATTRIBUTE.findall(cell[1].decode()))
    if not (text := _text(attributes, (cell[3] or b"").decode(), is_empty=bool(cell[2]))):
        return cell[0]
    repeats = attributes.get("table:number-columns-repeated", "1")
    tag = f'<table:table-cell table:number-columns-repeated="{repeats}" office:string-value="{text}"'
    return tag.encode() + cell[2] + b">"


def _text(attributes: dict[str, str], shown: str, *, is_empty: bool) -> str | None:
    formula = attributes.get("table:formula")
    if formula in ("of:=TRUE()", "of:=FALSE()"):  # as LibreOffice saves the booleans of an Excel file
        return formula[4:-2]
    if attributes.get("calcext:value-type") == "error":
        return shown.replace('"', "&quot;")
    if formula and is_empty and not any(it.startswith("office:") for it in attributes):
        return UNCALCULATED
    if found := _DURATION.fullmatch(attributes.get("office:time-value", "")):
        span = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=round(float(found[4]), 3))
        return duration_text(-span if found[1] else span)
    digits = re.sub(r"\D", "", shown).lstrip("0") or "0"
    return shown if _CODE.fullmatch(shown) and digits == attributes.get("office:value") else None
