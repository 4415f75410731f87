"""The stock workflows against the real Postgres. They share one database and its first run."""

import json
import logging
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import BulkTagOperator, IngestionWorkflowOperator, RestrictAccessOperator
from airflow_provider_omgov.operators.base import AirflowException
from tests.addons.sdk_workflows.support import changes, example
from tests.support.payloads import now
from tests.support.proxy import Reply, lose_reply
from tests.support.runs import agents_of
from tests.support.tasks import counts, fails, run

pytestmark = pytest.mark.stack

SALES = {"schemaFilterPattern": {"includes": ["sales"]}}


def test_metadata_creates_the_tables_and_stores_no_connection(first, shop, bot, server_url):
    keys = ("sales.customers", "sales.orders", "sales.archive", "sales.big_orders", "past.statements")
    assert counts(first.report) == {"created": 5}
    assert changes(first.report) == {(shop.fqn(key), "created") for key in keys}
    assert [column["name"] for column in shop.table("sales.customers")["columns"]] == ["id", "이름", "phone", "fax"]
    assert "connection" not in bot.ok("GET", f"/services/databaseServices/name/{shop.service}")
    assert first.link == f"{server_url}/service/databaseServices/{shop.service}"
    assert shop.states("metadata") == ["success"]
    assert shop.agent("metadata")["sourceConfig"]["config"]["tableFilterPattern"] == {"excludes": [".*"]}


def test_a_later_run_keeps_hand_edits_and_restrictions_and_deletes_nothing(shop, person, proxy, caplog, bot):
    caplog.set_level(logging.INFO)
    shop.edit("sales.customers", description="By hand", displayName="Buyers")
    shop.edit("sales.customers", "phone", description="Mobile")
    shop.tag("sales.customers", "PII.Sensitive", "phone")
    hidden = f"{shop.service}.Hidden"
    select = Selector(service=shop.service, table="refunds")
    team = shop.admin.ok("PUT", "/teams", {"name": shop.service, "teamType": "Group", "users": [person.id]})
    run(
        RestrictAccessOperator,
        select=select,
        tag=hidden,
        teams=[team["name"]],
        allow_empty=True,
        search_access_control_is_on=True,
    )
    shop.sql("ALTER TABLE sales.customers ALTER phone TYPE text, DROP fax; CREATE TABLE sales.refunds (id int)")
    narrow = {"tableFilterPattern": {"excludes": ["archive"]}, **SALES}
    config = shop.config("DatabaseMetadata", narrow, workflowConfig={"loggerLevel": "DEBUG"})

    report = run(IngestionWorkflowOperator, config=config)

    assert counts(report) == {"created": 1, "updated": 1, "unchanged": 2}
    assert any("columns gone fax" in change["detail"] for change in report["changes"])
    table, phone = shop.table("sales.customers"), shop.part("sales.customers", "phone")
    assert (table["description"], table["displayName"]) == ("By hand", "Buyers")
    assert (phone["dataType"], phone["description"]) == ("TEXT", "Mobile")
    assert shop.tags("sales.customers", "phone") == ["PII.Sensitive"]
    assert person("GET", shop.route("sales.refunds")).status_code == 403
    assert not shop.table("sales.archive")["deleted"]
    assert "SDK DEBUG" in caplog.text
    sent = b"".join(request.body for request in proxy.requests).decode()
    assert [secret for secret in ("p@ss", "p%40ss", bot.token) if secret in caplog.text + sent] == []


def test_a_refused_table_fails_the_task_and_holds_back_deletions(shop, proxy):
    def refuse_one(request):
        rows = json.loads(request.body)
        request.body = json.dumps([it | {"name": "a::b"} if it["name"] == "odd" else it for it in rows]).encode()

    shop.sql("CREATE TABLE sales.odd (id int)")
    gone = {"name": "gone", "databaseSchema": shop.fqn("sales"), "columns": [{"name": "id", "dataType": "INT"}]}
    shop.admin.ok("PUT", "/tables", gone)
    proxy.on("PUT", "/tables/bulk", refuse_one, times=99)
    config = shop.config(
        "DatabaseMetadata",
        {"markDeletedTables": True, **SALES},
        sink={"config": {"bulk_sink_batch_size": 1}},
        workflowConfig={"successThreshold": 0},
    )

    failure = fails(IngestionWorkflowOperator, config=config)

    assert [it["entity"] for it in failure.report["failures"]] == [shop.fqn("sales.a::b")]
    assert not shop.table("sales.gone")["deleted"]
    assert shop.states("task")[0] == "partialSuccess"

    proxy.reset()
    report = run(IngestionWorkflowOperator, config=config)
    assert changes(report) >= {(shop.fqn("sales.odd"), "created"), (shop.fqn("sales.gone"), "deleted")}
    assert shop.table("sales.gone")["deleted"]


