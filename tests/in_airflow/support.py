"""Real Airflow for tests: a private deployment with the example DAGs, and its REST API."""

import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import requests

from airflow_provider_omgov.demo.deployment import Deployment

EXAMPLES = Path(__file__).parents[2] / "dags"
TEST_DAGS = Path(__file__).with_name("dags")
PATIENCE = 150


@contextmanager
def deployment(home, *dag_files, **environment):
    (home / "dags").mkdir()
    for file in dag_files:
        shutil.copy(file, home / "dags")
    airflow = Deployment(home)
    airflow.environment |= environment
    with airflow:
        yield airflow


def succeeded(tasks):
    """The reports, by task id."""
    assert {task.state for task in tasks} == {"success"}, [(it.task_id, it.state, it.report) for it in tasks]
    return {task.task_id: task.report for task in tasks}


class Api:
    """Airflow's REST API, as its admin. Write only while no task runs: on SQLite the two lock each other out."""

    def __init__(self, url, password):
        self.url = url
        self._headers = {}
        token = self("POST", "/auth/token", username="admin", password=password)["access_token"]
        self._headers["Authorization"] = f"Bearer {token}"

    def __call__(self, method, path, **body):
        reply = requests.request(method, self.url + path, json=body or None, headers=self._headers, timeout=60)
        assert reply.ok, reply.text
        return reply.json()

    def get(self, path):
        return self("GET", f"/api/v2{path}")

    def until(self, found):
        deadline = time.monotonic() + PATIENCE
        while not (result := found()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.5)
        return result

    def unpause(self, dag_id):
        self("PATCH", f"/api/v2/dags/{dag_id}", is_paused=False)

    def run(self, dag_id):
        """Trigger a run as the unedited form does, and give its route once it has ended."""
        run = route(self("POST", f"/api/v2/dags/{dag_id}/dagRuns", logical_date=None))
        if self.get(f"/dags/{dag_id}")["is_paused"]:
            self.unpause(dag_id)
        self.until(lambda: self.get(run)["state"] in ("success", "failed"))
        return run

    def ended_runs(self, dag_id, count):
        """Wait until the DAG has that many runs, and none is left to end."""

        def ended():
            runs = self.get(f"/dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
            return len(runs) >= count and all(run["state"] in ("success", "failed") for run in runs) and runs

        return self.until(ended)

    def xcom(self, run, task_id):
        return self.get(f"{run}/taskInstances/{task_id}/xcomEntries/return_value")["value"]

    def log(self, run, task_id):
        return json.dumps(self.get(f"{run}/taskInstances/{task_id}/logs/1")["content"], ensure_ascii=False)


def route(run):
    return f"/dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}"
