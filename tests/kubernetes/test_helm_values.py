"""The Helm values, rendered by the charts themselves. The README here says how to point these tests at them."""

import base64
import os
import subprocess
from pathlib import Path

import pytest
import yaml

DOCKER = Path(__file__).parents[2] / "docker"
CHARTS = {"values-airflow.yaml": "AIRFLOW_CHART", "values-openmetadata-dependencies.yaml": "OPENMETADATA_CHART"}


class Release:
    def __init__(self, values, *, ours=True):
        if not (chart := os.environ.get(CHARTS[values])):
            pytest.skip(f"{CHARTS[values]} names no chart")
        self.name = values.removeprefix("values-").removesuffix(".yaml")  # as in docs/deploying.md
        command = ["helm", "template", self.name, chart, *["--values", DOCKER / values] * ours]
        rendered = subprocess.run(command, capture_output=True, text=True, check=False)
        assert rendered.returncode == 0, rendered.stderr
        self.objects = [it for it in yaml.safe_load_all(rendered.stdout) if it]
        config = self.one("ConfigMap", f"{self.name}-config")["data"]
        self.task = yaml.safe_load(config["pod_template_file.yaml"])["spec"]
        self.pods = {"task": self.task} | {
            it["metadata"]["labels"]["component"]: it["spec"]["template"]["spec"]
            for it in self.objects
            if it["kind"] in ("Deployment", "StatefulSet", "Job") and it["metadata"]["labels"].get("tier") == "airflow"
        }
        self.pods.pop("statsd")

    def one(self, kind, name):
        [found] = [it for it in self.objects if (it["kind"], it["metadata"]["name"]) == (kind, name)]
        return found

    def mounted(self, component, path):
        pod = self.pods[component]
        [name] = [it["name"] for it in pod["containers"][0]["volumeMounts"] if it["mountPath"] == path]
        [volume] = [it for it in pod["volumes"] if it["name"] == name]
        return volume

    def settings(self, component):
        return {it["name"]: it.get("value") for it in self.pods[component]["containers"][0]["env"]}


@pytest.fixture(scope="module", params=CHARTS)
def release(request):
    return Release(request.param)


def test_every_component_runs_our_image(release):
    assert {"task", "api-server", "scheduler", "dag-processor", "triggerer"} <= release.pods.keys()
    containers = [it for pod in release.pods.values() for it in pod["containers"] + (pod.get("initContainers") or [])]
    assert {it["image"] for it in containers} == {"airflow-omgov:0.1.0"}


@pytest.mark.parametrize(("folder", "sharer"), [("dags", "dag-processor"), ("logs", "api-server")])
def test_tasks_share_dags_and_logs_across_nodes(release, folder, sharer):
    volumes = [release.mounted(component, f"/opt/airflow/{folder}") for component in ("task", sharer)]
    [claim] = {volume["persistentVolumeClaim"]["claimName"] for volume in volumes}
    assert release.one("PersistentVolumeClaim", claim)["spec"]["accessModes"] == ["ReadWriteMany"]


def test_tasks_get_connections_the_ca_and_the_preflights_account(release):
    assert release.task["containers"][0]["envFrom"] == [{"secretRef": {"name": "omgov-connections"}}]
    assert release.mounted("task", "/etc/omgov/ca")["secret"]["secretName"] == "omgov-ca"
    role, binding = yaml.safe_load_all((DOCKER / "preflight-rbac.yaml").read_text())
    assert release.task["serviceAccountName"] in [subject["name"] for subject in binding["subjects"]]
    variables = {it["name"]: it for it in release.pods["dag-processor"]["containers"][0]["env"]}
    secret = variables["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]["valueFrom"]["secretKeyRef"]["name"]
    assert secret in role["rules"][1]["resourceNames"]
    assert release.one("ServiceAccount", release.task["serviceAccountName"]).get("automountServiceAccountToken", True)


def test_openmetadatas_agents_keep_their_settings_and_mysql_gets_pymysql():
    ours, stock = (Release("values-openmetadata-dependencies.yaml", ours=ours) for ours in (True, False))
    uri = base64.b64decode(ours.one("Secret", f"{ours.name}-metadata")["data"]["connection"]).decode()
    assert uri.startswith("mysql+pymysql://airflow_user:")
    assert ours.mounted("api-server", "/opt/airflow/dags") == ours.mounted("task", "/opt/airflow/dags")
    assert ours.task["serviceAccountName"] == stock.task["serviceAccountName"]  # a cloud's IAM role trusts it by name
    for component in ("api-server", "dag-processor", "task"):
        lost = {name for name, value in stock.settings(component).items() - ours.settings(component).items() if value}
        assert {name.endswith("_PIP_ADDITIONAL_REQUIREMENTS") for name in lost} == {True}
