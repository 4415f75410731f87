"""What arrives, adoption, and how a run behaves."""

import json
from dataclasses import replace

import pytest

from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.operators import IngestTablesOperator
from tests.support.lake import register_real_tables, sqlite_properties
from tests.support.payloads import column, label, ref
from tests.support.proxy import Reply, lose_reply
from tests.support.scripted_lake import ScriptedLake, field
from tests.support.tasks import connect, counts, fails, run


def test_a_table_arrives_with_its_columns_key_comment_and_owner(lake, ingest, om, person):
    fields = [field(1, "id", "long", required=True, doc="Key"), field(2, "Addr", [field(3, "City", doc="Town")])]
    lake.create("sales.orders", fields, identifier=[1], comment="All orders", owner=person.name)
    assert counts(ingest()) == {"created": 1}
    table = om.table("sales.orders")
    assert (table["description"], [owner["name"] for owner in table["owners"]]) == ("All orders", [person.name])
    assert table["tableConstraints"] == [{"constraintType": "PRIMARY_KEY", "columns": ["id"]}]
    key = om.part("sales.orders", "id")
    assert (key["dataType"], key["constraint"], key["description"]) == ("LONG", "NOT_NULL", "Key")
    assert om.part("sales.orders", "Addr.City")["description"] == "Town"
    assert "City" in table["schemaDefinition"]
    assert table["locationPath"].startswith("file://")


def test_a_dry_run_reports_the_real_run_and_a_second_run_writes_nothing(lake, ingest, proxy, person):
    lake.create("sales.a", [field(1, "Addr", [field(2, "City", doc="x")])], comment="c", owner=person.name)
    lake.create("hr.b")
    planned = ingest(dry_run=True, tags=["Tier.Tier2"])
    assert proxy.writes == []
    assert ingest(tags=["Tier.Tier2"]) == planned
    proxy.reset()
    assert counts(ingest(tags=["Tier.Tier2"])) == {"unchanged": 2}
    assert proxy.writes == []


def test_many_tables_take_few_requests_and_the_report_stays_small(lake, ingest, om, proxy, monkeypatch):
    monkeypatch.setattr(http, "PAGE_SIZE", 100)
    for index in range(120):
        lake.create(f"sales.t{index}")
    report = ingest()
    assert (counts(report), len(report["changes"]), len(om.names())) == ({"created": 120}, 50, 120)
    proxy.reset()
    assert counts(ingest()) == {"unchanged": 120}
    assert len(proxy.requests) <= 13


def test_one_broken_table_costs_only_itself(lake, iceberg, om):
    for index in range(10):
        lake.create(f"sales.t{index}")
    lake.corrupt("sales.t9")
    failure = fails(IngestTablesOperator, source=iceberg)
    assert counts(failure.report) == {"created": 9, "failed": 1}
    assert om.fqn("sales.t9") in failure.message
    assert not failure.retried


@pytest.mark.parametrize("narrowed", [{"include": ["nope.*"]}, {"only": ["nope.*"]}])
def test_matching_nothing_fails_unless_allowed(lake, iceberg, proxy, narrowed):
    lake.create("sales.a")
    arguments = {"source": iceberg, **narrowed} if "only" in narrowed else {"source": replace(iceberg, **narrowed)}
    assert "nope.*" in fails(IngestTablesOperator, **arguments).message
    assert counts(run(IngestTablesOperator, allow_empty=True, **arguments)) == {}
    assert proxy.writes == []


def test_shards_split_the_tables_between_them(lake, ingest, om):
    for index in range(12):
        lake.create(f"sales.t{index}")
    created = [ingest(shard=(index, 3))["counts"]["created"] for index in range(3)]
    assert (sum(created), len(om.names())) == (12, 12)
    assert max(created) < 12


@pytest.mark.parametrize("name", ['say "hi"', "a::b", "x>y", "line\nbreak", "한글 표", "x" * 300, "50%#?/+", "x>" * 99])
def test_any_name_becomes_a_legal_and_stable_one(lake, ingest, om, name):
    lake.create(f"sales.{name}", [field(1, name), field(2, name + "2"), field(3, "a.b", [field(4, name)])])
    assert counts(ingest()) == {"created": 1}
    assert counts(ingest()) == {"unchanged": 1}


