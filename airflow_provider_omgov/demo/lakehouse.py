"""A small lakehouse. Its figures and addresses are invented."""

import csv
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

TRIPS: dict[str, list[Any]] = {
    "날짜": ["2025-03-03", "2025-03-03", "2025-03-04", "2025-03-04"],
    "역명": ["시청", "서울역", "강남", "을지로입구"],
    "승차": [1520, 3480, 5210, 2760],
    "하차": [1495, 3615, 5080, 2830],
}
FARES: dict[str, list[Any]] = {"ticket": ["single", "day", "month"], "won": [1500, 5000, 62000]}
STOPS = {"station": TRIPS["역명"], "line": [1, 1, 2, 2]}
DEPOTS = {
    "depot": ["north", "east", "south"],
    "contact": ["north-depot@example.org", "east-depot@example.org", "south-depot@example.org"],
}
LINKS = {"station": ["역명"], "riders": ["승차", "하차"]}


def write_files(folder: Path) -> None:
    folder.mkdir()
    for name, columns, encoding in (("trips.csv", TRIPS, "cp949"), ("fares.csv", FARES, "utf-8")):
        with (folder / name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    pq.write_to_dataset(pa.table(STOPS), folder / "stops", partition_cols=["line"])


def write_tables(folder: Path) -> dict[str, Any]:
    """Write the Iceberg tables, and return the properties that open their catalog."""
    from pyiceberg.catalog.sql import SqlCatalog  # the older line cannot import it

    folder.mkdir()
    properties = {"type": "sql", "uri": f"sqlite:///{folder / 'catalog.db'}", "warehouse": f"file://{folder}"}
    catalog = SqlCatalog("default", **properties)
    catalog.create_namespace("transit")
    riders = [sum(counts) for counts in zip(TRIPS["승차"], TRIPS["하차"], strict=True)]
    for name, columns in (("trips", {"station": TRIPS["역명"], "riders": riders}), ("depots", DEPOTS)):
        rows = pa.table(columns)
        catalog.create_table(f"transit.{name}", rows.schema).append(rows)
    return properties
