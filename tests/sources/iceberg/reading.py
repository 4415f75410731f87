"""Short ways to read in tests."""

import json
import traceback
from pathlib import Path
from typing import Any

from airflow_provider_omgov.sources.iceberg.reader import IcebergReader
from airflow_provider_omgov.sources.tables import TableRef, TableSpec
from airflow_provider_omgov.spec.source import IcebergSource
from tests.sources.iceberg.builder import TableBuilder
from tests.support import lake


def reader_of(properties: dict[str, Any], **source: Any) -> IcebergReader:
    return IcebergReader(IcebergSource(service="lake", conn_id="catalog", **source), properties)


def only_table(properties: dict[str, Any], **source: Any) -> tuple[IcebergReader, TableRef]:
    reader = reader_of(properties, **source)
    [table] = reader.list_tables().tables
    return reader, table


def opened(table: TableBuilder, **source: Any) -> tuple[IcebergReader, TableRef]:
    lake.register(Path(table.location), "ns.t", table.save())
    return only_table(lake.sqlite_properties(Path(table.location)), **source)


def described(table: TableBuilder, **source: Any) -> TableSpec:
    reader, ref = opened(table, **source)
    return reader.describe(ref)


def sampled(table: TableBuilder, rows: int = 1000) -> list[list[Any]]:
    reader, ref = opened(table)
    found = reader.sample(ref, rows).rows
    assert json.loads(json.dumps(found, allow_nan=False, ensure_ascii=False).encode()) == found
    return found


def printed(error: BaseException) -> str:
    """What a log would show of it, causes included."""
    return "".join(traceback.format_exception(error))
