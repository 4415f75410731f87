"""Judgments on pods, in the JSON that the Kubernetes API gives."""

from datetime import datetime, timedelta, timezone

import pytest

from airflow_provider_omgov.addons.preflight import pods
from airflow_provider_omgov.addons.preflight.checklist import CannotRunError
from airflow_provider_omgov.addons.preflight.cluster import ConfigData
from tests.addons.preflight.objects import FROM_SECRET, URI, ago, event, pod

DAY_AGO = datetime.now(timezone.utc) - timedelta(days=1)


def ended(reason="Error", code=1, began=2, at=1):
    return {"terminated": {"reason": reason, "exitCode": code, "startedAt": ago(began), "finishedAt": ago(at)}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def said(troubles):
    return " ".join(text for trouble in troubles for text in trouble)


@pytest.mark.parametrize("when", ["state", "lastState"])
@pytest.mark.parametrize("init", [False, True])
def test_an_oom_kill_counts_for_a_while(when, init):
    limits = {"resources": {"limits": {"memory": "1Gi"}}}
    killed = pod(container=limits, labels={"task_id": "t"}, init=init, **{when: ended("OOMKilled", 137)})
    assert "(limit 1Gi) raise its memory with worker_pod" in said(pods.oom_kills(killed, DAY_AGO))
    assert not said(pods.oom_kills(pod(init=init, **{when: ended("OOMKilled", 137, 2000, 1500)}), DAY_AGO))
    assert not said(pods.oom_kills(pod(init=init, **{when: ended("Error", 137)}), DAY_AGO))


@pytest.mark.parametrize(("resource", "counts"), [("memory", True), ("ephemeral-storage", False)])
def test_an_eviction_counts_if_it_was_for_memory(resource, counts):
    evicted = pod()
    evicted["status"] = {
        "phase": "Failed",
        "reason": "Evicted",
        "message": f"The node was low on resource: {resource}.",
    }
    assert bool(said(pods.oom_kills(evicted, DAY_AGO))) is counts


@pytest.mark.parametrize(
    ("status", "counts"),
    [
        ({"restartCount": 1, "state": waiting("CrashLoopBackOff"), "lastState": ended()}, True),
        ({"restartCount": 3, "lastState": ended()}, True),
        ({"restartCount": 3, "state": ended("Completed", 0), "lastState": ended("Completed", 0)}, True),
        ({"restartCount": 3, "state": ended()}, True),
        ({"restartCount": 2, "lastState": ended()}, False),
        ({"restartCount": 40, "lastState": ended(began=90_000)}, False),
        ({"restartCount": 40}, False),
        ({"restartCount": 5, "init": True, "state": ended("Completed", 0), "lastState": ended()}, False),
        ({"restartCount": 5, "init": True, "state": ended(), "lastState": ended()}, True),
    ],
)
def test_restarts(status, counts):
    assert ("logs p -c base --previous" in said(pods.restarts(pod(**status), DAY_AGO))) is counts


@pytest.mark.parametrize(
    ("message", "found"),
    [
        ('secret "conns" not found', 'the Secret "conns" does not exist'),
        ("couldn't find key jwt in Secret airflow/conns", 'the Secret "conns" has no key "jwt"'),
        ('configmap "conns" not found', None),
    ],
)
def test_a_secret_missing_from_the_environment(message, found):
    stuck = pod(state=waiting("CreateContainerConfigError", message))
    assert next(iter(dict(pods.missing_secrets(stuck, []))), None) == found


def test_a_failed_mount_counts_until_the_pod_gets_past_it():
    stuck, started = pod(state=waiting("ContainerCreating")), pod(state={"running": {"startedAt": ago(3)}})
    assert 'the Secret "kafka-ca" does not exist' in said(pods.missing_secrets(stuck, [event(30)]))
    no_key = event(1, 'MountVolume.SetUp failed for volume "ca" : references non-existent secret key: ca.pem')
    assert 'volume "ca" has no key "ca.pem"' in said(pods.missing_secrets(stuck, [no_key]))
    assert not said(pods.missing_secrets(stuck, [event(1, uid="an earlier pod of that name")]))
    assert not said(pods.missing_secrets(started, [event(5)]))
    assert said(pods.missing_secrets(started, [event(1)]))  # it was deleted under the running pod
    ready = {"type": "PodReadyToStartContainers", "status": "True", "lastTransitionTime": ago(2)}
    stuck["status"]["conditions"] = [ready]  # and now it pulls its image
    assert not said(pods.missing_secrets(stuck, [event(5)]))


def test_the_tasks_own_secrets(tmp_path):
    sources = [{"secretRef": {"name": "conns"}}, {"secretRef": {"name": "maybe", "optional": True}}]
    own = pod(container={"volumeMounts": [{"name": "v", "mountPath": str(tmp_path)}], "envFrom": sources})
    own["spec"]["volumes"] = [
        {"name": "v", "secret": {"secretName": "ca"}},
        {"name": "w", "secret": {"secretName": "idle"}},
    ]
    (tmp_path / "..data").mkdir()
    results = [pods.has_secret(own, name).result for name in ("ca", "conns", "maybe", "idle", "other")]
    assert results == ["failed", "passed", "not run", "failed", "failed"]
    (tmp_path / "ca.pem").touch()
    assert pods.has_secret(own, "ca").result == "passed"


@pytest.mark.parametrize(
    ("scheme", "result"),
    [
        ("mysql", "failed"),
        ("mysql+mysqldb", "failed"),
        ("mariadb", "failed"),
        ("mysql+pymysql", "passed"),
        ("postgresql", "passed"),
        ("postgresql+psycopg2", "passed"),
        ("$(SCHEME)", "not run"),
        ("hunter2", "not run"),
    ],
)
def test_drivers(scheme, result):
    uri = f"{scheme}://airflow:hunter2@db/airflow"
    held = {"airflow-metadata": {"connection": uri}, "all": {"SQL_ALCHEMY_CONN": uri}, "empty": {}}
    prefixed = {"prefix": "AIRFLOW__DATABASE__", "configMapRef": {"name": "all"}}
    for container in (
        {"env": [FROM_SECRET]},
        {"env": [{"name": URI, "value": "sqlite:///overridden"}, {"name": URI, "value": uri}]},
        {"env": [{"name": "AIRFLOW__CORE__SQL_ALCHEMY_CONN", "value": uri}]},
        {"envFrom": [prefixed, {"secretRef": {"name": "empty"}}]},
    ):
        finding = pods.judge_driver(pod(container=container), lambda kind, name: ConfigData(held[name]))
        assert finding.result == result
        assert "hunter2" not in str(finding)


@pytest.mark.parametrize(("changed", "result"), [(1, "not run"), (9, "passed")])
def test_a_corrected_secret_passes_only_once_the_pod_has_restarted(changed, result):
    running = pod(container={"env": [FROM_SECRET]}, state={"running": {"startedAt": ago(5)}})
    secret = ConfigData({"connection": "mysql+pymysql://db"}, ago(changed))
    assert pods.judge_driver(running, lambda kind, name: secret).result == result


def test_a_uri_that_cannot_be_seen_never_passes():
    assert pods.judge_driver(pod(), lambda kind, name: ConfigData({})).result == "not run"
    with pytest.raises(CannotRunError, match="is gone"):
        pods.judge_driver(pod(container={"env": [FROM_SECRET]}), lambda kind, name: None)
