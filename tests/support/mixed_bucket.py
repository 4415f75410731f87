"""A folder with a table of each format, as their usual writers save them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from openpyxl import Workbook

MAILS = ["ann@example.com", "bo@example.com", "cy@example.com"]
PEOPLE = pa.table({"id": [1, 2, 3], "contact": MAILS})
TABLES = ["budget.xlsx/2024", "budget.xlsx/2025", "clicks.jsonl", "sales/orders", "sales/trips", "staff.csv", "stops"]
"""Each has the columns and rows of `PEOPLE`. `sales/trips` has them twice, with a last column `day`."""


def write_parts(folder, rows=PEOPLE):
    pq.write_to_dataset(rows, folder, basename_template="part-{i}.parquet")


def write_delta(folder, rows=PEOPLE, **options):
    write_deltalake(folder, rows, **options)


def write_lines(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_workbook(file, *sheets):
    workbook = Workbook(write_only=True)
    for sheet in map(workbook.create_sheet, sheets):
        for row in (PEOPLE.column_names, *(list(it.values()) for it in PEOPLE.to_pylist())):
            sheet.append(row)
    workbook.save(file)


def write_mixed(folder):
    for day in (1, 2):
        write_parts(folder / f"sales/trips/day={day}")
    write_parts(folder / "stops")
    (folder / "stops/_SUCCESS").touch()
    write_delta(folder / "sales/orders", PEOPLE.slice(2))
    write_delta(folder / "sales/orders", mode="overwrite")  # the first version's file stays
    write_lines(folder / "clicks.jsonl", PEOPLE.to_pylist())
    write_workbook(folder / "budget.xlsx", "2024", "2025")
    (folder / "staff.csv").write_text("id,contact\n" + "".join(f"{at},{it}\n" for at, it in enumerate(MAILS, 1)))
    (folder / "report.pdf").write_bytes(b"%PDF-1.7")
