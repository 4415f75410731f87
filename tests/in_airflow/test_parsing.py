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
    f"airflow_provider_omgov.{package}"
    for package in ("jobs", "openmetadata", "rules.loading", "sources", "sources.tables")
}
UNAVOIDABLE = {"ingest_on_commit.py": {"pyiceberg"}}  # the official snapshot trigger imports it
MEANINGLESS = {"preflight.py": {"dry_run"}, "consume_reports.py": {"only"}, "govern_by_rules.py": {"only"}}
MEANINGLESS["write_audit_publish.py"] = {"only"}
CARELESS = (
    "import socket, pyarrow\nfrom airflow.sdk import DAG\nsocket.getaddrinfo('127.0.0.1', 0)\ndag = DAG('careless')\n"
)

RULES = "govern_by_rules.py"
VARIANTS = {
    "approved": ('APPROVAL = "never"', 'APPROVAL = "when_needed"'),
    "on_s3": ('"governance/"', '"s3://rules/governance/"'),
    "missing": ('"governance/"', '"absent/"'),
}
UNAVOIDABLE |= {name: {"airflow_provider_omgov.sources"} for name in (RULES, *VARIANTS)}  # for its YAML parser

INTENDED = re.compile(r"schedule=None(,|\):)  # once the values here are yours, write: (.+)")


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    home = tmp_path_factory.mktemp("parsing")
    paths = {name: shutil.copy(EXAMPLES / name, tmp_path_factory.mktemp("alone")) for name in FILES}
    shutil.copytree(EXAMPLES / "governance", Path(paths[RULES]).with_name("governance"))
    for name, (old, new) in VARIANTS.items():
        paths[name] = str(Path(paths[RULES]).with_name(f"{name}.py"))
        Path(paths[name]).write_text((EXAMPLES / RULES).read_text().replace(old, new))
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
    pages = [EXAMPLES.parent / "README.md", *EXAMPLES.parent.glob("docs/**/*.md")]
    lines = [line for page in pages for line in page.read_text().splitlines() if re.search(r"\bDAG\(.*schedule=", line)]
    assert lines
    assert [line for line in lines if "schedule=None" not in line] == []


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        (RULES, "apply shards_lake sample_lake profile_lake test_lake sample_files"),
        ("approved", "plan approve apply shards_lake sample_lake profile_lake test_lake sample_files"),
        ("on_s3", "apply list_rows rows done"),
        ("missing", "apply list_rows rows done"),
    ],
)
def test_a_rule_set_gives_its_tasks_and_never_an_import_error(parsed, name, tasks):
    assert parsed[name]["errors"] == []
    [dag] = parsed[name]["dags"]
    assert {it["__var"]["task_id"] for it in dag["tasks"]} == {f"governance.{it}" for it in tasks.split()}


def test_the_package_imports_airflow_only_for_the_task_group():
    script = """import sys, airflow_provider_omgov as omgov
assert not {"airflow", "yaml", "airflow_provider_omgov.rules"} & {*sys.modules}
from airflow_provider_omgov.operators import governance_tasks
assert omgov.governance_tasks is governance_tasks and not hasattr(omgov, "governance")"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", [*FILES, *VARIANTS])
def test_parsing_is_cheap(parsed, name):
    assert parsed[name]["sockets"] == []
    assert heavy(parsed[name]) == UNAVOIDABLE.get(name, set())


@pytest.mark.parametrize("name", [*FILES, "approved", "on_s3"])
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
