"""Kubernetes objects, as JSON."""

from datetime import datetime, timedelta, timezone

URI = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"
FROM_SECRET = {"name": URI, "valueFrom": {"secretKeyRef": {"name": "airflow-metadata", "key": "connection"}}}


def ago(minutes):
    return f"{datetime.now(timezone.utc) - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def pod(name="p", *, labels=None, container=None, init=False, **status):
    specs, statuses = ("initContainers", "initContainerStatuses") if init else ("containers", "containerStatuses")
    return {
        "metadata": {"name": name, "namespace": "airflow", "uid": f"uid-{name}", "labels": labels},
        "spec": {specs: [{"name": "base", "args": ["--token", "hunter2"], **(container or {})}]},
        "status": {statuses: [{"name": "base", "restartCount": 0, "state": {}, "lastState": {}, **status}]},
    }


def event(minutes, message='MountVolume.SetUp failed for volume "ca" : secret "kafka-ca" not found', uid="uid-p"):
    return {"involvedObject": {"uid": uid}, "message": message, "lastTimestamp": ago(minutes), "eventTime": None}
