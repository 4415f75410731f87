import random
import unicodedata

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.openmetadata import assets
from airflow_provider_omgov.operators import BulkTagOperator, CurateOperator
from tests.support.tasks import counts, fails, run

PII = "PII.Sensitive"


@pytest.fixture
def fill(bot, schema, unique):
    """Makes tables of these names in a schema."""

    def fill(names, schema="sales", database="default"):
        bot.ok("PUT", "/databases", {"name": database, "service": unique})
        parent = bot.ok("PUT", "/databaseSchemas", {"name": schema, "database": f"{unique}.{database}"})
        columns = [{"name": "id", "dataType": "INT"}]
        tables = [{"name": name, "databaseSchema": parent["fullyQualifiedName"], "columns": columns} for name in names]
        for start in range(0, len(tables), 500):
            bot.ok("PUT", "/tables/bulk", tables[start : start + 500])

    return fill


@pytest.fixture
def reads(proxy):
    """The requests that some work sends, and the size of the replies."""

    def reads(work):
        sizes = []

        def measure(request):
            sizes.append(len((reply := request.forward()).body))
            return reply

        proxy.reset()
        proxy.on("GET", "", measure, times=-1)
        assert counts(work()) == {"updated": 1}
        return sorted(it.target for it in proxy.requests), sum(sizes)

    return reads


def test_one_named_table_costs_the_same_among_5_tables_and_5000(fill, reads, bot, unique):
    def tag(only=None, **where):
        return run(BulkTagOperator, select=Selector(service=unique, **where), tags=[PII], only=only, dry_run=True)

    named = Selector(service=unique, schema="sales", table="t0")
    ways = [
        lambda: tag(schema="sales", table="t0"),
        lambda: tag(table="t0"),
        lambda: tag(table="t0", column="id"),
        lambda: tag(only="sales.t0"),
        lambda: tag(only=f"{unique}.default.sales.t0"),
        lambda: run(CurateOperator, select=named, tier="Tier1", dry_run=True),
    ]
    fill([f"t{number}" for number in range(5)])
    among_few = list(map(reads, ways))
    fill([f"t{number}" for number in range(5, 5000)])

    assert bot.ok("GET", f"/tables?database={unique}.default&limit=1")["paging"]["total"] == 5000
    assert list(map(reads, ways)) == among_few


@pytest.mark.parametrize("deleted_too", [False, True])
def test_listing_by_schema_finds_what_one_listing_does(fill, bot, unique, monkeypatch, deleted_too):
    for schema in ("sales", "sales_eu", "sales.eu", "인사 a&b", "gone"):
        fill(["a", "b.c"], schema)
    gone = bot.ok("GET", f"/databaseSchemas/name/{unique}.default.gone")
    bot.ok("DELETE", f"/databaseSchemas/{gone['id']}?recursive=true")

    with OpenMetadataHook().server() as server:
        database = server.assets.find("database", f"{unique}.default")
        at_once = sorted(it.fqn for it in server.assets.inside(database, "table", deleted_too=deleted_too))
        monkeypatch.setattr(assets, "FEW_TABLES", 1)
        by_schema = sorted(it.fqn for it in server.assets.inside(database, "table", deleted_too=deleted_too))

    assert by_schema == at_once
    assert len(at_once) == (10 if deleted_too else 8)


def test_a_named_schema_is_listed_by_itself(fill, proxy, unique):
    fill(["a", "b"])
    fill(["c"], "hr")
    report = run(BulkTagOperator, select=Selector(service=unique, schema="hr"), tags=[PII])

    assert counts(report) == {"updated": 1}
    assert [f"databaseSchema={unique}.default.hr" in it.target for it in proxy.requests if it.path == "/tables"] == [
        True
    ]


@pytest.mark.parametrize(
    "where",
    [{"table": ["orders", "custoemrs"]}, {"schema": ["sales", "finanse"]}, {"database": ["default", "archvie"]}],
)
def test_a_typo_beside_a_name_that_is_found_still_fails(fill, unique, where):
    fill(["orders", "customers"])
    fill(["ledger"], "finance")
    fill(["old"], "sales", "archive")

    assert "did you mean" in fails(BulkTagOperator, select=Selector(service=unique, **where), tags=[PII]).message


def test_a_narrow_read_selects_what_a_whole_one_does(fill, unique):
    korean = "승차"
    tables = ["orders", "a.csv", "x::y", "t[1]", korean, unicodedata.normalize("NFD", korean), "Orders"]
    schemas, databases = ["sales", "eu.hr", "empty"], ["default", "old"]
    rng = random.Random(1)
    for database in databases:
        for schema in schemas:
            fill(rng.sample(tables, 0 if schema == "empty" else 5), schema, database)

    def globs(names):
        return rng.sample([*names, f" {names[0]}", "*", f"{names[0][0]}*", "none"], rng.choice([0, 0, 1, 1, 2]))

    found = 0
    with OpenMetadataHook().server() as server:
        whole = Inventory.read(server, Selector(service=unique), whole=True)
        for _ in range(80):
            select = Selector(service=unique, database=globs(databases), schema=globs(schemas), table=globs(tables))
            place = rng.choice(whole.assets).place
            only = rng.choice([(), (), [".".join(place[rng.randrange(4) :])]])
            narrow = Inventory.read(Catalog(server), select, only)
            expected = sorted(it.fqn for it in whole.selected(select, only))
            assert sorted(it.fqn for it in narrow.selected(select, only)) == expected, (select, only)
            found += bool(expected)
    assert found > 30
