"""The connector in a DAG that OpenMetadata's own Airflow plugin deploys and starts, as its server asks it to."""

import json
import os
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
import requests

from tests.in_airflow.support import EXAMPLES, Api, deployment, route
from tests.support.catalog import Catalog
from tests.support.lake import sqlite_properties, stack_setting
from tests.support.lake_service import LakeService
from tests.support.scripted_lake import ScriptedLake

pytestmark = pytest.mark.stack


@pytest.fixture
def plugin():
    """Its folder. In the environment itself, it would make every Airflow process of every test import the SDK."""
    sdk, line = version("openmetadata-ingestion"), version("apache-airflow").rpartition(".")[0]
    folder = Path(stack_setting("STATE"), f"managed-apis-{sdk}")
    if not (done := folder / ".installed").exists():
        mirror = subprocess.run(
            [sys.executable, "-m", "pip", "config", "get", "global.index-url"], capture_output=True, text=True
        )
        index = os.environ.get("PIP_INDEX_URL") or mirror.stdout.strip()  # uv does not read pip's setting
        install = [Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--python", sys.executable]
        install += ["--target", folder, "--constraint", EXAMPLES.with_name("constraints") / f"airflow-{line}.txt"]
        environment = os.environ | ({"UV_DEFAULT_INDEX": index} if index else {})
        # Its DAGs import the SDK's classifier, which OpenMetadata's image has.
        for wanted in (["--no-deps", f"openmetadata-managed-apis=={sdk}"], ["presidio-analyzer==2.2.358"]):
            subprocess.run([*install, *wanted], env=environment, check=True)
        done.touch()
    return folder


def post(url, action, body):
    """Call the plugin as the server does: with the session and the CSRF token that it hands out."""
    root = f"{url}/pluginsv2/api/v2/openmetadata"
    with requests.Session() as session:
        token = session.get(f"{root}/csrf-token", timeout=60).json().get("csrf_token")
        reply = session.post(f"{root}/{action}", json=body, headers={"X-CSRFToken": token}, timeout=120)
    assert reply.ok, reply.text


def test_edits_are_kept_and_a_failed_table_fails_the_run(plugin, admin, bot, service_name, tmp_path):
    lake, om = ScriptedLake(tmp_path / "lake"), Catalog(admin, service_name)
    for number in range(12):  # enough for the SDK's threshold of 90% to pass one failure
        lake.create(f"sales.t{number}", comment="From the source")
    service = LakeService(admin, bot, service_name)
    service.save({"type": "iceberg", "conn_id": "stored"})
    dag_id, path = service.agent["name"], os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(plugin)]))

    with deployment(tmp_path, PYTHONPATH=path) as airflow:
        api = Api(airflow.serve(), airflow.password)
        stored = {"conn_type": "omgov_iceberg", "extra": json.dumps(sqlite_properties(lake.folder))}
        api("POST", "/api/v2/connections", connection_id="stored", **stored)  # so only Airflow can find it
        post(api.url, "deploy", service.agent | {"openMetadataServerConnection": service.server_config()})
        api.until(lambda: api.get("/dags")["dags"])
        time.sleep(1)  # the DAG starts when it is parsed, so a run dated in that second would have no task

        post(api.url, "trigger", {"dag_id": dag_id})
        [first] = api.ended_runs(dag_id, 1)
        assert (first["state"], service.last_run()[0]) == ("success", "success")
        om.edit("sales.t1", description="By a person")
        om.tag("sales.t1", "PII.Sensitive", "email")
        lake.alter("sales.t1", comment="Changed")
        lake.corrupt("sales.t0")
        lake.create("sales.z")

        post(api.url, "trigger", {"dag_id": dag_id})
        second = api.ended_runs(dag_id, 2)[1]
        log = api.log(route(second), "ingestion_task")

    state, step = service.last_run()
    assert (second["state"], state, len(service.runs())) == ("failed", "failed", 2)
    assert [it["name"] for it in step["failures"]] == [om.fqn("sales.t0")]
    assert f"created   {om.fqn('sales.z')}" in log
    assert bot.token not in log
    assert "z" in om.names()
    assert (om.table("sales.t1")["description"], om.tags("sales.t1", "email")) == ("By a person", ["PII.Sensitive"])
