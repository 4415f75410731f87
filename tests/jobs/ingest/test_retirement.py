from dataclasses import replace

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator
from tests.support.lake import sqlite_properties
from tests.support.payloads import column
from tests.support.proxy import Reply
from tests.support.scripted_lake import ScriptedLake
from tests.support.tasks import connect, counts, fails


@pytest.fixture
def tables(lake, ingest):
    def make(number):
        for index in range(number):
            lake.create(f"sales.t{index}")
        ingest()

    return make


def test_a_dropped_table_is_soft_deleted_and_comes_back_whole(tables, lake, ingest, om):
    tables(2)
    om.edit("sales.t0", displayName="Zero", description="Mine")
    om.tag("sales.t0", "PII.Sensitive", "email")
    om.add_test("sales.t0", "id")
    om.draw("sales.t0", "sales.t1", [("id", "id")])
    before = om.table("sales.t0")
    table = lake.drop("sales.t0")
    assert counts(ingest()) == {"deleted": 1, "unchanged": 1}
    assert counts(ingest()) == {"unchanged": 1}
    assert om.table("sales.t0")["deleted"]
    lake.put_back("sales.t0", table)
    assert "restored" in ingest()["changes"][0]["detail"]
    after = om.table("sales.t0")
    assert all(after[name] == before[name] for name in ("id", "deleted", "displayName", "description", "columns"))
    assert (om.tests("sales.t0"), om.links("sales.t0", "sales.t1")) == (["id.filled"], [("id", "id")])


def test_a_schema_that_a_person_deleted_is_restored_with_its_tables(tables, ingest, om, admin):
    tables(2)
    admin.ok("DELETE", f"/databaseSchemas/{om.table('sales.t0')['databaseSchema']['id']}?recursive=true")
    ingest()
    assert om.names() == ["t0", "t1"]


def test_a_filter_an_error_or_only_deletes_nothing(tables, lake, iceberg, ingest, om):
    tables(5)
    lake.corrupt("sales.t0")
    lake.drop("sales.t1")
    lake.drop("sales.t2")
    ingest(only=["sales.t[1-4]"])
    assert len(om.names()) == 5
    failure = fails(IngestTablesOperator, source=replace(iceberg, exclude=["sales.t1", "sales.t3"]))
    assert counts(failure.report) == {"deleted": 1, "unchanged": 1, "failed": 1}
    assert om.names() == ["t0", "t1", "t3", "t4"]


def test_a_failed_read_of_openmetadata_writes_nothing(tables, iceberg, proxy):
    tables(2)
    proxy.reset()
    proxy.on("GET", "/tables", Reply(404, b"<html>no upstream</html>"))
    fails(IngestTablesOperator, source=iceberg)
    assert proxy.writes == []


def test_other_sources_and_other_tools_tables_stay(tables, ingest, iceberg, om, bot, tmp_path, monkeypatch):
    tables(1)
    bot.ok(
        "PUT", "/tables", {"name": "by_hand", "databaseSchema": f"{om.service}.default.sales", "columns": [column("a")]}
    )
    other = ScriptedLake(tmp_path / "other")
    other.create("sales.theirs")
    connect(monkeypatch, "other", conn_type="omgov_iceberg", extra=sqlite_properties(other.folder))
    assert counts(ingest(source=replace(iceberg, conn_id="other"))) == {"created": 1}
    assert counts(ingest()) == {"unchanged": 1}
    assert om.names() == ["by_hand", "t0", "theirs"]


def test_each_dropped_table_is_deleted_by_one_shard(tables, lake, ingest, om):
    tables(10)
    for index in range(3):
        lake.drop(f"sales.t{index}")
    planned = [ingest(shard=(index, 4), dry_run=True)["counts"]["deleted"] for index in range(4)]
    assert [ingest(shard=(index, 4))["counts"]["deleted"] for index in range(4)] == planned
    assert (sum(planned), len(om.names())) == (3, 7)


@pytest.mark.parametrize(("total", "dropped"), [(10, 4), (3, 3), (1, 1)])
def test_a_mass_deletion_stops_and_says_how_to_allow_it(tables, lake, iceberg, ingest, om, total, dropped):
    tables(total)
    for index in range(dropped):
        lake.drop(f"sales.t{index}")
    assert "allow_mass_deletion=True" in fails(IngestTablesOperator, source=iceberg).message
    assert len(om.names()) == total
    assert ingest(allow_mass_deletion=True)["counts"]["deleted"] == dropped


def test_the_limit_counts_over_all_shards(tables, lake, ingest, om):
    tables(12)
    for index in range(5):
        lake.drop(f"sales.t{index}")
    stopped = 0
    for index in range(6):
        try:
            ingest(shard=(index, 6))
        except Exception as error:
            stopped += "5 of 12" in str(error)
    assert (stopped > 1, len(om.names())) == (True, 12)


def test_a_table_is_kept_while_an_unreadable_new_one_may_be_it(tables, lake, iceberg, om):
    tables(2)
    lake.rename("sales.t0", "sales.new")
    lake.corrupt("sales.new")
    assert counts(fails(IngestTablesOperator, source=iceberg).report) == {"unchanged": 1, "skipped": 1, "failed": 1}
    assert om.names() == ["t0", "t1"]
