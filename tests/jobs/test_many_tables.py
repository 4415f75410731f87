"""Jobs that are given many tables read them by listings, and reach the same results as for a few."""

from itertools import pairwise

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.table_finder import TableFinder
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.operators import ApplyRulesOperator, EmitLineageOperator, GovernanceGateOperator
from tests.support.payloads import column, now
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

MANY = 56


@pytest.fixture
def tables(bot, schema, om, unique):
    """Their FQNs. Each is stored in a folder that says nothing of its name."""
    common = {"databaseSchema": schema["fullyQualifiedName"], "columns": [column("id")]}
    bot.ok(
        "PUT", "/tables/bulk", [{"name": f"t{n}", "locationPath": f"s3://{unique}/{n}", **common} for n in range(MANY)]
    )
    return [om.fqn(f"sales.t{n}") for n in range(MANY)]


def asked(proxy, start):
    return [it.target for it in proxy.requests if it.path.startswith(start)]


@pytest.mark.parametrize(("wanted", "by_name", "lists"), [(5, 5, 0), (6, 6, 1), (7, 0, 2), (MANY, 0, 2)])
def test_a_schema_is_listed_once_an_eighth_of_it_is_wanted(tables, proxy, wanted, by_name, lists):
    with OpenMetadataHook().server() as server:
        (finder := TableFinder(server.assets)).expect(tables[:wanted])
        assert [finder.find(it).fqn for it in tables[:wanted]] == tables[:wanted]
        assert (len(asked(proxy, "/tables/name")), len(asked(proxy, "/tables"))) == (by_name, by_name + lists)
        assert finder.find(f"{tables[0]}x") is None


def test_a_deleted_table_is_found_only_on_request(tables, om, admin):
    admin.ok("DELETE", f"/tables/{om.table('sales.t0')['id']}")
    with OpenMetadataHook().server() as server:
        for deleted_too in (False, True):
            (finder := TableFinder(server.assets, deleted_too=deleted_too)).expect(tables)
            assert bool(finder.find(tables[0])) is deleted_too


@pytest.mark.parametrize("status", [403, 500])
def test_tables_are_read_by_name_if_their_schema_cannot_be_listed(tables, proxy, status):
    refusal = Reply.of(status, {"code": status, "message": "No."})
    proxy.on("GET", "/tables", lambda it: "databaseSchema=" in it.target and "fields=" in it.target and refusal, -1)
    with OpenMetadataHook().server() as server:
        (finder := TableFinder(server.assets)).expect(tables)
        assert finder.find(tables[0]).fqn == tables[0]
        tries = len(asked(proxy, "/tables"))
        assert finder.find(tables[1]).fqn == tables[1]
    assert len(asked(proxy, "/tables")) == tries + 1


def test_a_name_in_needless_quotes_is_found_in_a_listing_too(tables, om):
    quoted = f'{om.service}.default."sales"."t0"'
    with OpenMetadataHook().server() as server:
        catalog = Catalog(server)
        assert len(list(catalog.assets.inside(server.assets.find("database", f"{om.service}.default"), "table")))
        (finder := TableFinder(server.assets)).expect(tables)
        found = server.assets.find("table", quoted), finder.find(quoted), catalog.assets.find("table", quoted)
    assert [it and it.fqn for it in found] == [tables[0]] * 3


def test_a_table_is_listed_although_its_schema_is_not(tables, proxy, om):
    proxy.on("GET", "/databaseSchemas", Reply.of(200, {"data": [], "paging": {"total": 0}}))
    with OpenMetadataHook().server() as server:
        database = server.assets.find("database", f"{om.service}.default")
        assert sorted(it.fqn for it in server.assets.inside(database, "table")) == sorted(tables)


def test_the_ends_of_many_edges_come_from_a_listing(tables, proxy):
    report = run(EmitLineageOperator, edges=[Edge(*ends) for ends in pairwise(tables)], dry_run=True)
    assert (counts(report), len(asked(proxy, "/tables"))) == ({"created": MANY - 1}, 2)


