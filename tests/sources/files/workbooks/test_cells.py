import random
import re
from datetime import date, datetime, time, timedelta
from io import BytesIO
from pathlib import Path
from struct import pack
from zipfile import ZipFile

import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.files.workbooks.support import book, edited, read, reader, saved

CELLS = {
    "text_code": ("00123", "00123", "STRING"),
    "zip": ((123, "00000"), "00123", "STRING"),
    "phone": ((1012345678, r"000\-0000\-0000"), "010-1234-5678", "STRING"),
    "resident": ((101013234567, r"000000\-0000000"), "010101-3234567", "STRING"),
    "na": ("NA", "NA", "STRING"),
    "null": ("null", "null", "STRING"),
    "whole": (1.0, "1", "INT"),
    "long_id": (123456789012345, "123456789012345", "INT"),
    "sum": (0.1 + 0.2, "0.3", "FLOAT"),
    "share": ((0.155, "0%"), "0.155", "FLOAT"),
    "money": ((-1234.567, '#,##0.00 "days";[Red](#,##0.00)'), "-1234.567", "FLOAT"),
    "day": ((date(2024, 2, 29), 'yyyy"년" m"월" d"일"'), "2024-02-29", "DATETIME"),
    "moment": (datetime(2024, 1, 31, 23, 59, 58), "2024-01-31 23:59:58", "DATETIME"),
    "clock": (time(5, 30), "05:30:00", "TIME"),
    "span": (timedelta(hours=26, minutes=30), "26:30:00", "STRING"),
    "flag": (True, "TRUE", "BOOLEAN"),
    "error": ("#DIV/0!", "#DIV/0!", "STRING"),
    "이름": ("김 \n 서울", "김 \n 서울", "STRING"),
}
DATA = Path(__file__).with_name("data")
"""`cells_book`, as LibreOffice 7.4 saves it."""


def cells_book():
    return book(S=[list(CELLS), *[[cell for cell, _, _ in CELLS.values()]] * 2])


def found_in(made, name="b.xlsx"):
    table = read(made, name, header_line=1)
    return dict(zip(table.names, zip(table.rows[0], table.types, strict=True), strict=True))


@pytest.mark.parametrize("writer", ["openpyxl", "1904", "iso", "cells.xlsx", "cells.ods"])
def test_each_kind_of_cell_is_read_as_its_value(writer):
    made = cells_book()
    made.iso_dates = writer == "iso"
    if writer == "1904":
        made.epoch = CALENDAR_MAC_1904
    found = found_in((DATA / writer).read_bytes(), writer) if "." in writer else found_in(made)
    assert found == {name: it[1:] for name, it in CELLS.items()}


def test_an_xls_file_gives_the_same_cells():
    found = found_in((DATA / "cells.xls").read_bytes(), "b.xls")
    assert found.pop("error")[0] in ("#DIV/0!", None)  # by the version of calamine
    assert found == {name: it[1:] for name, it in CELLS.items() if name != "error"}


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_random_sheets_hold_what_pandas_and_calamine_read(tmp_path):
    rng = random.Random(1)
    makers = {
        int: lambda: rng.randrange(-(10**14), 10**14),
        float: lambda: float(f"{rng.uniform(-1, 1) * 10 ** rng.randrange(-20, 12):.12g}"),
        str: lambda: "a" + "".join(rng.choices("<&>\"' _x0é한😀\t\n", k=9)) + "z",
        pd.Timestamp: lambda: datetime(1900, 3, 1) + timedelta(seconds=rng.randrange(2**32)),
    }
    rows = [[index, *(make() if rng.random() < 0.8 else None for make in makers.values())] for index in range(400)]
    (path := tmp_path / "b.xlsx").write_bytes(saved(book(S=[["id", "a", "b", "c", "d"], *rows])))
    theirs = pd.read_excel(path, engine="calamine", dtype=object).to_numpy().tolist()
    ours = [
        [cell and kind(cell) for kind, cell in zip([int, *makers], row, strict=True)]
        for row in read(path.read_bytes()).rows
    ]
    assert ours == [[None if pd.isna(cell) else cell for cell in row] for row in theirs]


@pytest.mark.parametrize(
    ("real", "options", "row", "types", "said"),
    [
        (1.234, {}, ["1,234", "1,5", "2.000"], ["FLOAT", "FLOAT", "INT"], "decimal comma"),
        (1.25, {}, ["1.25", "1,5", "2.000"], ["FLOAT", "STRING", "FLOAT"], 'decimal="." assumed'),
        (1.25, {"decimal": ","}, ["1,25", "1,5", "2.000"], ["FLOAT", "FLOAT", "INT"], "decimal comma"),
    ],
)
def test_text_with_a_decimal_comma_does_not_change_what_real_numbers_mean(real, options, row, types, said):
    table = read(book(S=[["real", "mixed", "text"], [real, "1,5", "2.000"], [2.345, 2, "35"]]), **options)
    assert (table.rows[0], table.types) == (row, types)
    assert said in table.spec.detected


