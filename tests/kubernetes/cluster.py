"""Airflow on the lab's node. Every component is a pod from our image and, but for the lab's network, our template."""

import json
import os
import secrets
import subprocess
import time
from pathlib import Path

import yaml
from cryptography.fernet import Fernet

from tests.in_airflow.support import route

ROOT = Path(__file__).parents[2]
LAB = Path(os.environ.get("LAB", ""))
IMAGE = "localhost/worker:lab"
AIRFLOW_URL = "http://127.0.0.1:8080"
PASSWORD = secrets.token_urlsafe(9)
PATIENCE = 400


def kubectl(*words, given=None):
    done = subprocess.run(["kubectl", *map(str, words)], input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def apply(*objects):
    kubectl("apply", "-f", "-", given=yaml.safe_dump_all(objects))


def pods(selector):
    """Never print one: a task's arguments hold its token."""
    return json.loads(kubectl("get", "pods", "-l", selector, "-o", "json"))["items"]


def until(found, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := found()):
        assert time.monotonic() < deadline, f"no {what} after {PATIENCE} s\n{kubectl('get', 'pods')}"
        time.sleep(1)
    return result


def resource(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def variables(settings):
    return [{"name": name, "value": str(value)} for name, value in settings.items()]


def template():
    """The lab has no pod network, Services or registry."""
    pod = yaml.safe_load((ROOT / "docker/pod-template.yaml").read_text())
    pod["spec"] |= {"hostNetwork": True, "dnsPolicy": "Default"}
    [container] = pod["spec"]["containers"]
    settings = {it["name"]: it["value"] for it in container["env"]} | {
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{AIRFLOW_URL}/execution/",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": PATIENCE,  # the node shares its cores with other tests
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": 0,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": 6443,
    }
    container |= {"image": IMAGE, "imagePullPolicy": "Never", "env": variables(settings)}
    return pod


def pod(name, *arguments, env=(), **container):
    """With no limits, unless given: the node's two cores are for the tasks."""
    made = template()
    made["metadata"] = {"name": name, "labels": {"tier": "airflow", "component": name}}
    [base] = made["spec"]["containers"]
    base |= {"args": list(arguments), "resources": {}, "env": [*base["env"], *env], **container}
    return made


def run_to_end(made):
    """What the pod printed."""
    name = made["metadata"]["name"]
    apply(made)

    def ended():
        return (phase := pods(f"component={name}")[0]["status"]["phase"]) in ("Succeeded", "Failed") and phase

    phase, printed = until(ended, f"end of {name}"), kubectl("logs", name)
    assert phase == "Succeeded", printed[-4000:]
    kubectl("delete", "pod", name, "--wait=false")
    return printed


def claim(name):
    """The folder behind the claim."""
    folder = LAB / "volumes" / name
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    size = {"storage": "1Gi"}
    apply(
        resource("PersistentVolume", name, spec={**shared, "capacity": size, "hostPath": {"path": str(folder)}}),
        resource("PersistentVolumeClaim", name, spec={**shared, "resources": {"requests": size}, "volumeName": name}),
    )
    return folder


def deploy(database, connections, dag_files):
    """Set up as the Helm charts do: FAB's login, the database's URI in a Secret, the scheduler in the cluster."""
    dags = claim("airflow-dags")
    claim("airflow-logs")
    for file in dag_files:
        (dags / file.name).write_text(file.read_text())
    (dags / "pod-template.yaml").write_text(yaml.safe_dump(template()))
    connections = {f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in connections.items()}
    apply(
        resource("Secret", "omgov-connections", stringData=connections),
        resource("Secret", "airflow-metadata", stringData={"connection": database}),
        *(resource("ServiceAccount", name) for name in ("airflow-worker", "airflow-scheduler")),
    )
    kubectl("apply", "-f", ROOT / "docker/preflight-rbac.yaml")
    kubectl("create", "role", "launcher", "--verb=create,delete,get,list,patch,watch", "--resource=pods,pods/log")
    kubectl("create", "rolebinding", "launcher", "--role=launcher", "--serviceaccount=default:airflow-scheduler")

    uri = {"secretKeyRef": {"name": "airflow-metadata", "key": "connection"}}
    env = [{"name": "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "valueFrom": uri}, *variables(_settings())]
    admin = f"--role Admin -u admin -p'{PASSWORD}' -f Test -l Admin -e admin@example.org"
    run_to_end(pod("migrate", "bash", "-c", f"airflow db migrate && airflow users create {admin}", env=env))
    scheduler = pod("scheduler", "airflow", "scheduler", "--skip-serve-logs", env=env)
    scheduler["spec"]["serviceAccountName"] = "airflow-scheduler"
    processor = pod("dag-processor", "airflow", "dag-processor", env=env)
    for mount in processor["spec"]["containers"][0]["volumeMounts"]:
        mount["readOnly"] = mount["name"] == "ca"  # DAGs are copied in through this pod
    apply(scheduler, processor, pod("api-server", "airflow", "api-server", "--host=127.0.0.1", "--workers=1", env=env))


def run(airflow, dag_id, **conf):
    """Trigger as the form does. Gives the run's route, and the DAG's pods once they have ended."""
    airflow.unpause(dag_id)
    triggered = route(airflow("POST", f"/api/v2/dags/{dag_id}/dagRuns", logical_date=None, conf=conf))
    until(lambda: airflow.get(triggered)["state"] in ("success", "failed"), f"end of {dag_id}")
    own = f"dag_id={dag_id}"
    until(lambda: all(it["status"]["phase"] in ("Succeeded", "Failed") for it in pods(own)), "end of the pods")
    return triggered, pods(own)


def _settings():
    return {
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__CORE__EXECUTOR": "KubernetesExecutor",
        "AIRFLOW__CORE__FERNET_KEY": Fernet.generate_key().decode(),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3600,
        "AIRFLOW__KUBERNETES_EXECUTOR__DELETE_WORKER_PODS": "false",  # the tests look at them, then delete them
        "AIRFLOW__KUBERNETES_EXECUTOR__POD_TEMPLATE_FILE": "/opt/airflow/dags/pod-template.yaml",
        "AIRFLOW__KUBERNETES_EXECUTOR__WORKER_PODS_CREATION_BATCH_SIZE": 4,
    }