def test_a_long_script_soon_lists_its_schema(tables, proxy, om):
    sql = [f"insert into sales.t{n + 1} select id from sales.t{n}" for n in range(MANY - 1)]
    report = run(EmitLineageOperator, sql=sql, service=om.service, dry_run=True)
    assert (counts(report), len(asked(proxy, "/tables/name"))) == ({"created": MANY - 1}, 6)


def test_locations_are_looked_up_in_one_listing_of_the_mapped_service(tables, proxy, om, unique, bot):
    other = {"name": f"{unique}_other", "serviceType": "CustomDatabase"}
    bot.ok("PUT", "/services/databaseServices", {**other, "connection": {"config": {"type": "CustomDatabase"}}})
    bot.ok("PUT", "/databases", {"name": "default", "service": other["name"]})
    edges = [Edge(f"s3://{unique}/{n}/data/0.parquet", f"s3://{unique}/{n + 1}") for n in range(0, MANY, 2)]
    report = run(EmitLineageOperator, edges=edges, namespaces={f"s3://{unique}": om.service}, dry_run=True)
    assert {it["entity"] for it in report["changes"]} <= set(map(" -> ".join, pairwise(tables)))
    assert counts(report) == {"created": MANY // 2}
    [listing] = [it for it in asked(proxy, "/tables") if "database=" in it]
    assert f"database={om.service}.default" in listing


def test_a_tag_that_many_assets_name_is_looked_up_once(tables, proxy, tmp_path, unique):
    assets = "".join(f"  {it}: {{columns: {{id: {{tags: [PII.Sensitive]}}}}}}\n" for it in tables)
    (tmp_path / "rules.yaml").write_text(f"name: {unique}\nassets:\n{assets}")
    assert counts(run(ApplyRulesOperator, rules=str(tmp_path / "rules.yaml"), dry_run=True)) == {"updated": MANY}
    assert len(asked(proxy, "/tags/name/PII.Sensitive")) == 1


class TestGate:
    @pytest.fixture
    def gate(self, tables, om, admin):
        """Only the test of `t1` fails, whose name is the start of others'."""
        for table, status in (("t1", "Failed"), ("t10", "Success")):
            test = om.add_test(f"sales.{table}", "id")["fullyQualifiedName"]
            result = {"timestamp": now(), "testCaseStatus": status}
            admin.ok("POST", f"/dataQuality/testCases/testCaseResults/{test}", result)
        return lambda: fails(GovernanceGateOperator, select=Selector(service=om.service), require_owner=False)

    def test_it_lists_the_tests(self, gate, proxy, tables):
        proxy.on("GET", "/dataQuality/testCases", Reply.of(200, {"data": [], "paging": {"total": 2}}))
        failure = gate()
        assert counts(failure.report) == {"failed": 1, "unchanged": MANY - 1}
        assert f"{tables[1]}: its tests do not pass: filled (Failed)" in failure.message
        assert not [it for it in asked(proxy, "/dataQuality/testCases") if "entityLink" in it]

    @pytest.mark.parametrize("total", [2, 100 * MANY], ids=["a listing that misses some", "too many tests"])
    def test_it_asks_for_each_tables_tests_instead(self, gate, proxy, total):
        empty = Reply.of(200, {"data": [], "paging": {"total": total}})
        proxy.on("GET", "/dataQuality/testCases", lambda it: "entityLink" not in it.target and empty, times=-1)
        assert counts(gate().report) == {"failed": 1, "unchanged": MANY - 1}

    def test_it_needs_no_right_to_list_all_tests(self, gate, proxy):
        refusal = Reply.of(403, {"code": 403, "message": "No."})
        proxy.on("GET", "/dataQuality/testCases", lambda it: "entityLink" not in it.target and refusal, times=-1)
        assert counts(gate().report) == {"failed": 1, "unchanged": MANY - 1}
