"""Iceberg tables whose files are on the emulators of GCS and Azure."""

import sys
import time

import pyarrow as pa
import pytest

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.reader import IcebergReader
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener
from tests.support.buckets import AZURE_TEXT, GCS, OnAzure, OnGcs
from tests.support.lake import sqlite_catalog, sqlite_properties

ROWS = pa.table({"id": [1, 2, 3]})


@pytest.mark.stack
@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_a_table_is_described_and_read(kind, tmp_path, monkeypatch):
    bucket = kind(monkeypatch)
    until = str(int(time.time() + 3600) * 1000)
    storage = {
        OnGcs: {"gcs.service.host": GCS, "gcs.oauth2.token": "any", "gcs.oauth2.token-expires-at": until},
        OnAzure: {"adls.connection-string": AZURE_TEXT},
    }[kind]
    catalog = sqlite_catalog(tmp_path)
    catalog.properties |= storage
    catalog.create_namespace("n")
    catalog.create_table("n.t", ROWS.schema, location=f"{bucket.standard_uri}/t").append(ROWS)

    reader = IcebergReader(IcebergSource(service="s", conn_id="c"), sqlite_properties(tmp_path) | storage)
    [table] = reader.list_tables().tables
    assert reader.describe(table).location == f"{bucket.standard_uri}/t"
    assert [list(row) for row in reader.sample(table, 5).rows] == [[1], [2], [3]]


def test_without_azures_library_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "adlfs", None)
    opener = FileOpener(Settings(sqlite_properties(tmp_path)), {"adls.connection-string": AZURE_TEXT})
    with pytest.raises(PermanentReadError, match=r"install airflow-provider-omgov\[azure\]"):
        opener.new_input("abfss://raw@lakehouse.dfs.core.windows.net/f").read()
