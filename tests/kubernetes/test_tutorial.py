"""The tutorial from its first rule to a run on the node. It restricts every user, so it comes after the other files."""

import json

import pytest

from tests.in_airflow.support import route
from tests.kubernetes import cluster
from tests.support import tutorial
from tests.support.catalog import Catalog
from tests.support.lake import stack_properties

pytestmark = pytest.mark.kubernetes


def test_a_reader_with_a_cluster_gets_a_governed_lakehouse(airflow, admin, bot, person, tmp_path):
    lake = json.dumps({"conn_type": "omgov_iceberg", "extra": stack_properties()})
    own_servers = {"URL": bot.url, "BOT_TOKEN": bot.token, "ADMIN_TOKEN": admin.token, "AIRFLOW_CONN_LAKEKEEPER": lake}
    tutorial.follow(tmp_path, {"Connections", "First run"}, **own_servers)

    [run] = map(route, airflow.get("/dags/tutorial/dagRuns")["dag_runs"])
    cluster.until(lambda: airflow.get(run)["state"] in ("success", "failed"), "end of the run")
    tasks = airflow.get(f"{run}/taskInstances")["task_instances"]
    assert [it["state"] for it in tasks] == ["success"] * 4, airflow.log(run, "governance.apply")
    assert len(cluster.pods("dag_id=tutorial")) == 4

    shop = Catalog(admin, "shop")
    assert shop.sample("tutorial_sales.customers")["rows"] == [[1, "********"], [2, "********"]]
    orders = shop.fqn("tutorial_sales.orders")
    assert admin.ok("GET", f"/tables/{orders}/tableProfile/latest")["profile"]["rowCount"] == 3
    cases = admin.ok("GET", "/dataQuality/testCases?fields=testCaseResult&limit=100")["data"]
    assert [it["testCaseResult"]["testCaseStatus"] for it in cases if orders in it["entityLink"]] == ["Success"]
    assert person("GET", shop.route("tutorial_hr.salaries")).status_code == 403
    assert person("GET", shop.route("tutorial_sales.orders")).ok
