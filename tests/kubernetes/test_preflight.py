"""The preflight DAG in a pod, reading the real API server with no more than docker/preflight-rbac.yaml allows."""

import pytest

from tests.kubernetes import cluster
from tests.kubernetes.cluster import kubectl, pods, run, until

pytestmark = pytest.mark.kubernetes

CLUSTER_CHECKS = ("kubernetes.oom_kills", "kubernetes.restarts", "kubernetes.secret_mounts")


def preflight(airflow, **conf):
    job, _ = run(airflow, "preflight", **conf)
    checks = airflow.get(f"{job}/taskInstances/preflight/xcomEntries/checks")["value"]
    return airflow.get(job)["state"], checks, airflow.log(job, "preflight")


@pytest.fixture
def sick_pods(airflow):
    greedy = cluster.pod("greedy", "python", "-c", "b'x' * 2**28", resources={"limits": {"memory": "32Mi"}})
    crashing = cluster.pod("crashing", "bash", "-c", "exit 3")
    crashing["spec"]["restartPolicy"] = "Always"
    waiting = cluster.pod("waiting", "bash", "-c", "true")
    waiting["spec"]["volumes"][2]["secret"] = {"secretName": "lost-ca"}
    uri = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "mysql://airflow:planted-password@mysql/airflow"}
    old_driver = cluster.pod("old-driver", "bash", "-c", "sleep 3600", env=cluster.variables(uri))
    old_driver["metadata"]["labels"]["component"] = "dag-processor"
    cluster.apply(greedy, crashing, waiting, old_driver)

    def status(name):
        return pods(f"component={name}")[0]["status"].get("containerStatuses", [{}])[0]

    until(lambda: "terminated" in status("greedy").get("state", {}), "OOM kill")
    until(lambda: status("crashing").get("restartCount", 0) >= 3, "third restart")
    yield
    kubectl("delete", "pods", "greedy", "crashing", "waiting", "old-driver", "--now")


def test_a_sound_installation_passes(airflow, lakehouse):
    state, checks, log = preflight(airflow, secrets=["omgov-connections"])
    assert state == "success", log
    wanted = (*CLUSTER_CHECKS, "kubernetes.db_driver:dag-processor", "connection:lakekeeper", "openmetadata.token")
    assert {name: checks[name] for name in wanted} == dict.fromkeys(wanted, "passed")
    for refused in ("list secrets", "get secret/omgov-connections", "create pods", "get pods --subresource=log"):
        with pytest.raises(AssertionError, match=r"^no"):
            kubectl("auth", "can-i", *refused.split(), "--as=system:serviceaccount:default:airflow-worker")


def test_each_sick_pod_is_named(airflow, lakehouse, sick_pods):
    state, checks, log = preflight(airflow, only=["kubernetes"], secrets=["omgov-ca"])
    assert state == "failed"
    assert {name for name, result in checks.items() if result == "failed"} == {
        "kubernetes.db_driver:old-driver",
        "kubernetes.oom_kills:greedy",
        "kubernetes.restarts:crashing",
        "kubernetes.secret_mounts:waiting",
        "kubernetes.secret_mounts:secret/omgov-ca",  # optional in the template, and never made
    }
    assert "lost-ca" in log
    assert "planted-password" not in log
    assert "eyJ" not in log
