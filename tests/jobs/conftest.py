from functools import partial

import pytest

from airflow_provider_omgov import CsvSource, IcebergSource
from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.operators import IngestTablesOperator
from tests.support.access import root_roles_restored
from tests.support.catalog import Catalog
from tests.support.lake import sqlite_properties
from tests.support.proxy import Proxy
from tests.support.scripted_lake import ScriptedLake
from tests.support.tasks import connect, run


@pytest.fixture(autouse=True)
def proxy(server_url, bot, admin, monkeypatch):
    """Every task goes through it: as the bot by default, and as an admin with the connection `as_admin`."""
    monkeypatch.setattr(http, "FIRST_PAUSE", 0.001)
    with Proxy(server_url) as proxy, root_roles_restored(admin):
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token)
        connect(monkeypatch, "as_admin", conn_type="omgov", host=proxy.url, password=admin.token)
        yield proxy


@pytest.fixture
def as_editor(admin, make_person, proxy, monkeypatch):
    """A connection as a person who has the bot's rights, but is no bot, admin or owner."""
    editor = make_person(roles=[admin.ok("GET", "/roles/name/IngestionBotRole")["id"]])
    connect(monkeypatch, "as_editor", conn_type="omgov", host=proxy.url, password=editor.token)
    return {"openmetadata_conn_id": "as_editor"}


@pytest.fixture
def om(admin, service_name):
    return Catalog(admin, service_name)


@pytest.fixture
def lake_folder(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def iceberg(lake_folder, service_name, monkeypatch):
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=sqlite_properties(lake_folder))
    return IcebergSource(service=service_name, conn_id="lake")


@pytest.fixture
def lake(lake_folder):
    return ScriptedLake(lake_folder)


@pytest.fixture
def ingest(iceberg):
    return partial(run, IngestTablesOperator, source=iceberg)


@pytest.fixture
def move(lake, ingest):
    def move(old, new, fields=None):
        lake.rename(old, new)
        lake.alter(new, fields)
        ingest()

    return move


@pytest.fixture
def bucket(tmp_path):
    (folder := tmp_path / "bucket").mkdir()
    return folder


@pytest.fixture
def files(bucket, unique):
    return CsvSource(service=unique, uri=bucket.as_uri())


@pytest.fixture
def team(admin, person, unique):
    """The name of a team whose one member is `person`."""
    return admin.ok("PUT", "/teams", {"name": f"{unique}_team", "teamType": "Group", "users": [person.id]})["name"]
