"""A stock operator on a real Postgres, under a real scheduler, with the transport set as the docs say."""

import json
from contextlib import closing

import psycopg2
import pytest

from tests.in_airflow.support import TEST_DAGS, Api, deployment
from tests.support.catalog import Catalog
from tests.support.lake import stack_setting
from tests.support.payloads import column, now

pytestmark = pytest.mark.stack

TABLES = {"orders": ["buyer", "amount", "tax"], "totals": ["buyer", "total"]}


def execute(database, statement):
    with closing(
        psycopg2.connect(host="127.0.0.1", port=stack_setting("POSTGRES_PORT"), user="postgres", dbname=database)
    ) as connection:
        connection.autocommit = True
        connection.cursor().execute(statement)


def test_its_column_lineage_and_its_run_reach_openmetadata(tmp_path, put_table, admin, bot, server_url, unique):
    execute("postgres", f"CREATE DATABASE {unique}")
    execute(unique, f"CREATE SCHEMA sales; ALTER DATABASE {unique} SET search_path = sales")
    for name, columns in TABLES.items():
        execute(unique, f"CREATE TABLE sales.{name} ({', '.join(f'{it} int' for it in columns)})")
        put_table(name, list(map(column, columns)))
    port = stack_setting("POSTGRES_PORT")
    transport = {
        "type": "airflow_provider_omgov.transport.OpenMetadataTransport",
        "namespaces": {f"postgres://127.0.0.1:{port}/{unique}": f"{unique}.default"},
        "seconds": 30,
    }
    settings = {
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "60",
    }
    with deployment(tmp_path, TEST_DAGS / "stock_sql.py", **settings) as airflow:
        airflow.connect(
            "postgres", conn_type="postgres", host="127.0.0.1", port=int(port), login="postgres", schema=unique
        )
        extra = {"pipeline_service": unique}
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token, extra=extra)
        api = Api(airflow.serve("dag-processor"), airflow.password)
        run = api.run("stock_sql")
        assert api.get(run)["state"] == "success"
        # Listeners run after a task has ended.
        for task, line in (("load", "emitted OpenLineage `COMPLETE`"), ("uncatalogued", "holds nothing named")):
            api.until(lambda task=task, line=line: line in api.log(run, task))
        statuses = f"/pipelines/{unique}.stock_sql/status?startTs=0&endTs={now() + 10**6}"
        [status] = api.until(lambda: admin("GET", statuses).json().get("data"))

    om, pipeline = Catalog(admin, unique), admin.ok("GET", f"/pipelines/name/{unique}.stock_sql?fields=tasks")
    assert om.links("sales.orders", "sales.totals") == [("amount", "total"), ("buyer", "buyer"), ("tax", "total")]
    assert om.edge("sales.orders", "sales.totals")["pipeline"]["id"] == pipeline["id"]
    assert pipeline["sourceUrl"] == f"{api.url}/dags/stock_sql"
    assert {it["name"]: it["downstreamTasks"] for it in pipeline["tasks"]} == {
        "load": ["uncatalogued"],
        "uncatalogued": [],
    }
    assert [status["executionStatus"], *(it["executionStatus"] for it in status["taskStatus"])] == ["Successful"] * 3