def test_a_row_that_the_bulk_write_refuses_is_a_failure(lake, iceberg, om, proxy):
    def spoil_b(request):
        rows = json.loads(request.body)
        for row in rows:
            row["tags"] = [label("No.Such")] if row["name"] == "b" else []
        request.body = json.dumps(rows).encode()

    lake.create("sales.a")
    lake.create("sales.b")
    proxy.on("PUT", "/tables/bulk", spoil_b)
    failure = fails(IngestTablesOperator, source=iceberg)
    assert counts(failure.report) == {"created": 1, "failed": 1}
    assert "No.Such" in failure.report["failures"][0]["reason"]


def test_a_bulk_reply_is_not_taken_on_trust(lake, iceberg, om, proxy):
    lake.create("sales.a")
    proxy.on("PUT", "/tables/bulk", Reply.of(200, {"successRequest": [{"request": om.fqn("sales.a"), "status": 200}]}))
    assert "does not read back" in fails(IngestTablesOperator, source=iceberg).message


def test_lost_replies_do_no_harm(lake, ingest, om, proxy):
    lake.create("sales.a")
    proxy.on("POST", "/databaseSchemas", lose_reply)
    proxy.on("PUT", "/tables/bulk", lose_reply)
    assert counts(ingest()) == {"created": 1}
    lake.alter("sales.a", comment="new")
    proxy.on("PATCH", "/tables", lose_reply)
    assert counts(ingest()) == {"updated": 1}
    assert om.table("sales.a")["description"] == "new"
    om.admin.ok("DELETE", om.route("sales.a"))
    proxy.on("PUT", "/tables/restore", lose_reply)
    assert counts(ingest()) == {"updated": 1}


def test_replies_of_a_newer_server_are_read(lake, ingest, om, proxy):
    def from_the_future(request):
        page = json.loads(request.forward().body)
        for table in page["data"]:
            table |= {"novelty": {"a": 1}, "entityStatus": "Sparkling", "state": "other", "kind": 7}
            table["tags"] = [{**label("Tier.Tier1", "Dreamt"), "mood": "good"}]
        return Reply.of(200, page)

    lake.create("sales.a")
    ingest()
    proxy.on("GET", "/tables", from_the_future)
    assert counts(ingest()) == {"unchanged": 1}


def test_ingestion_tags_are_put_back_and_pruned_only_on_request(lake, ingest, om):
    lake.create("sales.a")
    ingest(tags=["Tier.Tier2"])
    om.untag("sales.a", "Tier.Tier2")
    assert "+Tier.Tier2" in ingest(tags=["Tier.Tier2"])["changes"][0]["detail"]
    ingest()
    assert om.tags("sales.a") == ["Tier.Tier2"]
    ingest(prune=True)
    assert om.tags("sales.a") == []


def test_edited_state_fails_its_table_and_no_other(lake, iceberg, ingest, om):
    lake.create("sales.a")
    lake.create("sales.b")
    ingest()
    om.edit("sales.a", extension={"omgov": "oops"})
    om.edit("sales.b", extension={"omgov": '{"v":3}'})
    lake.create("sales.c")
    failure = fails(IngestTablesOperator, source=iceberg)
    assert counts(failure.report) == {"created": 1, "failed": 2}
    assert "was edited" in failure.message
    assert "newer release" in failure.message


def test_the_real_tables_land(lake_folder, iceberg, om, monkeypatch):
    expected = register_real_tables(lake_folder, monkeypatch)
    run(IngestTablesOperator, source=iceberg)
    assert om.names() == sorted(expected)
    for name in om.names():
        stored = [(it["name"], it["dataTypeDisplay"]) for it in om.table(f"real.{name}")["columns"]]
        assert stored == [(it["name"], it["type"]) for it in expected[name]["columns"]]


