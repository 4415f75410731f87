"""The example DAGs under a real KubernetesExecutor. Only OpenMetadata is a double."""

import json
from importlib.metadata import version

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from tests.kubernetes import cluster
from tests.kubernetes.cluster import kubectl, run
from tests.support.catalog import Catalog
from tests.support.lake import kafka_settings, stack_setting
from tests.support.tasks import counts

pytestmark = pytest.mark.kubernetes

INSPECTION = """
import importlib.util, json, os, subprocess
from importlib.metadata import version
from airflow_provider_omgov.jobs.rows.measuring.local_copy import duckdb
from airflow_provider_omgov.common.capacity import capacity
modules = ("airflow", "airflow_provider_omgov", "metadata", "pymysql", "json")
print(json.dumps({
    "uid": os.getuid(),
    "pip check": subprocess.run(["pip", "check"], capture_output=True, text=True).stdout.strip(),
    "versions": [version("apache-airflow"), version("openmetadata-ingestion")],
    "not compiled": [name for name in modules if not os.path.exists(importlib.util.find_spec(name).cached)],
    "capacity": [capacity().cores, capacity().memory >> 20],
}))
"""


def states(airflow, run):
    tasks = airflow.get(f"{run}/taskInstances")["task_instances"]
    return {(it["task_id"], it["map_index"]): (it["state"], it["try_number"]) for it in tasks}


def tasks_of(found):
    notes = (it["metadata"]["annotations"] for it in found)
    return sorted((it["task_id"], int(it.get("map_index", -1))) for it in notes)


def test_the_image_and_a_pods_limits(airflow):
    limits = {"cpu": "750m", "memory": "640Mi"}
    inspection = cluster.pod("inspection", "python", "-B", "-c", INSPECTION, resources={"limits": limits})
    assert json.loads(cluster.run_to_end(inspection).splitlines()[-1]) == {
        "uid": 50000,
        "pip check": "No broken requirements found.",
        "versions": [version("apache-airflow"), version("openmetadata-ingestion")],
        "not compiled": [],
        "capacity": [0.75, 640],
    }


def test_the_whole_job_with_each_task_in_its_own_pod(airflow, lakehouse, admin, person):
    admin.ok("PUT", "/teams", {"name": "contractors", "teamType": "Group", "users": [person.id]})
    lake, files = Catalog(admin, "lake"), Catalog(admin, "files")
    job, used = run(airflow, "govern_lakehouse", edge_to=lake.fqn("교통.승하차"), search_access_control_is_on=True)

    tasks = states(airflow, job)
    assert set(tasks.values()) == {("success", 1)}, tasks
    assert len(tasks) == 6
    assert tasks_of(used) == sorted(tasks)
    for spec in (it["spec"] for it in used):
        assert [it["image"] for it in spec["containers"]] == [cluster.IMAGE]
        assert spec["securityContext"] == cluster.template()["spec"]["securityContext"]
        assert spec["containers"][0]["resources"]["limits"] == {"cpu": "1", "memory": "1Gi"}

    assert lake.sample("교통.승하차")["rows"] == [["서울역", 3480], ["을지로입구", 2760]]
    assert files.sample("open-data.datasource/trips.csv")["columns"] == ["역명", "승차"]
    assert {person("GET", lake.route(table)).status_code for table in lakehouse} == {403}
    ends = files.table("open-data.datasource/trips.csv")["id"], lake.table("교통.승하차")["id"]
    [link] = admin.ok("GET", "/lineage/getLineageEdge/{}/{}".format(*ends))["edge"]["columnsLineage"]
    assert link["toColumn"] == lake.fqn("교통.승하차") + ".riders"
    events = airflow.get("/assets/events?source_task_id=ingest_lake")["asset_events"]
    assert {it["extra"]["fqn"] for it in events} == set(map(lake.fqn, lakehouse))

    kubectl("delete", "pods", "-l", "dag_id=govern_lakehouse")
    log = airflow.log(job, "ingest_lake")
    assert "created   lake.default.교통.승하차" in log
    assert "threads: 8 for requests, 8 for tagging, 1 for scans; memory for scans: 307 MiB" in log
    assert "eyJ" not in log  # each JWT starts so


def test_a_sharded_task_spreads_over_pods(airflow, lakehouse, admin):
    job, used = run(airflow, "ingest_iceberg_sharded", service="sharded")

    tasks = states(airflow, job)
    assert set(tasks.values()) == {("success", 1)}, tasks
    assert tasks_of(used) == sorted(tasks) == [(task, shard) for task in ("ingest", "sample") for shard in range(4)]
    xcom = f"{job}/taskInstances/ingest/xcomEntries/return_value?map_index="
    shares = [counts(airflow.get(f"{xcom}{shard}")["value"]).get("created", 0) for shard in range(4)]
    assert sum(shares) == len(lakehouse) > max(shares)
    assert all(Catalog(admin, "sharded").sample(table)["rows"] for table in lakehouse)


def test_a_stock_workflow_takes_its_ca_from_a_mounted_secret(airflow, admin):
    broker = AdminClient(kafka_settings())
    broker.create_topics([NewTopic("orders", 3, 1)])["orders"].result(60)
    kubectl("create", "secret", "generic", "kafka-ca", f"--from-file=ca.crt={stack_setting('KAFKA_CA')}")
    job, _ = run(airflow, "stock_kafka")

    log = airflow.log(job, "metadata")
    assert states(airflow, job) == {("metadata", -1): ("success", 1)}, log
    assert admin.ok("GET", "/topics/name/kafka.orders")["partitions"] == 3
    rendered = airflow.get(f"{job}/taskInstances/metadata")["rendered_fields"]
    assert "saslPassword" in rendered["config"]
    assert "kafka-secret" not in f"{log} {rendered}"
