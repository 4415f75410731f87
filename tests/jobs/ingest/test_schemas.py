"""What ingestion takes from a catalog besides its tables, and how it tells catalogs apart."""

import sqlite3
from contextlib import closing

import pytest

from airflow_provider_omgov.sources.iceberg.settings import Settings
from tests.support.lake import sqlite_properties
from tests.support.scripted_lake import ScriptedLake
from tests.support.tasks import connect, counts


@pytest.fixture
def namespace(lake, lake_folder):
    """Sets the properties of `sales`."""
    lake.create("sales.orders")

    def set_properties(**properties):
        with closing(sqlite3.connect(lake_folder / "catalog.db")) as database, database:
            database.execute("DROP TABLE IF EXISTS iceberg_namespace_properties")
            database.execute(
                "CREATE TABLE iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)"
            )
            insert = "INSERT INTO iceberg_namespace_properties VALUES ('default', 'sales', ?, ?)"
            database.executemany(insert, properties.items())

    return set_properties


@pytest.fixture
def sales(admin, unique):
    def read():
        schema = admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales?fields=owners")
        return schema.get("description") or None, [owner["name"] for owner in schema.get("owners") or ()]

    return read


def edit(admin, unique, op, path, **value):
    schema = admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales")
    admin.ok("PATCH", f"/databaseSchemas/{schema['id']}", [{"op": op, "path": path, **value}])


def test_a_schema_follows_its_namespace(namespace, ingest, sales, person, team, proxy):
    namespace(comment="Sold & paid", owner=person.name)
    ingest(dry_run=True)
    assert proxy.writes == []
    assert counts(ingest()) == {"created": 1}
    assert (sales()[0].replace("&amp;", "&"), sales()[1]) == ("Sold & paid", [person.name])
    proxy.reset()
    ingest()
    assert proxy.writes == []

    namespace(comment="Sales", owner=team)
    ingest()
    assert sales() == ("Sales", [team])
    namespace(owner="nobody-of-that-name")
    ingest()
    assert sales() == (None, [])


def test_what_a_person_set_on_a_schema_stays(namespace, ingest, sales, admin, person, team, unique):
    ingest()
    edit(admin, unique, "add", "/description", value="By hand")
    edit(admin, unique, "add", "/owners", value=[{"id": person.id, "type": "user"}])
    for properties in ({"comment": "Sales", "owner": team}, {}):
        namespace(**properties)
        ingest()
        assert sales() == ("By hand", [person.name])


def test_what_a_person_cleared_stays_so_until_the_source_changes(namespace, ingest, sales, admin, person, unique):
    namespace(comment="Sales", owner=person.name)
    ingest()
    edit(admin, unique, "remove", "/description")
    edit(admin, unique, "remove", "/owners/0")
    ingest()
    assert sales() == (None, [])
    namespace(comment="All sales", owner=person.name)
    ingest()
    assert sales() == ("All sales", [])


def test_sources_that_shared_an_origin_keep_their_own_tables(lake, lake_folder, ingest, om, tmp_path, monkeypatch):
    """Both stand for Glue catalogs that differ only in their region, which the first release overlooked."""
    other = ScriptedLake(tmp_path / "other")
    other.create("sales.theirs")
    for name in ("kept", "dropped", "replaced"):
        lake.create(f"sales.{name}")
    monkeypatch.setattr(Settings, "_first_scopes", lambda self: ["shared"])
    ingest()

    monkeypatch.setattr(Settings, "_later_scopes", lambda self: [("region", self.uri)])
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=sqlite_properties(other.folder))
    assert counts(ingest()) == {"created": 1}

    lake.drop("sales.dropped")
    lake.create("sales.replaced")
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=sqlite_properties(lake_folder))
    assert counts(ingest()) == {"updated": 2, "deleted": 1}
    assert om.names() == ["kept", "replaced", "theirs"]
    assert counts(ingest()) == {"unchanged": 2}