class TestAdoption:
    CONVERTED = pytest.param("CustomDatabase", marks=pytest.mark.needs("any field in a custom connection"))

    @pytest.fixture(params=[CONVERTED, "Iceberg"])
    def service(self, request, bot, unique, server_version):
        if request.param == "Iceberg" and server_version >= (1, 13):
            pytest.skip("the server no longer has this service type")
        catalog = {"name": "lake", "connection": {"uri": "http://127.0.0.1:1/catalog"}}
        body = {"name": unique, "serviceType": request.param}
        bot.ok(
            "PUT",
            "/services/databaseServices",
            {**body, "connection": {"config": {"type": request.param, "catalog": catalog}}},
        )
        bot.ok("PUT", "/databases", {"name": "default", "service": unique})
        return lambda: bot.ok("GET", f"/services/databaseServices/name/{unique}")

    def test_the_old_connectors_table_is_updated_in_place(self, service, bot, lake, ingest, om, person, unique):
        bot.ok("PUT", "/databaseSchemas", {"name": "sales", "database": f"{unique}.default", "displayName": "Sales!"})
        columns = [
            column("id", "LONG", dataTypeDisplay="long"),
            column("email", "STRING", tags=[label("PII.Sensitive")]),
        ]
        curation = {
            "owners": [{"id": person.id, "type": "user"}],
            "tags": [label("Tier.Tier1")],
            "displayName": "Orders",
        }
        old = bot.ok(
            "PUT",
            "/tables",
            {"name": "orders", "databaseSchema": f"{unique}.default.sales", "columns": columns, **curation},
        )
        before = service()
        lake.create("sales.orders")
        assert "adopted" in ingest()["changes"][0]["detail"]
        new = om.table("sales.orders")
        assert (om.names(), new["id"], new["displayName"], new["owners"][0]["id"]) == (
            ["orders"],
            old["id"],
            "Orders",
            person.id,
        )
        assert (om.tags("sales.orders"), om.tags("sales.orders", "email")) == (["Tier.Tier1"], ["PII.Sensitive"])
        assert [it["dataType"] for it in new["columns"]] == ["LONG", "STRING"]
        assert service() == before
        assert bot.ok("GET", f"/databaseSchemas/name/{unique}.default.sales")["displayName"] == "Sales!"

    def test_its_name_for_a_nested_table_is_kept(self, service, bot, lake, ingest, om, unique):
        bot.ok("PUT", "/databaseSchemas", {"name": "a.b", "database": f"{unique}.default"})
        bot.ok(
            "PUT", "/tables", {"name": "b.t", "databaseSchema": f'{unique}.default."a.b"', "columns": [column("id")]}
        )
        lake.create("a.b.t")
        lake.create("a.b.u")
        assert counts(ingest()) == {"created": 1, "updated": 1}
        assert counts(ingest()) == {"unchanged": 2}
        assert om.names() == ["b.t", "u"]

    def test_a_database_name_given_to_the_old_connector_is_pointed_out(self, bot, lake, iceberg, unique):
        bot.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": "CustomDatabase"})
        bot.ok("PUT", "/databases", {"name": "prod", "service": unique})
        bot.ok("PUT", "/databaseSchemas", {"name": "sales", "database": f"{unique}.prod"})
        bot.ok("PUT", "/tables", {"name": "a", "databaseSchema": f"{unique}.prod.sales", "columns": [column("id")]})
        lake.create("sales.a")
        assert 'database="prod"' in fails(IngestTablesOperator, source=iceberg).message
        assert counts(run(IngestTablesOperator, source=iceberg, force=True, dry_run=True)) == {"created": 1}
        assert counts(run(IngestTablesOperator, source=replace(iceberg, database="prod"))) == {"updated": 1}

    def test_another_connectors_service_is_refused(self, bot, lake, iceberg, unique):
        bot.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": "Postgres"})
        lake.create("sales.a")
        failure = fails(IngestTablesOperator, source=iceberg)
        assert ("Postgres" in failure.message, failure.retried) == (True, False)


def test_two_sources_never_take_each_others_table_by_accident(lake, ingest, iceberg, om, tmp_path, monkeypatch):
    other = ScriptedLake(tmp_path / "other")
    connect(monkeypatch, "other", conn_type="iceberg", extra=sqlite_properties(other.folder))
    lake.create("sales.a")
    other.create("sales.a", [field(1, "theirs")])
    ingest()
    assert "another source" in fails(IngestTablesOperator, source=replace(iceberg, conn_id="other")).message
    assert om.part("sales.a", "email")
    ingest(source=replace(iceberg, conn_id="other"), force=True)
    assert om.part("sales.a", "theirs")


class TestOwners:
    def test_the_property_is_followed_until_a_person_chooses(self, lake, ingest, om, person, make_person, team, admin):
        def owners():
            return [owner["name"] for owner in om.table("sales.a")["owners"]]

        lake.create("sales.a", owner=f"{person.name}@open-metadata.org")
        ingest()
        assert owners() == [person.name]
        lake.alter("sales.a", owner=team)
        ingest()
        assert owners() == [team]
        chosen = make_person()
        om.edit("sales.a", owners=[ref(vars(chosen), "user")])
        lake.alter("sales.a", owner=person.name)
        ingest()
        assert owners() == [chosen.name]

    def test_an_unknown_owner_is_mentioned_and_costs_nothing(self, lake, ingest):
        lake.create("sales.a", owner="spark")
        assert '"spark" is no user' in ingest()["changes"][0]["detail"]
