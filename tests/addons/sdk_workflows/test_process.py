"""The SDK's own process: what it lacks, and how it ends."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import pytest

from airflow_provider_omgov.addons.sdk_workflows import process
from airflow_provider_omgov.operators import IngestionWorkflowOperator
from tests.addons.sdk_workflows.forked import Forked
from tests.support.tasks import fails

pytestmark = pytest.mark.stack  # only for its time: it loads the SDK


def config(name="Postgres", kind="DatabaseMetadata", port=1):
    connection = {"type": name, "hostPort": f"127.0.0.1:{port}", "username": "reader", "database": "shop"}
    source = {"serviceConnection": {"config": connection}, "sourceConfig": {"config": {"type": kind}}}
    return {"source": {"type": name.lower(), "serviceName": "unreached", **source}}


@pytest.mark.parametrize(
    ("given", "module", "extra"),
    [
        (config("Vertica"), "sqlalchemy_vertica", "vertica"),
        (config(kind="AutoClassification"), "presidio_analyzer", "pii-processor"),
    ],
)
def test_a_missing_extra_names_the_build_argument(given, module, extra, proxy):
    if find_spec(module):
        pytest.skip(f"{extra} is installed")
    failure = fails(IngestionWorkflowOperator, config=given)
    assert f"--build-arg CONNECTORS={extra}" in failure.message
    assert (failure.retried, proxy.writes) == (False, [])


@pytest.mark.parametrize(
    ("module", "dry_run"),
    [
        ("collate_dbt_artifacts_parser", True),
        ("collate_dbt_artifacts_parser", False),
        # One that is missed only once the workflow is under way.
        ("collate_dbt_artifacts_parser.parser", False),
    ],
)
def test_dbt_without_its_extra_gives_one_hint(module, dry_run, schema, unique, monkeypatch, tmp_path):
    monkeypatch.setattr(process, "Popen", partial(Forked, without=module))
    (manifest := tmp_path / "manifest.json").write_text('{"metadata": {}, "nodes": {}, "sources": {}}')
    settings = {"type": "DBT", "dbtConfigSource": {"dbtConfigType": "local", "dbtManifestFilePath": str(manifest)}}
    given = {"source": {"type": "dbt", "serviceName": unique, "sourceConfig": {"config": settings}}}
    failure = fails(IngestionWorkflowOperator, config=given, dry_run=dry_run)
    [only] = failure.report["failures"]
    assert ('"openmetadata-ingestion[dbt]"' in only["reason"], failure.retried) == (True, False)


@pytest.mark.parametrize("during", ["/system/version", "/services/ingestionPipelines"])
def test_on_kill_stops_the_workflow(proxy, during):
    task = IngestionWorkflowOperator(task_id="task", config=config())
    proxy.on("GET", during, lambda _: task.on_kill())
    assert "the task was stopped" in fails(lambda **_: task).message
    assert proxy.writes == []


def test_the_workflow_ends_with_a_task_that_is_killed_outright(monkeypatch):
    """All that the process sees of that is the end of its input."""
    children = []
    monkeypatch.setattr(process, "Popen", lambda *a, **k: children.append(Forked(*a, **k)) or children[0])
    with socket.create_server(("127.0.0.1", 0)) as silent_database, ThreadPoolExecutor() as pool:
        silent_database.settimeout(300)
        task = pool.submit(fails, IngestionWorkflowOperator, config=config(port=silent_database.getsockname()[1]))
        with silent_database.accept()[0]:
            children[0].stdin.close()
            assert "ended early, with code 1" in task.result(60).message


def test_the_workflows_process_does_not_import_airflow():
    """A worker's environment blocks Airflow's database, and the import fails there."""
    code = "import sys, airflow_provider_omgov.addons.sdk_workflows.child; sys.exit('airflow' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
