"""Every example DAG, parsed alone."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from airflow_provider_omgov.demo.deployment import Deployment
from tests.in_airflow.support import EXAMPLES

FILES = sorted(path.name for path in EXAMPLES.glob("*.py"))
HEAVY = {"boto3", "duckdb", "metadata", "pandas", "pyarrow", "pyiceberg"} | {
    f"airflow_provider_omgov.{package}" for package in ("jobs", "openmetadata", "sources")
}
UNAVOIDABLE = {"ingest_on_commit.py": {"pyiceberg"}}  # the official snapshot trigger imports it
MEANINGLESS = {"preflight.py": {"dry_run"}, "consume_reports.py": {"only"}}
CARELESS = (
    "import socket, pyarrow\nfrom airflow.sdk import DAG\nsocket.getaddrinfo('127.0.0.1', 0)\ndag = DAG('careless')\n"
)


INTENDED = re.compile(r"schedule=None(,|\):)  # once the values here are yours, write: (.+)")


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    home = tmp_path_factory.mktemp("parsing")
    paths = {name: shutil.copy(EXAMPLES / name, tmp_path_factory.mktemp("alone")) for name in FILES}
    paths["careless.py"] = str(home / "careless.py")
    (home / "careless.py").write_text(CARELESS)
    command = [sys.executable, Path(__file__).with_name("parse.py"), home / "parsed.json", *paths.values()]
    subprocess.run(command, env=Deployment(home).environment, cwd=home, check=True)
    results = json.loads((home / "parsed.json").read_text())
    return {name: results[path] for name, path in paths.items()}


def heavy(result):
    return HEAVY.intersection(result["imported"])


@pytest.mark.parametrize("name", FILES)
def test_example_parses_alone_and_arrives_paused_with_a_form(parsed, name):
    assert parsed[name]["errors"] == []
    assert parsed[name]["dags"]
    for dag in parsed[name]["dags"]:
        assert dag["is_paused_upon_creation"] is True
        assert {"dry_run", "only"} - dict(dag["params"]).keys() == MEANINGLESS.get(name, set())


@pytest.mark.parametrize("name", FILES)
def test_no_example_runs_by_itself_until_its_one_line_is_changed(parsed, name):
    """The form unpauses a DAG, and a scheduled run would then write with the example's values."""
    for dag in parsed[name]["dags"]:
        assert dag["timetable"]["__type"].endswith("NullTimetable")
    text, count = INTENDED.subn(r"schedule=\2\1", (EXAMPLES / name).read_text())
    assert count == (name != "approve_tags.py")
    exec(text, found := {"__doc__": ""})
    assert bool(found["dag"].schedule) == bool(count)
    assert found["dag"].catchup is False


def test_no_dag_in_the_manual_runs_by_itself():
    pages = [EXAMPLES.parent / "README.md", *EXAMPLES.parent.glob("docs/*.md")]
    lines = [line for page in pages for line in page.read_text().splitlines() if re.search(r"\bDAG\(.*schedule=", line)]
    assert lines
    assert [line for line in lines if not INTENDED.search(line)] == []


@pytest.mark.parametrize("name", FILES)
def test_parsing_is_cheap(parsed, name):
    assert parsed[name]["sockets"] == []
    assert heavy(parsed[name]) == UNAVOIDABLE.get(name, set())


@pytest.mark.parametrize("name", FILES)
def test_tasks_ask_for_their_pods_themselves(parsed, name):
    """Airflow 3.1 cannot show a DAG, or its trigger form, with a pod in its default_args."""
    for dag in parsed[name]["dags"]:
        assert "pod_override" not in json.dumps(dag.get("default_args"))
        ours = [text for text in map(json.dumps, dag["tasks"]) if "airflow_provider_omgov.operators" in text]
        assert {"pod_override" in text for text in ours} == {True}


@pytest.mark.parametrize(("command", "expected"), [("dag-processor", True), ("triggerer", False)])
def test_only_the_dag_processor_preloads_the_operators(tmp_path, command, expected):
    start = "import sys; from airflow.jobs.job import Job; Job(); print(*sys.modules, file=open('modules', 'w'))"
    subprocess.run(
        [sys.executable, "-c", start, command], env=Deployment(tmp_path).environment, cwd=tmp_path, check=True
    )
    imported = (tmp_path / "modules").read_text().split()
    assert "airflow_provider_omgov.plugin" in imported
    assert ("airflow_provider_omgov.operators" in imported) is expected
    assert heavy({"imported": imported}) == set()


def test_a_careless_dag_would_be_caught(parsed):
    assert parsed["careless.py"]["sockets"]
    assert "pyarrow" in heavy(parsed["careless.py"])