def test_a_table_whose_columns_cannot_be_read_keeps_them(shop, as_guest):
    shop.edit("sales.orders", "amount", description="By hand")
    shop.sql("REVOKE EXECUTE ON FUNCTION format_type FROM PUBLIC")  # in this database only
    config = as_guest(shop.config("DatabaseMetadata", SALES, workflowConfig={"loggerLevel": "ERROR"}))
    try:
        failure = fails(IngestionWorkflowOperator, config=config, only=["orders"])
    finally:
        shop.sql("GRANT EXECUTE ON FUNCTION format_type TO PUBLIC")
    assert "left as it was" in failure.message
    assert shop.part("sales.orders", "amount")["description"] == "By hand"


@pytest.mark.parametrize("before", ["a request whose reply was lost", "an overlapping run"])
def test_a_patch_does_not_drop_a_second_column_after(before, shop, proxy, server_version):
    if server_version >= (2, 0):
        pytest.skip("this SDK does not patch tables")
    shop.sql("DROP TABLE IF EXISTS past.wide; CREATE TABLE past.wide (fax text, email text, note text)")
    run(task := partial(IngestionWorkflowOperator, config=shop.config("DatabaseMetadata"), only="wide"))
    shop.tag("past.wide", "PII.Sensitive", "email")
    shop.sql("ALTER TABLE past.wide DROP fax")
    proxy.on("PATCH", "/tables", (lambda _: run(task)) if before == "an overlapping run" else lose_reply)
    with suppress(AirflowException):
        run(task)
    assert [column["name"] for column in shop.table("past.wide")["columns"]] == ["email", "note"]
    assert shop.tags("past.wide", "email") == ["PII.Sensitive"]


def test_a_dry_run_connects_and_writes_nothing(shop, proxy, unique):
    report = example("stock_postgres", service=unique, dry_run=True).execute({})
    assert counts(report) == {"skipped": 1}
    assert any("testConnectionDefinitions" in request.path for request in proxy.requests)
    assert proxy.writes == []


def test_lineage_of_views_and_past_queries(shop, proxy):
    task = example("stock_postgres", "lineage", service=shop.service, statements="past.statements")
    report = task.execute({})
    edges = {f"{shop.fqn('sales.orders')} -> {shop.fqn(key)}" for key in ("sales.archive", "sales.big_orders")}
    assert {entity for entity, _ in changes(report)} == edges
    assert shop.links("sales.orders", "sales.archive") == [("amount", "amount"), ("id", "id")]
    assert shop.links("sales.orders", "sales.big_orders") == [("amount", "amount"), ("id", "id")]

    shop.draw("sales.orders", "sales.big_orders", [("amount", "amount"), ("id", "id")], description="By hand")
    run(IngestionWorkflowOperator, config=task.config)
    proxy.on("GET", "/lineage/getLineageEdge/", Reply.of(500, {"message": "busy"}), times=99)
    assert "answered 500" in fails(IngestionWorkflowOperator, config=task.config).message
    assert shop.edge("sales.orders", "sales.big_orders")["description"] == "By hand"


def test_lineage_of_tables_that_the_catalog_lacks_is_no_work(shop, tmp_path):
    (log := tmp_path / "queries.csv").write_text("query_text\nINSERT INTO typo.a SELECT id FROM typo.b")
    config = shop.config("DatabaseLineage", {"queryLogFilePath": str(log), "processViewLineage": False})
    assert "processed nothing" in fails(IngestionWorkflowOperator, config=config).message


def test_lineage_of_a_query_log_as_a_spreadsheet_saves_it(shop, tmp_path):
    statement = 'INSERT INTO sales.archive (id)\r\nSELECT id FROM sales.customers WHERE ""이름"" IS NULL'
    text = f'Query_Text;database_name;schema_name\r\n"{statement}";{shop.service};sales\r\n'
    (log := tmp_path / "queries.csv").write_text(text, "utf-8-sig", newline="")
    settings = {"queryLogFilePath": str(log), "processViewLineage": False}
    assert counts(run(IngestionWorkflowOperator, config=shop.config("DatabaseLineage", settings))) == {"updated": 1}
    assert shop.links("sales.customers", "sales.archive") == [("id", "id")]
    assert not run(IngestionWorkflowOperator, config=shop.config("DatabaseLineage", settings))["failures"]


def test_usage(shop):
    report = example("stock_postgres", "usage", service=shop.service, statements="past.statements").execute({})
    assert changes(report) == {(shop.fqn(f"sales.{name}"), "updated") for name in ("orders", "customers", "archive")}
    usage = shop.admin.ok("GET", f"/usage/table/{shop.table('sales.orders')['id']}")["usage"]
    assert usage[0]["dailyStats"]["count"] == 2


def test_an_error_that_the_sdk_only_logs_fails_the_task(shop):
    config = shop.config("DatabaseUsage", statements="pg_stat_statements")
    failure = fails(IngestionWorkflowOperator, config=config, allow_empty=True)
    assert 'relation "pg_stat_statements" does not exist' in failure.message
    [shown] = shop.agent("task", "DatabaseUsage")["runs"]
    assert shown["pipelineState"] == "failed"
    assert "pg_stat_statements" not in str(shown)


