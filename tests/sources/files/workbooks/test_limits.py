import random
import struct
from pathlib import Path

import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.sources.files.workbooks import workbook
from airflow_provider_omgov.sources.files.workbooks.decoding import sheets
from airflow_provider_omgov.sources.stores import LocalFolder
from tests.sources.files.workbooks.support import book, edited, read, reader, refusal, saved

ROWS = [["name", "n"], ["SECRET", 1], ["b", 2]]
XLS = Path(__file__).with_name("data").joinpath("cells.xls").read_bytes()


def ods(*rows):
    """Each row is how often it is repeated, and then pairs of a text and how often that is."""
    made, table = OpenDocumentSpreadsheet(), Table(name="S")
    for times, *cells in rows:
        table.addElement(row := TableRow(numberrowsrepeated=times))
        for text, copies in cells:
            row.addElement(cell := TableCell(numbercolumnsrepeated=copies))
            cell.addElement(P(text=text))
    made.spreadsheet.addElement(table)
    return made


@pytest.fixture
def decodings(monkeypatch):
    calls, decode = [], workbook._decode
    monkeypatch.setattr(workbook, "_decode", lambda *args: calls.append(args[2]) or decode(*args))
    return calls


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\n<html><table><tr><td>SECRET", "is HTML or XML"),
        (b"name\tn\nSECRET\t1\n", "rename it to .csv"),
        (saved(book(S=ROWS))[:-300], "is damaged"),
        (XLS[:8] + bytes(2000) + "EncryptedPackage".encode("utf-16-le"), ": is protected by a password"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_workbook_is_refused_with_its_cause(content, cause):
    assert cause in refusal(content, "b.xls")


def test_a_zip_bomb_is_refused():
    assert "400 times its size" in refusal(edited(book(S=ROWS), "sheet1", lambda it: it + b" " * 2**26))


def test_repeats_in_ods_cost_nothing_if_empty_and_are_limited_if_not():
    top = [(1, ("a", 1), ("b", 1), ("", 16_000)), (2, ("1", 2))]
    assert read(ods(*top, (1_048_000, ("", 16_384))), "b.ods").rows == [["1", "1"]] * 2
    assert "100,000,000 cells" in refusal(ods(*top, (1_048_000, ("SECRET", 16_384))), "b.ods")


def test_a_far_cell_in_an_xls_file_ends_only_the_decoder():
    label = struct.pack("<HHHH", 0x00FD, 10, 2, 0)  # the record of the text in A3
    assert label in XLS
    far = XLS.replace(label, struct.pack("<HHHH", 0x00FD, 10, 65_535, 255))
    assert "512 MiB of memory" in refusal(far, "b.xls")


def test_a_sheet_that_calamine_cannot_hold_costs_no_other(tmp_path):
    made = book(A=ROWS, B=ROWS, C=ROWS, D=ROWS)
    made["B"]["XFD1048576"] = made["C"]["XFD4000"] = "SECRET"
    source = reader(tmp_path, {"b.xlsx": made})
    first, *far, last = source.list_tables().tables
    for table in far:
        with pytest.raises(ContentError, match='": needs more than the limit of 512 MiB'):
            source.describe(table)
    assert len(source.sample(first, 5).rows) == len(source.sample(last, 5).rows) == 2


def test_too_large_a_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(sheets, "FILE_BYTES", 100)
    monkeypatch.delattr(LocalFolder, "read")
    assert "is larger than the limit" in refusal(book(S=ROWS))


def test_too_much_text_is_refused(monkeypatch):
    monkeypatch.setattr(sheets, "PACKED_BYTES", 100)
    assert "of compressed text" in refusal(book(S=ROWS))


def test_a_broken_sheet_costs_no_other(tmp_path):
    made = edited(book(A=ROWS, B=ROWS), "sheet1", lambda it: it.replace(b"<v>2</v>", b"<v>SECRET</v>"))
    source = reader(tmp_path, {"b.xlsx": made})
    broken, sound = source.list_tables().tables
    with pytest.raises(ContentError, match='sheet "A": is damaged'):
        source.describe(broken)
    assert len(source.sample(sound, 5).rows) == 2


def test_damaged_files_are_read_or_refused(tmp_path):
    rng = random.Random(1)

    def damage(content):
        return content[: (at := rng.randrange(len(content)))] + content[at + rng.randrange(1, 30) :]

    files = {f"{n}.xlsx": edited(book(S=ROWS), part, damage) for n, part in enumerate(["sheet1", "rels", "styles"] * 2)}
    source = reader(tmp_path, files | {f"{n}.xls": damage(XLS) for n in range(3)})
    listing = source.list_tables()
    errors = list(listing.failures.values())
    for table in listing.tables:
        try:
            source.describe(table)
        except ContentError as error:
            errors.append(error)
    assert errors
    assert all(isinstance(it, ContentError) and "SECRET" not in str(it) for it in errors)


def test_a_stores_error_comes_out_as_itself_and_is_not_kept(tmp_path, monkeypatch):
    def fail(*_):
        raise SourceError("the store is down")

    source = reader(tmp_path, {"b.xlsx": book(S=ROWS)})
    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "read", fail)
        assert str(source.list_tables().failures["b.xlsx"]) == "the store is down"
    assert source.list_tables().tables


def test_many_sheets_in_many_threads_are_decoded_together(tmp_path, decodings):
    rows = [["id", "n"], *([f"r{n}", n] for n in range(80))]
    source = reader(tmp_path, {"b.xlsx": book(**{f"S{n}": rows for n in range(30)})})
    counts = all_of(source.list_tables().tables, lambda it: sum(map(len, source.snapshot(it).batches())), "Reading")
    assert list(counts) == [80] * 30
    assert decodings == [workbook.HEAD]


def test_a_sheet_longer_than_its_head_is_read_to_its_total_only_by_a_scan(tmp_path, decodings):
    rows = [["text", "n"], *([f"{n} " + "x" * 20_000, n] for n in range(400)), ["Total", "=SUM(B2:B401)"]]
    source = reader(tmp_path, {"b.xlsx": book(S=rows)})
    snapshot = source.snapshot(*source.list_tables().tables)
    assert "end not read" in snapshot.table.detected
    assert workbook.WHOLE not in decodings
    assert [cell for batch in snapshot.batches() for cell in batch["n"].to_pylist()] == list(map(str, range(400)))
