"""`omgov validate`, `plan` and `apply`."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from airflow_provider_omgov.cli import parser
from airflow_provider_omgov.common import threads
from airflow_provider_omgov.operators import ApplyRulesOperator
from airflow_provider_omgov.rules import planning
from tests.operators.test_approval import planned
from tests.support.proxy import HANG_UP, Reply

PII = "PII.Sensitive"
TIER = {"tier": "Tier1"}
OMGOV = [sys.executable, "-c", "import sys; from airflow_provider_omgov.cli import main; sys.exit(main())"]
COMMANDS = parser()._subparsers._group_actions[0].choices


def offered(text):
    """The words of the command that the output says to run."""
    return shlex.split(re.search(r"omgov (apply .*)", text)[1])


def test_plan_then_apply_then_nothing(omgov, write, put_table, proxy, om):
    put_table()
    plan = omgov("plan", folder := write(TIER))
    assert (plan.status, plan.err, proxy.all_writes) == (2, "", [])
    assert f"~ {om.fqn('sales.t')}  +Tier.Tier1" in plan.out
    applied = omgov(*offered(plan.out))
    assert (applied.status, applied.err, om.tags("sales.t")) == (0, "", ["Tier.Tier1"])
    assert applied.out.startswith(plan.out.partition("\nTo apply")[0])
    assert applied.out.endswith("Applied: 1 updated.\n")
    for command in ("plan", "apply"):
        again = omgov(command, folder)
        assert (again.status, again.out.splitlines()[0]) == (0, "Plan: nothing to change.")


def test_a_source_is_ingested_through_its_connection(omgov, write, lake, iceberg, om, unique):
    lake.create("sales.t")
    folder = write(TIER, sources={unique: {"type": "iceberg", "conn_id": "lake"}})
    plan, applied = (omgov(command, folder, "--format", "json").json for command in ("plan", "apply"))
    assert (plan["status"], applied["status"], applied["plan"]) == ("changes", "applied", plan["plan"])
    assert applied["applied"]["changes"] == plan["plan"]["changes"]
    assert [it["entity"] for it in plan["plan"]["changes"]] == [om.fqn("sales.t")]
    assert f"{unique}.default.sales" in [it["entity"] for it in plan["plan"]["bookkeeping"]]


def test_every_format_has_the_one_fingerprint(omgov, write, put_table):
    put_table()
    fingerprint = omgov("plan", folder := write(TIER), "--format=json").json["plan"]["fingerprint"]
    assert f"Fingerprint: {fingerprint}" in omgov("plan", folder).out
    assert f"Fingerprint: `{fingerprint}`" in omgov("plan", folder, "--format", "markdown").out


def test_what_is_only_skipped_is_no_change(omgov, write, put_table):
    put_table(description="Theirs")
    folder = write({"description": "Ours"})
    assert omgov("apply", folder).status == 0
    plan = omgov("plan", folder)
    assert (plan.status, "Plan: nothing to change, 1 skipped." in plan.out) == (0, True)


def test_a_failed_finding_is_an_error_and_the_rest_is_applied(omgov, write, put_table, om):
    put_table()
    put_table("calm")
    folder = write(TIER, {"select": {"table": "t"}, "tier": "Tier2"})
    for command in ("plan", "apply"):
        run = omgov(command, folder)
        assert (run.status, f"! {om.fqn('sales.t')}" in run.out) == (1, True)
    assert om.tags("sales.calm") == ["Tier.Tier1"]


@pytest.mark.parametrize("output", ["text", "markdown", "json"])
def test_a_refused_write_fails_and_shows_no_token(omgov, write, put_table, proxy, bot, output):
    put_table()
    proxy.on("PATCH", "/tables/", Reply.of(400, {"message": f"No such luck, {bot.token}"}), times=99)
    run = omgov("apply", write(TIER), "--format", output, "--verbose")
    assert (run.status, "No such luck" in run.out, bot.token in run.out + run.err) == (1, True, False)


class TestApproval:
    @pytest.fixture
    def folder(self, omgov, write, put_table, proxy):
        """Rules that would take a sensitive tag off."""
        put_table()
        assert omgov("apply", write({"tags": [PII]})).status == 0
        proxy.reset()
        return write(TIER)

    def test_apply_is_refused_with_the_command_that_works(self, omgov, folder, proxy, om):
        refused = omgov("apply", folder, "--conn-id", "as_admin", "--no-delete-unused")
        assert (refused.status, proxy.all_writes, f"takes {PII} off" in refused.out) == (1, [], True)
        assert offered(refused.err)[:-1] == [
            "apply",
            str(folder),
            "--conn-id",
            "as_admin",
            "--no-delete-unused",
            "--plan",
        ]
        assert (omgov(*offered(refused.err)).status, om.tags("sales.t")) == (0, ["Tier.Tier1"])

    def test_a_plan_that_has_changed_is_shown_and_refused(self, omgov, folder, put_table, proxy):
        approved = offered(omgov("plan", folder).out)
        put_table("late")
        refused = omgov(*approved, "--format", "json")
        assert (refused.status, refused.json["status"], proxy.all_writes) == (1, "refused", [])
        assert refused.json["plan"]["counts"]["updated"] == 2

    def test_a_comment_starts_with_why(self, omgov, folder):
        comment = omgov("plan", folder, "--format", "markdown").out
        assert comment.startswith(f"### Plan: 1 updated\n\n**It needs approval,** because it:\n\n```text\ntakes {PII}")

    @pytest.mark.parametrize("given", ["", " ", "abc"])
    def test_what_is_no_fingerprint_approves_nothing(self, omgov, folder, proxy, given):
        assert (omgov("apply", folder, "--plan", given).status, proxy.requests) == (1, [])


def test_options_override_the_files(omgov, write, monkeypatch):
    seen = []
    monkeypatch.setattr(planning, "specs_of", lambda rules, *_: seen.append(rules) or [])
    folder = write(admin_conn_id="filed", search_access_control_is_on=True)
    omgov("plan", folder)
    omgov("plan", folder, "--admin-conn-id", "given", "--no-search-access-control-is-on", "--delete-unused")
    omgov("plan", folder, "--enable-search-access-control", "--aws-conn-id", "minio")
    assert [(*dict(it.access).values(), it.organization.delete_unused, it.aws_conn_id) for it in seen] == [
        ("filed", False, True, False, None),
        ("given", False, False, True, None),
        ("filed", True, True, False, "minio"),
    ]


def test_force_reaches_every_source(omgov, write, monkeypatch):
    seen = []
    monkeypatch.setattr(planning, "specs_of", lambda rules, *_: seen.append(rules.sources["lake"].ingest) or [])
    folder = write(sources={"lake": {"type": "iceberg", "conn_id": "lake", "allow_mass_deletion": True}})
    omgov("plan", folder, "--force")
    assert seen == [{"allow_mass_deletion": True, "force": True}]


def test_a_plan_without_the_admins_token_is_the_one_that_an_admin_applies(omgov, write, put_table, team, unique):
    put_table()
    hide = {"restrict": {"tag": f"{unique}.Hidden", "teams": [team]}}
    settings = {"admin_conn_id": "as_admin", "enable_search_access_control": True}
    assert omgov("apply", write(hide, **settings)).status == 0
    put_table("new")
    plan = omgov("plan", write(hide, **settings | {"admin_conn_id": "absent"}), "--without-admin")
    assert (plan.status, plan.err) == (2, "")
    write(hide, **settings)
    assert omgov(*offered(plan.out)).status == 0


def test_validate_counts_the_tests(omgov):
    assert (
        omgov("validate", Path(__file__).parents[2] / "dags/governance", "--format=json").json["counts"]["tests"] == 1
    )


def test_mass_deletion_is_refused_until_it_is_allowed(omgov, write, lake, iceberg, unique):
    lake.create("sales.t")
    lake.create("sales.u")
    omgov("apply", folder := write(sources={unique: {"type": "iceberg", "conn_id": "lake", "allow_empty": True}}))
    lake.drop("sales.t")
    lake.drop("sales.u")
    assert omgov("plan", folder).status == 1
    assert "Plan: 2 deleted" in omgov("plan", folder, "--allow-mass-deletion").out


class TestErrors:
    @pytest.mark.parametrize("words", [["plan"], ["plan", "a", "--nope"], ["plann"], ["plan", ""], ["sandbox", "-x"]])
    def test_wrong_usage_is_not_taken_for_changes(self, omgov, words):
        run = omgov(*words)
        assert (run.status, run.out, "--help" in run.err) == (1, "", True)

    def test_wrong_usage_comes_in_the_format_asked_for(self, omgov):
        assert "FOLDER" in omgov("plan", "--format", "json").json["errors"][0]["message"]

    @pytest.mark.parametrize("command", ["validate", "plan", "apply"])
    def test_a_mistake_has_its_file_and_line(self, omgov, tmp_path, proxy, command):
        (tmp_path / "a.yaml").write_text("name: a\nrulse: {}\n")
        text, comment, data = (omgov(command, tmp_path, "--format", it) for it in ("text", "markdown", "json"))
        assert (text.status, comment.status, data.status, text.out, proxy.requests) == (1, 1, 1, "", [])
        assert text.err.startswith("a.yaml:2: ")
        assert f"```text\n{text.err}```" in comment.out
        assert [(it["file"], it["line"]) for it in data.json["errors"]] == [("a.yaml", 2)]

    def test_a_missing_connection_names_its_variable(self, omgov, write):
        run = omgov("plan", write(), "--conn-id", "prod")
        assert (run.status, "set the variable AIRFLOW_CONN_PROD" in run.err) == (1, True)

    def test_so_does_that_of_a_source(self, omgov, write, unique):
        run = omgov("plan", write(sources={unique: {"type": "iceberg", "conn_id": "far"}}))
        assert (run.status, "AIRFLOW_CONN_FAR" in run.out) == (1, True)

    def test_an_unexpected_error_shows_its_place_and_not_its_words(self, omgov, write, monkeypatch):
        monkeypatch.setattr(planning, "specs_of", lambda *_: {}["a secret"])
        run = omgov("plan", write())
        assert (run.status, "unexpected KeyError" in run.err, "a secret" in run.err) == (1, True, False)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
class TestSignals:
    def test_while_writing_it_stops_and_the_next_run_finishes(self, omgov, write, put_table, proxy, om, stop):
        for number in range(40):
            put_table(f"t{number}")
        usual = signal.getsignal(stop)
        proxy.on("PATCH", "/tables/", lambda _: os.kill(os.getpid(), stop))
        proxy.on("PATCH", "/tables/", lambda _: time.sleep(0.2), times=39)
        stopped = omgov("apply", folder := write(TIER), "--format", "json")
        assert (stopped.status, signal.getsignal(stop)) == (128 + stop, usual)
        assert "Run it again to finish" in stopped.err
        tagged = [number for number in range(40) if om.tags(f"sales.t{number}")]
        assert stopped.json["applied"]["counts"]["updated"] == len(tagged) > 0
        proxy.reset()
        assert (omgov("apply", folder).status, omgov("plan", folder).status) == (0, 0)

    def test_while_planning_nothing_is_written(self, omgov, write, put_table, proxy, stop):
        put_table()
        proxy.on("GET", "/tables", lambda _: os.kill(os.getpid(), stop) or HANG_UP)
        stopped = omgov("apply", write(TIER))
        assert (stopped.status, stopped.err, proxy.all_writes) == (128 + stop, "Stopped. Nothing was written.\n", [])


def test_the_fingerprint_is_the_one_that_airflow_shows(omgov, write, lake, iceberg, unique):
    lake.create("sales.t")
    folder = write(TIER, sources={unique: {"type": "iceberg", "conn_id": "lake"}})
    in_airflow = planned(ApplyRulesOperator, rules=str(folder))["plan_fingerprint"]
    assert omgov("apply", folder, "--plan", in_airflow).status == 0


def test_progress_goes_to_stderr(omgov, write, put_table, monkeypatch):
    put_table()
    monkeypatch.setattr(threads, "PROGRESS_ITEMS", 1)
    run = omgov("apply", write(TIER), "--format", "json")
    assert (run.json["status"], "Writing: 1 of" in run.err) == ("applied", True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_examples_that_parse_and_the_manual_knows_the_command(command):
    examples = re.findall(r"^  omgov (.*)", COMMANDS[command].format_help(), re.M)
    assert {parser().parse_args(shlex.split(it)).command for it in examples} == {command}
    assert f"## omgov {command}\n" in (Path(__file__).parents[2] / "docs/reference/commands.md").read_text()


class TestAsAProcess:
    @pytest.fixture
    def environment(self, tmp_path):
        (tmp_path / "home").mkdir()
        usual = {name: value for name, value in os.environ.items() if not re.match("AIRFLOW_(?!CONN)", name)}
        return usual | {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(Path(__file__).parents[2])}

    def test_validate_needs_no_airflow(self, write, environment):
        code = "import sys; from airflow_provider_omgov.cli import main; main(); print(*sys.modules)"
        command = [sys.executable, "-c", code, "validate", write(TIER)]
        verdict, modules = subprocess.check_output(command, env=environment, text=True).splitlines()
        assert ("is valid (rules: 1)" in verdict, "airflow" in modules.split()) == (True, False)

    def test_it_says_only_its_own_words_and_leaves_no_file(self, write, lake, iceberg, environment, unique):
        lake.create("sales.표")
        folder = write(TIER, sources={unique: {"type": "iceberg", "conn_id": "lake"}})
        command = [*OMGOV, "plan", folder, "--format", "json"]
        run = subprocess.run(command, env=environment, cwd=environment["HOME"], capture_output=True, text=True)
        assert (run.returncode, run.stderr, json.loads(run.stdout)["status"]) == (2, "", "changes")
        assert list(Path(environment["HOME"]).iterdir()) == []

    def test_a_closed_pipe_does_not_stop_an_apply(self, write, put_table, environment, om):
        put_table("표")
        reading, writing = os.pipe()
        os.close(reading)
        with os.fdopen(writing) as closed:
            options = {"env": environment | {"PYTHONIOENCODING": "ascii"}, "stdout": closed, "stderr": subprocess.PIPE}
            run = subprocess.run([*OMGOV, "apply", write(TIER)], **options)
        assert (run.returncode, run.stderr, om.tags("sales.표")) == (0, b"", ["Tier.Tier1"])