def test_a_date_in_a_format_that_korean_excel_does_not_spell_out():
    made = book(S=[["day", "n"], [(date(2024, 2, 29), "mm-dd-yy"), 1]])
    assert read(edited(made, "styles", lambda it: it.replace(b'Id="14"', b'Id="31"'))).rows == [["2024-02-29", "1"]]


@pytest.mark.parametrize(
    "change",
    [
        lambda it: it,
        lambda it: re.sub(rb' r="\w+"', b"", it),
        lambda it: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", it).replace(b"xmlns=", b"xmlns:x="),
    ],
    ids=["plain", "unnumbered", "prefixed"],
)
def test_a_sheet_of_several_blocks_loses_no_row(change):
    made = book(S=[["zip", "n"], *([(n, "00000"), n] for n in range(100))])
    padded = edited(made, "sheet1", lambda it: change(it).replace(b"row>", b"row>" + b" " * 200_000))
    assert read(padded).rows == [[f"{n:05}", str(n)] for n in range(100)]


def test_a_code_keeps_the_letters_and_zeros_of_its_format():
    codes = {7: "EMP-0007", 1234: "EMP-1234"}
    made = book(S=[["id", "cost"], *([(n, '"EMP-"0000'), (n, '"USD"0')] for n in codes)])
    assert read(made).rows == [["EMP-0007", "7"], ["EMP-1234", "1234"]]
    pd.DataFrame({"id": list(codes)}).to_excel(content := BytesIO(), engine="odf", index=False)
    shown = edited(
        content.getvalue(), "content", lambda it: re.sub(rb"p>(\d+)<", lambda n: b"p>EMP-%04d<" % int(n[1]), it)
    )
    assert read(shown, "b.ods").rows == [[it] for it in codes.values()]


def test_a_date_before_1900():
    made = book(S=[["day", "n"], [date(1899, 5, 1), -3], [datetime(1850, 1, 2, 6, 30), -4]])
    assert read(made).rows == [["1899-05-01", "-3"], ["1850-01-02 06:30:00", "-4"]]


def test_an_id_keeps_more_digits_than_a_float_has():
    made = edited(book(S=[["id", "n"], [777, 1e17]]), "sheet1", lambda it: it.replace(b"777", b"9007199254740993"))
    assert read(made).rows == [["9007199254740993", "100000000000000000"]]


def test_a_column_of_formulas_with_no_results_is_not_read_and_not_taken_for_nulls(tmp_path):
    source = reader(tmp_path, {"b.xlsx": book(S=[["n", "twice"], [1, "=A2*2"], [2, "=A3*2"]])})
    (table,) = source.list_tables().tables
    assert source.sample(table, 5).rows == [["1", NOT_READ], ["2", NOT_READ]]
    assert "no saved result" in source.snapshot(table).unreadable["twice"]


def xlsb():
    """No free program writes this format, so these are its records: a name, a plain number and one shown as 00000."""

    def records(*pairs):
        return b"".join(
            bytes([kind & 127 | 128, kind >> 7] if kind > 127 else [kind]) + bytes([len(it)]) + it for kind, it in pairs
        )

    def text(it):
        return pack("<I", len(it)) + it.encode("utf-16-le")

    def row(number, kind, style, value):
        return (0, pack("<I", number) + bytes(13)), (kind, pack("<II", 1, style) + value)

    rows = *row(2, 6, 0, text("zip")), *row(3, 5, 0, pack("<d", 98765)), *row(4, 5, 1, pack("<d", 123))
    styles = [(47, pack("<HH", 0, it) + bytes(12)) for it in (0, 164)]
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = f'<Relationships><Relationship Id="r" Type="{kind}/{{}}" Target="{{}}"/></Relationships>'
    parts = {
        "_rels/.rels": links.format("officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": links.format("worksheet", "worksheets/s.bin"),
        "xl/workbook.bin": records((156, bytes(8) + text("r") + text("S")), (144, b""), (157, b""), (132, b"")),
        "xl/styles.bin": records(
            (615, pack("<I", 1)), (44, pack("<H", 164) + text("00000")), (617, pack("<I", 2)), *styles
        ),
        "xl/worksheets/s.bin": records((148, pack("<4I", 2, 4, 1, 1)), (145, b""), *rows, (146, b""), (130, b"")),
    }
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def test_an_xlsb_file_keeps_its_zeros_and_its_row_numbers():
    table = read(xlsb(), "b.xlsb")
    assert (table.names, table.rows, table.spec.detected) == (["zip"], [["98765"], ["00123"]], "header on row 3")
