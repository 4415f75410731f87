"""Iceberg tables whose files are on the emulators of GCS and Azure."""

import os
import sys
import time

import pyarrow as pa
import pytest
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import load_file_io
from pyiceberg.io.fsspec import FsspecInputFile
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import ToOutputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.types import LongType, NestedField

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.reader import IcebergReader
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener
from tests.support.buckets import AZURE_KEY, AZURE_TEXT, AZURITE, GCS, OnAzure, OnGcs
from tests.support.lake import register, sqlite_properties

ROWS = pa.table({"id": [1, 2, 3]})


class Unlisted(NoopCatalog):
    """Commits without a database, as pyiceberg's SQL catalog cannot run beside Airflow 3.1."""

    def commit_table(self, table, requirements, updates):
        metadata = update_table_metadata(table.metadata, updates)
        ToOutputFile.table_metadata(metadata, table.io.new_output(table.metadata_location))
        return CommitTableResponse(metadata=metadata, metadata_location=table.metadata_location)


def write_table(location, storage):
    schema, file = Schema(NestedField(1, "id", LongType())), f"{location}/metadata/1.metadata.json"
    metadata = new_table_metadata(schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, location, {})
    Table(("n", "t"), metadata, file, load_file_io(storage, location), Unlisted("none")).append(ROWS)
    return file


@pytest.mark.stack
@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_a_table_is_described_and_read(kind, tmp_path, monkeypatch):
    bucket = kind(monkeypatch)
    until = str(int(time.time() + 3600) * 1000)
    storage = {
        OnGcs: {"gcs.service.host": GCS, "gcs.oauth2.token": "any", "gcs.oauth2.token-expires-at": until},
        OnAzure: {"adls.connection-string": AZURE_TEXT},
    }[kind]
    register(tmp_path, "n.t", write_table(f"{bucket.standard_uri}/t", storage))

    reader = IcebergReader(IcebergSource(service="s", conn_id="c"), sqlite_properties(tmp_path) | storage)
    [table] = reader.list_tables().tables
    assert reader.describe(table).location == f"{bucket.standard_uri}/t"
    assert [list(row) for row in reader.sample(table, 5).rows] == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ({"adls.account-key": AZURE_KEY}, "https://127.0.0.1:1/lakehouse/"),
        ({"adls.sas-token.lakehouse.dfs.core.windows.net": "sig=vended"}, "https://127.0.0.1:1/lakehouse/?sig=vended"),
        ({}, f"{AZURITE}/"),
    ],
)
def test_the_workers_azure_keys_serve_only_where_none_are_given(given, url, monkeypatch, tmp_path):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", AZURE_TEXT)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)
    monkeypatch.setattr(FsspecInputFile, "open", lambda file: file._fs.service_client)  # so no request is made
    opener = FileOpener(Settings(sqlite_properties(tmp_path)), {"adls.account-host": "127.0.0.1:1/lakehouse", **given})
    assert opener.open("abfss://raw@lakehouse.dfs.core.windows.net/f").url == url
    assert os.environ["AZURE_STORAGE_CONNECTION_STRING"] == AZURE_TEXT


def test_without_azures_library_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "adlfs", None)
    opener = FileOpener(Settings(sqlite_properties(tmp_path)), {"adls.connection-string": AZURE_TEXT})
    with pytest.raises(PermanentReadError, match=r"install airflow-provider-omgov\[azure\]"):
        opener.new_input("abfss://raw@lakehouse.dfs.core.windows.net/f").read()
