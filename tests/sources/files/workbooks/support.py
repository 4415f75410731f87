"""Workbooks from real writers, and the reading of them through the public reader."""

import io
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pytest

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.reader import FileReader
from tests.sources.files.csv.support import no_s3, read_table, write


def book(**sheets):
    """Each sheet is a list of rows. A cell is a value, or a pair of a value and its number format."""
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                if isinstance(cell, tuple):
                    sheet.cell(line, column, cell[0]).number_format = cell[1]
                elif cell is not None:
                    sheet.cell(line, column, cell)
    return made


def saved(made):
    if isinstance(made, bytes):
        return made
    made.save(content := io.BytesIO())
    return content.getvalue()


def edited(made, member, change):
    with zipfile.ZipFile(io.BytesIO(saved(made))) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if member in name else old.read(name), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def reader(folder, files=None, **options):
    write(Path(folder), {name: saved(made) for name, made in (files or {}).items()})
    return FileReader(FileSource(service="files", uri=f"file://{folder}", **options), no_s3)


def read(made, name="b.xlsx", **options):
    with tempfile.TemporaryDirectory() as folder:
        return read_table(reader(folder, {name: made}, **options))


def refusal(made, name="b.xlsx", **options):
    """Tests write SECRET in cells, which no message may repeat."""
    with tempfile.TemporaryDirectory() as folder:
        source = reader(folder, {name: made}, **options)
        if not (error := source.list_tables().failures.get(name)):
            with pytest.raises(ContentError) as caught:
                read_table(source)
            error = caught.value
    assert isinstance(error, ContentError)
    assert name in str(error)
    assert "SECRET" not in str(error)
    return str(error)
