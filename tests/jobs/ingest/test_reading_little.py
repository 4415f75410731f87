"""How much of the source a shard, or a run for one table, has to read."""

from contextlib import closing

import pytest

from airflow_provider_omgov.jobs.ingest import planner
from airflow_provider_omgov.operators import IngestTablesOperator
from airflow_provider_omgov.sources.iceberg.catalogs.sql import SqlClient
from airflow_provider_omgov.sources.iceberg.reader import IcebergReader
from airflow_provider_omgov.spec.scope import Scope
from tests.sources.iceberg.builder import TableBuilder, field
from tests.sources.iceberg.fake_catalog import FakeLakekeeper
from tests.support.tasks import connect, fails

KEYS = [f"sales.t{number}" for number in range(12)]
FIRST, SECOND = (0, 2), (1, 2)


def keys_in(shard, keys=KEYS):
    return list(filter(Scope(shard=shard).in_shard, keys))


A, B = keys_in(FIRST)[0], keys_in(SECOND)[0]
NEW = keys_in(SECOND, (f"shop.new{number}" for number in range(9)))[0]


@pytest.fixture
def loaded(monkeypatch):
    keys, describe = [], IcebergReader.describe
    monkeypatch.setattr(IcebergReader, "describe", lambda self, it: keys.append(it.key) or describe(self, it))
    return keys


@pytest.fixture
def tables(lake, ingest, om, loaded):
    for key in KEYS:
        lake.create(key)
    ingest()
    om.edit(A, description="By hand")
    loaded.clear()


def test_a_drop_loads_no_table_of_another_shard(tables, lake, ingest, loaded):
    lake.drop(A)
    assert ingest(shard=FIRST)["counts"]["deleted"] == 1
    assert sorted(loaded) == sorted(keys_in(FIRST)[1:])


def test_a_rename_loads_only_its_new_name_besides(tables, lake, ingest, om, loaded):
    lake.rename(A, NEW)
    assert [ingest(shard=it)["counts"]["deleted"] for it in (FIRST, SECOND)] == [0, 1]
    assert sorted(loaded) == sorted([*lake.tables, NEW])
    assert om.table(NEW)["description"] == "By hand"


def test_a_swap_loads_only_the_other_name_besides(tables, lake, ingest, om, loaded):
    lake.swap(A, B)
    ingest(shard=FIRST)
    assert sorted(loaded) == sorted([*keys_in(FIRST), B])
    assert om.table(B)["description"] == "By hand"


@pytest.mark.parametrize("has_test", [False, True])
@pytest.mark.parametrize("order", ["old first", "new first", "new while the old has planned"])
def test_a_table_that_replaces_another_shards_keeps_all(tables, lake, ingest, om, monkeypatch, order, has_test):
    om.tag(A, "PII.Sensitive", "email")
    om.draw(A, other := keys_in(FIRST)[1], [("id", "id")])
    if has_test:
        om.add_test(A, "id")
    lake.drop(B)
    lake.rename(A, B)
    if order == "new while the old has planned":
        delete = planner._delete
        monkeypatch.setattr(planner, "_delete", lambda *arguments: ingest(shard=SECOND) and delete(*arguments))
    for shard in {"old first": [FIRST, SECOND], "new first": [SECOND, FIRST]}.get(order, [FIRST]):
        ingest(shard=shard)
    assert (om.table(B)["description"], om.tags(B, "email")) == ("By hand", ["PII.Sensitive"])
    assert (om.links(B, other), len(om.tests(B)), om.table(A)["deleted"]) == ([("id", "id")], has_test, True)
    assert ingest()["counts"]["unchanged"] == len(lake.tables)


def test_a_replaced_table_is_found_under_a_name_that_looked_settled(tables, lake, ingest, om):
    lake.drop(B)
    lake.rename(A, B)
    lake.create(A)
    for shard in (FIRST, SECOND):
        ingest(shard=shard)
    assert om.table(B)["description"] == "By hand"


def test_many_tables_that_replace_others_are_no_mass_deletion(tables, lake, ingest):
    for old, new in list(zip(keys_in(FIRST), keys_in(SECOND), strict=False))[:4]:
        lake.drop(new)
        lake.rename(old, new)
    assert [ingest(shard=it)["counts"]["deleted"] for it in (FIRST, SECOND)] == [0, 4]


def test_lakekeepers_listing_spares_the_search_for_a_replaced_table(ingest, om, monkeypatch, loaded, tmp_path):
    def document(name):
        (table := TableBuilder(tmp_path / name, field(1, "id", "long"))).add([(1,)])
        return table.commit().document

    with closing(FakeLakekeeper()) as fake:
        connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=fake.properties())
        fake.tables.update({tuple(key.split(".")): document(key) for key in KEYS})
        ingest()
        om.edit(A, description="By hand")
        loaded.clear()
        fake.tables[tuple(B.split("."))] = fake.tables[tuple(A.split("."))]
        fake.tables[tuple(A.split("."))] = document("again")
        ingest(shard=FIRST)
        assert sorted(loaded) == sorted([*keys_in(FIRST), B])
        ingest(shard=SECOND)
    assert om.table(B)["description"] == "By hand"


@pytest.mark.parametrize("by_fqn", [False, True])
def test_a_named_table_lists_only_its_namespace(lake, iceberg, ingest, om, proxy, monkeypatch, by_fqn):
    for key in ("sales.a", "sales.b", "shop.c"):
        lake.create(key)
    ingest()
    lake.alter("sales.a", comment="New")
    listed, entries = [], SqlClient.entries
    monkeypatch.setattr(SqlClient, "entries", lambda self, it: listed.append(it) or entries(self, it))
    ingest(only=om.fqn("sales.a") if by_fqn else "sales.a")
    assert (listed, om.table("sales.a")["description"]) == ([("sales",)], "New")
    assert "None of 3 tables" in str(fails(IngestTablesOperator, source=iceberg, only="sale.a"))
