import pytest

from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.patch import difference
from tests.support.payloads import column, label


@pytest.fixture
def catalog():
    with OpenMetadataHook().server() as server:
        yield Catalog(server)


def describing(text):
    return lambda asset: setattr(asset, "description", text) or []


def test_a_listing_answers_every_later_read_inside_it(catalog, put_table, om, unique, proxy):
    put_table("a")
    put_table("b")
    database, schema = Asset.new("database", unique, "default"), Asset.new("databaseSchema", unique, "default", "sales")
    assert len(list(catalog.assets.inside(database, "table", deleted_too=True))) == 2
    proxy.reset()

    assert [it.name for it in catalog.assets.inside(schema, "table")] == ["a", "b"]
    assert catalog.assets.find("table", om.fqn("sales.a")).name == "a"
    assert catalog.assets.find("table", om.fqn("sales.none")) is None
    assert proxy.requests == []


def test_a_listing_of_live_tables_does_not_say_that_a_deleted_one_is_absent(catalog, put_table, om, unique, admin):
    admin.ok("DELETE", f"/tables/{put_table('a').json()['id']}")
    assert list(catalog.assets.inside(Asset.new("database", unique, "default"), "table")) == []

    assert catalog.assets.find("table", om.fqn("sales.a"), deleted_too=True).deleted


def test_it_shows_plans_until_writing_starts_and_the_server_from_then_on(catalog, put_table, om):
    put_table("a")
    fqn, plan = om.fqn("sales.a"), Plan()
    plan.add(plan_edit(catalog, catalog.assets.find_stored("table", fqn), describing("Planned")))
    catalog.hold(plan)
    om.edit("sales.a", description="By hand")
    assert catalog.assets.find("table", fqn).description == "Planned"

    catalog.start_writing()
    assert catalog.assets.find("table", fqn).description == "By hand"


def test_a_second_write_starts_from_the_reply_to_the_first_and_loses_nothing(catalog, put_table, om, proxy, person):
    columns = [column("id"), column("email", "STRING", tags=[label("PII.Sensitive")], description="Theirs")]
    owners = [{"id": person.id, "type": "user"}]
    put_table("a", columns, tags=[label("Tier.Tier1")], owners=owners, schemaDefinition="CREATE TABLE a")
    stored = catalog.assets.find_stored("table", om.fqn("sales.a"))
    catalog.start_writing()

    def first(table):
        table.state.labels["task"] = {"PII.NonSensitive": ["id"]}
        table.columns[0].tags.append(Label.automated("PII.NonSensitive"))

    catalog.assets.update(stored.load(), first)
    before = catalog.assets.read(stored)
    proxy.reset()
    catalog.assets.update(catalog.assets.latest(stored).load(), describing("Second"))

    assert [it.method for it in proxy.requests] == ["PATCH"]
    assert [it["path"] for it in difference(before, catalog.assets.read(stored))] == [
        "/description",
        "/schemaDefinition",
    ]
    assert catalog.assets.read(stored).schema_definition == "CREATE TABLE a"
