"""The example CI workflow. Its shell steps run as GitHub runs them, with a stand-in for `gh`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
WORKFLOW = yaml.safe_load((ROOT / "examples/ci/governance.yml").read_text())
STEPS = {step["name"]: step for job in WORKFLOW["jobs"].values() for step in job["steps"] if "run" in step}


@pytest.fixture
def step(tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name in ("gh", "pip"):
        (tools / name).write_text('#!/bin/sh\necho "$@"\n')
        (tools / name).chmod(0o755)
    path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
    usual = {"PATH": path, "PYTHONPATH": ROOT, "RUNNER_TEMP": tmp_path, "GITHUB_STEP_SUMMARY": tmp_path / "summary.md"}

    def step(name, **variables):
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
        environment = {**os.environ, **usual, **variables}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return step


def test_no_secret_reaches_a_fork_and_no_text_is_put_into_a_script():
    assert set(WORKFLOW[True]) == {"pull_request", "push", "workflow_dispatch"}  # YAML reads `on` as true
    assert [name for name, step in STEPS.items() if "${{" in step["run"]] == []
    guards = {name: job["if"] for name, job in WORKFLOW["jobs"].items() if "secrets." in str(job)}
    assert (set(guards), "secrets." in str(WORKFLOW["env"])) == ({"plan", "apply"}, False)
    assert guards["plan"].endswith("&& github.event.pull_request.head.repo.full_name == github.repository")
    assert "--without-admin" in STEPS["Plan"]["run"]
    assert guards["apply"].startswith("github.event_name != 'pull_request' &&")


def test_it_installs_the_commit_that_is_named(step, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for message in ("wanted", "later"):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", message], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD~"], text=True)
    constraints = re.search(r"-c (\S+)", step("Install", OMGOV_GIT=tmp_path, OMGOV_COMMIT=commit.strip()).stdout)[1]
    assert ((tmp_path / "omgov/.git/HEAD").read_text(), (ROOT / constraints).exists()) == (commit, True)


def test_a_pull_request_is_commented_and_its_merge_waits_for_approval(step, omgov, write, put_table, om, tmp_path):
    put_table()
    omgov("apply", write({"tags": ["PII.Sensitive"]}))
    rules = write({"tier": "Tier1"})
    assert [step(name, RULES=rules).returncode for name in ("Validate", "Plan")] == [0, 0]
    assert step("Comment", NUMBER="7").stdout.startswith(f"pr comment 7 --body-file {tmp_path}/plan.md")
    [fingerprint] = re.findall("Fingerprint: `(.*)`", (tmp_path / "plan.md").read_text())

    assert (step("Apply", RULES=rules, FINGERPRINT="").returncode, om.tags("sales.t")) == (1, ["PII.Sensitive"])
    assert fingerprint in (tmp_path / "summary.md").read_text()
    assert step("Apply", RULES=rules, FINGERPRINT=f"{fingerprint} --delete-unused").returncode == 1
    assert (step("Apply", RULES=rules, FINGERPRINT=fingerprint).returncode, om.tags("sales.t")) == (0, ["Tier.Tier1"])


def test_an_error_fails_the_plan_and_is_commented(step, tmp_path):
    assert step("Comment", NUMBER="7").stdout == ""
    assert step("Plan", RULES="missing").returncode == 1
    assert (tmp_path / "plan.md").read_text().startswith("### There is no plan")