def test_profiler_of_only_one_table(shop):
    report = example("stock_postgres", "profiler", service=shop.service, only=["ord*"]).execute({})
    assert report["changes"] == [{"entity": shop.fqn("sales.orders"), "action": "updated", "detail": "profile"}]
    table = shop.admin.ok("GET", f"/tables/{shop.fqn('sales.orders')}/tableProfile/latest")
    assert (table["profile"]["rowCount"], table["columns"][2]["profile"]["max"]) == (3, 35)


def test_a_profiler_that_may_not_read_its_table_fails(shop, as_guest):
    failure = fails(IngestionWorkflowOperator, config=as_guest(shop.config("Profiler")), only=["customers"])
    assert "permission denied" in failure.message


def test_nothing_processed_fails(shop):
    failure = fails(IngestionWorkflowOperator, config=shop.config("DatabaseMetadata", SALES), only=["no_such_table"])
    assert "processed nothing" in failure.message


def results(shop, case):
    route = f"/dataQuality/testCases/testCaseResults/{case}?startTs=0&endTs={now() + 86_400_000}"
    return [result["testCaseStatus"] for result in shop.admin.ok("GET", route)["data"]]


def test_a_failed_quality_test_is_posted_and_fails_the_task(shop, proxy):
    table = shop.fqn("sales.customers")
    filled = {"name": "filled", "testDefinitionName": "columnValuesToBeNotNull"}
    cases = [filled | {"name": f"filled_{n}", "columnName": column} for n, column in enumerate(("id", "이름"))]
    config = shop.config("TestSuite", {"entityFullyQualifiedName": table}, processor={"config": {"testCases": cases}})
    config["source"]["type"], config["ingestionPipelineFQN"] = "TestSuite", f"{table}.testSuite.nightly"

    failure = fails(IngestionWorkflowOperator, config=config)

    assert (counts(failure.report), failure.retried) == ({"updated": 1, "failed": 1}, False)
    assert results(shop, f"{table}.id.filled_0") + results(shop, f"{table}.이름.filled_1") == ["Success", "Failed"]
    assert not [request.path for request in proxy.requests if b"p@ss" in request.body or b"nightly" in request.body]
    [agent] = [it for it in agents_of(shop.admin, "(TestSuite)") if it["service"]["displayName"].endswith(shop.service)]
    assert [it["pipelineState"] for it in agent["runs"]] == ["partialSuccess"]


def test_dbt(shop, proxy, tmp_path):
    project = Path(__file__).with_name("dbt")
    places = {"DBT_PROJECT_DIR": project, "DBT_PROFILES_DIR": project, "DBT_TARGET_PATH": tmp_path}
    environment = os.environ | places | {"DBT_LOG_PATH": tmp_path, "SHOP_DATABASE": shop.service, "DO_NOT_TRACK": "1"}
    subprocess.run([Path(sys.executable).with_name("dbt"), "build"], env=environment, check=True, cwd=tmp_path)
    run(IngestionWorkflowOperator, config=shop.config("DatabaseMetadata", SALES), only="revenue")
    run(BulkTagOperator, select=Selector(service=shop.service, table="revenue"), tags=["Tier.Tier2"])

    def drop_automated_tags(request):  # as a server does that takes them all for dbt's
        reply = request.forward()
        shop.untag("sales.revenue", "Tier.Tier2")
        return reply

    proxy.on("PUT", model := f"{shop.table('sales.revenue')['id']}/dataModel", drop_automated_tags)
    files = {
        "dbtManifestFilePath": f"{tmp_path}/manifest.json",
        "dbtRunResultsFilePath": f"{tmp_path}/run_results.json",
    }
    settings = {"type": "DBT", "dbtConfigSource": {"dbtConfigType": "local", **files}}
    source = {"type": "dbt", "serviceName": shop.service, "sourceConfig": {"config": settings}}

    report = run(IngestionWorkflowOperator, config={"source": source})

    assert (shop.fqn("sales.revenue"), "updated") in changes(report)
    assert shop.table("sales.revenue")["description"] == "What each customer has spent."
    assert shop.tags("sales.revenue") == ["Tier.Tier2", "dbtTags.finance"]
    assert shop.edge("sales.orders", "sales.revenue")["source"] == "DbtLineage"
    assert results(shop, shop.fqn("sales.revenue.customer_id.unique_revenue_customer_id")) == ["Success"]

    proxy.on("PUT", model, lambda request: drop_automated_tags(request) and Reply.of(500, {"message": "late"}))
    fails(IngestionWorkflowOperator, config={"source": source})
    assert shop.tags("sales.revenue") == ["Tier.Tier2", "dbtTags.finance"]
