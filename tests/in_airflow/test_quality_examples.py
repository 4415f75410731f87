"""The example DAGs for profiles and tests, in real Airflow."""

import shutil
import time
from pathlib import Path

import pyarrow as pa
import pytest

from airflow_provider_omgov.demo.deployment import Deployment
from tests.sources.iceberg.builder import TableBuilder, field
from tests.support.catalog import Catalog
from tests.support.lake import register, sqlite_catalog, sqlite_properties
from tests.support.measuring import column_profile, results

EXAMPLES = Path(__file__).parents[2] / "dags"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, server_url, bot):
    home = tmp_path_factory.mktemp("quality")
    shutil.copytree(EXAMPLES / "contracts", home / "dags" / "contracts")
    for name in ("quality_gate", "check_quality", "profile_iceberg", "ingest_iceberg", "write_audit_publish"):
        shutil.copy(EXAMPLES / f"{name}.py", home / "dags")
    with Deployment(home) as airflow:
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        yield airflow


def states(tasks):
    return {task.task_id: task.state for task in tasks}


def test_a_failed_test_stops_the_task_downstream(airflow, admin, unique, tmp_path):
    (folder := tmp_path / "bucket").mkdir()
    (folder / "trips.csv").write_text("역명,승차\n시청,1520\n서울역,-1\n")
    tasks = airflow.run("quality_gate", service=unique, uri=folder.as_uri())
    assert (states(tasks)["check"], states(tasks)["publish"]) == ("failed", "upstream_failed")

    (folder / "trips.csv").write_text("역명,승차\n시청,1520\n서울역,\n")
    assert (
        states(airflow.run("quality_gate", service=unique, uri=folder.as_uri(), dry_run=True))["publish"] == "skipped"
    )
    assert states(airflow.run("quality_gate", service=unique, uri=folder.as_uri()))["publish"] == "success"
    posted = results(Catalog(admin, unique), "bucket.trips.csv", "승차.승차_columnValuesToBeBetween")
    assert [result["testCaseStatus"] for result in posted] == ["Success", "Failed"]


@pytest.mark.needs("data contracts")
def test_a_table_is_profiled_and_keeps_its_contract(airflow, admin, unique, tmp_path):
    table = TableBuilder(tmp_path / "trips", field(1, "station", "string"), field(2, "riders", "long"))
    table.add([("시청", 1520), ("서울역", 3480)])
    table.commit().document["snapshots"][-1]["timestamp-ms"] = int(time.time() * 1000)
    register(tmp_path, "transit.trips", table.save())
    airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(tmp_path))
    for dag_id in ("ingest_iceberg", "profile_iceberg", "check_quality"):
        [task] = airflow.run(dag_id, service=unique)
        assert task.state == "success", task.report
    assert column_profile(Catalog(admin, unique), "transit.trips", "riders")["mean"] == 2500
    assert "its contract is kept" in [change["detail"] for change in task.report["changes"]]


def test_only_a_branch_that_passes_is_published(airflow, admin, unique, tmp_path):
    catalog = sqlite_catalog(tmp_path)
    catalog.create_namespace("transit")
    first = pa.table({"station": ["시청"], "riders": [1520]})
    catalog.create_table("transit.trips", first.schema).append(first)
    airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(tmp_path))
    airflow.run("ingest_iceberg", service=unique)

    def after_adding(riders):
        tasks = airflow.run("write_audit_publish", service=unique, rows=[{"station": "서울역", "riders": riders}])
        table = catalog.load_table("transit.trips")
        return states(tasks), sorted(table.scan().to_arrow()["riders"].to_pylist()), len(table.refs())

    assert after_adding(-1) == ({"write": "success", "audit": "failed", "publish": "upstream_failed"}, [1520], 2)
    assert after_adding(3480) == (dict.fromkeys(("write", "audit", "publish"), "success"), [1520, 3480], 2)
    assert Catalog(admin, unique).tests("transit.trips") == []
