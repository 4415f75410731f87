"""A rule set in Airflow: the applying task, and the group around it."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, XComArg

from airflow_provider_omgov import governance_tasks
from airflow_provider_omgov.operators import ApplyRulesOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from airflow_provider_omgov.operators.rules import ListRowTasksOperator, SourceRowsOperator
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.in_airflow.support import EXAMPLES
from tests.support import odcs
from tests.support.caller import Caller
from tests.support.catalog import Catalog
from tests.support.dag_run import events_of, example, green, plans, run_dag, run_task
from tests.support.lake import sqlite_properties
from tests.support.proxy import Proxy, Reply
from tests.support.scripted_lake import field
from tests.support.tasks import connect, counts, fails, run

PII, PEOPLE = "PII.Sensitive", "bucket.people.csv"
FILLED = {"table": "people.csv", "test": "columnValuesToBeNotNull", "column": "id"}


@pytest.fixture
def write(tmp_path, bucket, unique):
    """Writes a rule set of one source of files, and gives its folder."""
    (folder := tmp_path / "rules").mkdir()
    (bucket / "people.csv").write_text("id,nickname\n1,wren\n2,robin\n")

    def write(source=(), sources=(), **sections):
        own = {"type": "files", "uri": bucket.as_uri(), **dict(source)}
        declared = {"name": unique, "sources": {unique: own, **dict(sources)}, **sections}
        (folder / "all.yaml").write_text(yaml.safe_dump(declared, sort_keys=False))
        return str(folder)

    return write


@pytest.fixture
def secret(unique):
    return {"secret": {"select": {"service": unique, "column": "nickname"}, "tags": [PII]}}


@pytest.fixture
def two_sources(write, lake, iceberg, unique):
    lake.create("sales.orders")
    return write(sources={f"{unique}_lake": {"type": "iceberg", "conn_id": iceberg.conn_id}})


def group(rules, default_args=None, **arguments):
    with DAG("d", default_args=default_args or {}) as dag:
        governance_tasks(rules=rules, group_id="g", **arguments)
    return dag


def test_a_dry_group_shows_the_real_ones_plans_and_samples_are_masked_by_its_rules(write, secret, om, proxy, unique):
    rules = write({"sample": True, "profile": True}, rules=secret, tests=[{"source": unique, **FILLED}])
    foreseen = run_dag(group(rules, dry_run=True))
    assert proxy.all_writes == []
    assert plans(foreseen) == plans(run_dag(group(rules)))
    assert set(foreseen) == {"g.apply", *(f"g.{job}_{unique}" for job in ("sample", "profile", "test"))}
    assert "wren" not in str(om.sample(PEOPLE)["rows"])
    assert om.tests(PEOPLE) == ["id.id_columnValuesToBeNotNull"]


@pytest.mark.needs("data contracts")
def test_what_the_row_tasks_write_leaves_the_next_plan_empty(write, bucket, tmp_path, om, unique):
    (bucket / "people.csv").write_text("id,contact\n1,wren@example.org\n2,robin@example.org\n")
    (tmp_path / "people.yaml").write_text("table: people.csv\nschema: [{name: contact, type: string}]\n")
    tier = {"tier": {"select": {"service": unique}, "tier": "Tier3"}}
    rules = write({"sample": True, "profile": True}, rules=tier, tests=[FILLED], contracts=["../people.yaml"])
    green(run_dag(group(rules)))
    assert om.tags(PEOPLE, "contact") == [PII]
    assert run_dag(group(rules, dry_run=True))["g.apply"].xcoms["plan_markdown"] == "Nothing would change."


@pytest.mark.needs("data contracts")
def test_a_classified_column_is_never_sent_and_gets_no_tag(write, tmp_path, om, proxy):
    nickname = {"name": "nickname", "classification": "restricted", "quality": [{"type": "text"}]}
    (tmp_path / "people.yaml").write_text(odcs.document(nickname, table={"physicalName": "people.csv"}))
    rules = write(
        {"sample": True, "profile": True, "test": {"accept_unchecked": ["*.text"]}}, contracts=["../people.yaml"]
    )
    for _ in range(2):
        green(run_dag(group(rules)))
        assert om.tags(PEOPLE, "nickname") == []
    assert om.sample(PEOPLE)["rows"][0][1] == "********"
    assert not [it for it in proxy.requests if b"wren" in it.body]
    assert run_dag(group(rules, dry_run=True))["g.apply"].xcoms["plan_markdown"] == "Nothing would change."


@pytest.mark.parametrize("source", [{}, {"test": True}])
def test_the_last_test_that_leaves_the_files_is_retired(write, source, om, unique):
    green(run_dag(group(write(source, tests=[{"source": unique, **FILLED}]))))
    assert om.tests(PEOPLE)
    green(run_dag(group(write(source))))
    assert om.tests(PEOPLE) == []


def test_a_broken_contract_fails_its_sources_test_task(write, tmp_path, unique):
    (tmp_path / "people.yaml").write_text("table: people.csv\nschema: [{name: absent, type: string}]\n")
    outcomes = run_dag(group(write({"sample": True}, contracts=[{"source": unique, "file": "../people.yaml"}])))
    assert [name for name, it in outcomes.items() if it.error] == [f"g.test_{unique}"]
    assert "absent" in str(outcomes[f"g.test_{unique}"].error)


def test_a_plan_that_takes_off_a_sensitive_tag_needs_its_fingerprint(write, secret, om):
    run(ApplyRulesOperator, rules=write(rules=secret), approved_plan="")
    rules = write()
    planned = run_dag(group(rules, dry_run=True))["g.apply"].xcoms
    assert planned["plan_needs_approval"] is True
    assert PII in planned["plan_markdown"]
    assert planned["plan_fingerprint"] in fails(ApplyRulesOperator, rules=rules, approved_plan="").message
    assert om.tags(PEOPLE, "nickname") == [PII]
    task = ApplyRulesOperator(task_id="t", rules=rules, approved_plan=planned["plan_fingerprint"])
    assert [it["action"] for it in events_of(task)] == ["updated"]
    assert om.tags(PEOPLE, "nickname") == []


def test_a_fingerprint_that_was_not_found_approves_nothing(write, proxy):
    assert "approved" in fails(ApplyRulesOperator, rules=write(), approved_plan="None").message
    assert proxy.all_writes == []


def test_each_source_gets_its_events_also_those_that_a_failed_run_left(two_sources, bucket, om, proxy, unique):
    (bucket / "broken.csv").write_text("")
    with pytest.raises((AirflowException, AirflowFailException)):
        events_of(ApplyRulesOperator(task_id="t", rules=two_sources))
    (bucket / "broken.csv").unlink()
    events = events_of(ApplyRulesOperator(task_id="t", rules=two_sources))
    assert [it["fqn"] for it in events] == [om.fqn(PEOPLE), f"{unique}_lake.default.sales.orders"]
    proxy.reset()
    assert (events_of(ApplyRulesOperator(task_id="t", rules=two_sources)), proxy.writes) == ([], [])


@pytest.mark.parametrize(
    ("fault", "state"), [("table", "partialSuccess"), ("name", "partialSuccess"), ("catalog", "failed")]
)
def test_each_service_shows_its_own_part_of_the_run(two_sources, fault, state, lake, admin, monkeypatch, unique):
    def last_run(service):
        [agent] = admin.ok("GET", f"/services/ingestionPipelines?service={service}&fields=pipelineStatuses")["data"]
        status = agent["pipelineStatuses"]
        status = status[0] if isinstance(status, list) else status
        return status["pipelineState"], status["status"][0]["records"]

    run(ApplyRulesOperator, rules=two_sources)
    assert last_run(unique) == last_run(f"{unique}_lake") == ("success", 1)
    if fault == "table":
        lake.create("sales.broken")
        lake.corrupt("sales.broken")
    elif fault == "name":  # both would get one name, so the failure is known only by their keys
        lake.create("sales.a>b")
        lake.create("sales.a__reserved__arrow__b")
    else:
        monkeypatch.delenv("AIRFLOW_CONN_LAKE")
    fails(ApplyRulesOperator, rules=two_sources)
    assert (last_run(unique), last_run(f"{unique}_lake")[0]) == (("success", 1), state)


def test_delete_unused_overrides_the_files_unless_it_is_blank(write, admin, unique):
    def has_team():
        return admin("GET", f"/teams/name/{unique}_team").ok

    run(ApplyRulesOperator, rules=write(teams={f"{unique}_team": {"description": "d"}}))
    run(ApplyRulesOperator, rules=write(delete_unused=True), delete_unused="False")
    assert has_team()
    run(ApplyRulesOperator, rules=write(delete_unused=True), delete_unused="None")
    assert not has_team()


def test_arguments_override_the_files(write, bucket, om, unique):
    run(ApplyRulesOperator, rules=write())
    (bucket / "people.csv").rename(bucket / "others.csv")
    assert "allow_mass_deletion" in fails(ApplyRulesOperator, rules=write()).message
    run(ApplyRulesOperator, rules=write(), allow_mass_deletion=True)
    assert om.names() == ["others.csv"]

    hide = {"select": {"service": unique}, "restrict": {"tag": f"{unique}.Hidden", "users": ["admin"]}}
    rules = write(rules={"hide": hide}, admin_conn_id="as_admin")
    assert '"absent"' in fails(ApplyRulesOperator, rules=rules, admin_conn_id="absent").message


@pytest.mark.parametrize("argument", ["ownership_mark", "only", "allow_empty", "prune"])
def test_arguments_that_would_do_nothing_are_refused(write, argument):
    with pytest.raises(TypeError, match=argument):
        group(write(), **{argument: "x"})


def test_a_run_that_the_dag_narrows_is_refused(write, proxy):
    dag = DAG("d", params={"only": None}, default_args={"only": "{{ params.only }}"})
    governance_tasks(rules=write(), dag=dag)
    assert "applied whole" in str(run_dag(dag, only=["a*"])["governance.apply"].error)
    assert proxy.all_writes == []
    green(run_dag(dag))


@pytest.mark.parametrize("text", ["sources: {a: [}", "rules: {a: {selct: {}}}"])
def test_broken_rules_fail_the_first_task_with_file_and_line(write, tmp_path, text, proxy):
    rules = write({"sample": True})
    (tmp_path / "rules/hr.yaml").write_text(f"# HR\n{text}\n")
    [outcome] = run_dag(group(rules)).values()
    assert "hr.yaml:2" in str(outcome.error)
    assert (outcome.is_retried, proxy.all_writes) == (False, [])


def test_common_arguments_reach_every_task_and_no_rule_lets_rows_follow_a_failure(write, unique):
    common = {"retries": 7, "executor_config": {"a": 1}, "dry_run": "{{ params.dry }}"}
    rules = write({"sample": True, "shards": 3}, sources={"a b": {"type": "iceberg", "conn_id": "c", "profile": True}})
    own = {"openmetadata_conn_id": "other", "execution_timeout": timedelta(1), "approval": "always"}
    dag = group(rules, {"trigger_rule": "all_done"}, **common, **own)
    plan, approve, apply, shards, sample, profile = dag.tasks
    assert (shards.execute({}), sample.upstream_task_ids) == ([[0, 3], [1, 3], [2, 3]], {shards.task_id})
    assert "source" not in shards.template_fields
    assert profile.task_id.startswith("g.profile_a_b_")
    assert apply.downstream_task_ids == {shards.task_id, profile.task_id}
    for task in (approve, apply, shards, sample := sample.unmap({"shard": (0, 3)}), profile):
        assert {name: getattr(task, name) for name in common} == common
        assert task.trigger_rule == "all_success"
    assert {it.openmetadata_conn_id for it in (plan, apply, sample, profile)} == {"other"}
    assert (plan.dry_run, plan.trigger_rule, approve.execution_timeout) == (True, "all_done", None)


@pytest.mark.parametrize("arguments", [{"approval": True}, {"approval_args": {"subject": "s"}}])
def test_a_wrong_approval_is_refused(write, arguments):
    with pytest.raises(ValueError, match="when_needed"):
        group(write(), **arguments)


@pytest.fixture
def asked(monkeypatch):
    """The plans that a person was shown. They approve each."""
    shown = []
    monkeypatch.setattr(ApprovalOperator, "execute", lambda self, context: shown.append(self.body))
    return shown


@pytest.mark.parametrize(("approval", "questions"), [("always", [0, 1, 1, 2]), ("when_needed", [0, 0, 0, 1])])
def test_a_person_is_asked_only_about_a_real_plan_that_needs_it(write, secret, asked, approval, questions, om):
    so_far = []
    for rules, dry_run in ((secret, True), (secret, False), (secret, False), ({}, False)):
        outcomes = green(run_dag(group(write(rules=rules), approval=approval, dry_run=dry_run)))
        assert outcomes["g.plan"].plan == outcomes["g.apply"].plan
        so_far.append(len(asked))
    assert so_far == questions
    assert PII in asked[-1]
    assert om.tags(PEOPLE, "nickname") == []


@pytest.mark.parametrize("approval", ["always", "when_needed"])
def test_only_the_plan_that_was_shown_is_applied(write, secret, bucket, approval, monkeypatch, om):
    run(ApplyRulesOperator, rules=write(rules=secret))
    monkeypatch.setattr(ApprovalOperator, "execute", lambda *_: (bucket / "unseen.csv").write_text("a,b\n1,2\n"))
    assert "no longer the one" in str(run_dag(group(write(), approval=approval))["g.apply"].error)
    assert (om.names(), om.tags(PEOPLE, "nickname")) == (["people.csv"], [PII])


@pytest.mark.parametrize("approval", ["always", "when_needed"])
def test_tasks_that_are_cleared_apply_no_plan_that_nobody_saw(write, secret, asked, approval, om):
    other = {"other": {"select": secret["secret"]["select"] | {"column": "id"}, "tags": [PII]}}
    run(ApplyRulesOperator, rules=write(rules=secret | other))
    plan, approve, apply = group(write(rules=secret), approval=approval).tasks
    outcomes = {}
    for task in (plan, approve):
        run_task(task, outcomes)
    write()
    run_task(plan, outcomes)
    assert "no longer the one" in str(run_task(apply, outcomes).error)

    again = run_task(approve, outcomes)  # Airflow would show the text of the first try
    assert ("Trigger the DAG again" in str(again.error), again.is_retried, len(asked)) == (True, False, 1)
    assert "no longer the one" in str(run_task(apply, outcomes).error)
    assert om.tags(PEOPLE, "nickname") == [PII]


def test_a_plan_that_needs_no_approval_is_applied_in_a_dag_that_renders_native_objects(write, om):
    dag = DAG("d", render_template_as_native_obj=True)
    governance_tasks(rules=write({"sample": True}), approval="when_needed", dag=dag)
    green(run_dag(dag))
    assert om.sample(PEOPLE)


def test_a_given_fingerprint_holds_though_nobody_is_asked(write, bucket):
    fingerprint = run_dag(group(write(), dry_run=True))["g.apply"].xcoms["plan_fingerprint"]
    plan, approve, apply = group(write(), approval="when_needed", approved_plan=f" {fingerprint} ").tasks
    outcomes = {}
    assert [run_task(task, outcomes).error for task in (plan, approve)] == [None, None]
    (bucket / "unseen.csv").write_text("a,b\n1,2\n")
    assert "no longer the one" in str(run_task(apply, outcomes).error)


def test_no_row_is_read_by_rules_that_came_after_the_apply(write, secret, om, unique):
    outcomes = green(run_dag(group(write())))
    sample = group(write({"sample": True}, rules=secret)).get_task(f"g.sample_{unique}")
    assert "changed during this run" in str(run_task(sample, outcomes).error)
    assert om.sample(PEOPLE) is None


def test_the_same_rules_in_another_pod_have_the_same_digest(tmp_path):
    copy = shutil.copytree(EXAMPLES / "governance", tmp_path / "other")
    code = f"from {ApplyRulesOperator.__module__} import *; import sys"
    code += "; print(ApplyRulesOperator(task_id='t', rules=sys.argv[1]).rules_digest)"
    printed = subprocess.check_output([sys.executable, "-c", code, copy], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert ApplyRulesOperator(task_id="t", rules=EXAMPLES / "governance").rules_digest in printed.decode()


def test_one_bad_table_does_not_hold_back_an_approved_plan(write, bucket, asked, om):
    (bucket / "broken.csv").write_text("")
    outcomes = run_dag(group(write({"sample": True}), approval="always"))
    assert "broken.csv" in asked[0]
    assert "broken.csv" in str(outcomes["g.apply"].error)
    assert (om.names(), om.sample(PEOPLE)) == (["people.csv"], None)


def test_row_tasks_that_are_listed_in_the_run_share_the_tables(write, bucket):
    for name in "abcdefg":
        (bucket / f"{name}.csv").write_text("a,b\n1,2\n")
    run(ApplyRulesOperator, rules=(rules := write({"sample": {"rows": 1}, "shards": 2})))
    listed = ListRowTasksOperator(task_id="t", rules=rules).execute({})
    sampled = [counts(run(SourceRowsOperator, rules=rules, **it))["created"] for it in listed]
    assert (len(sampled), sum(sampled)) == (2, 8)
    assert "changed during this run" in fails(SourceRowsOperator, rules=write(), **listed[0]).message


@pytest.mark.parametrize(("scheduled", "now"), [(2, 4), (4, 2)])
def test_every_table_is_done_though_shards_changed_since_the_dag_was_scheduled(write, bucket, unique, scheduled, now):
    for name in "abcdefg":
        (bucket / f"{name}.csv").write_text("a,b\n1,2\n")
    schedulers, workers = (group(write({"sample": {"rows": 1}, "shards": it})) for it in (scheduled, now))
    outcomes = green(run_dag(workers))

    def shards(dag):
        mapped = dag.get_task(f"g.sample_{unique}").expand_input.value["shard"]
        return outcomes[mapped.operator.task_id].report if isinstance(mapped, XComArg) else mapped

    # The scheduler makes the instances from its DAG, and each looks up its share in the DAG that its worker parses.
    shares = [shards(workers)[index] for index in range(len(shards(schedulers)))]
    common = {"rules": workers.get_task("g.apply").rules, "source": unique, "job": "sample"}
    assert sum(counts(run(SourceRowsOperator, shard=it, **common)).get("created", 0) for it in shares) == 8


def test_rules_on_s3_are_read_through_their_connection(write, secret, om, monkeypatch):
    text = Path(write({"sample": True}, rules=secret), "all.yaml").read_bytes()
    entry = f"<Contents><Key>rules/all.yaml</Key><Size>{len(text)}</Size><ETag>1</ETag></Contents>"
    listing = f"<ListBucketResult>{entry}<IsTruncated>false</IsTruncated></ListBucketResult>"
    with Proxy(None) as s3:
        s3.on("GET", "all.yaml", Reply(200, text), times=-1)
        s3.on("GET", "", Reply(200, listing.encode()), times=-1)
        extra = {"endpoint_url": s3.url, "region_name": "us-east-1"}
        connect(monkeypatch, "store", conn_type="aws", login="id", password="key", extra=extra)
        location = {"rules": "s3://bucket/rules/", "aws_conn_id": "store"}
        run(ApplyRulesOperator, **location)
        [listed] = ListRowTasksOperator(task_id="t", **location).execute({})
        run(SourceRowsOperator, **location, **listed)
    assert [row[1] for row in om.sample(PEOPLE)["rows"]] == ["*" * 8] * 2


def test_a_sources_key_is_no_template(write, bucket, unique):
    entry = {"type": "files", "uri": bucket.as_uri(), "service": f"{unique}_b", "sample": True}
    assert len(green(run_dag(group(write(sources={"{{ 1 / 0 }}": entry}))))) == 2


def test_the_organizing_example_runs_unedited(monkeypatch):
    with Sandbox() as server:
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=server.url, password=server.bot_token)
        assert counts(green(run_dag(example("organize")))["organize"].report) == {"created": 5}


def test_the_example_folder_governs_an_empty_server(tmp_path, lake, monkeypatch):
    folder = shutil.copytree(EXAMPLES / "governance", tmp_path / "governance")
    (files := tmp_path / "open-data").mkdir()
    (files / "trips.csv").write_text("역명,승차\n시청,1520\n", "cp949")
    for file in folder.glob("*.yaml"):
        text = file.read_text("utf-8").replace("s3://open-data/datasource/", files.as_uri())
        file.write_text(text.replace("datasource/", "").replace(", shards: 2", ""), "utf-8")
    lake.create("hr.salaries", [field(1, "email"), field(2, "amount", "long")])
    lake.create("transit.trips", [field(1, "riders", "long")])
    connect(monkeypatch, "lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(lake.folder))
    with Sandbox() as server:
        for conn_id, token in (("openmetadata_default", server.bot_token), ("openmetadata_admin", server.admin_token)):
            connect(monkeypatch, conn_id, conn_type="omgov", host=server.url, password=token)
        green(run_dag(group(folder, enable_search_access_control=True)))
        om = Catalog(Caller(server.url, server.admin_token), "lake")
        assert om.tags("hr.salaries") == ["Confidentiality.Secret", "DataAccess.HR", "Tier.Tier1"]
        assert om.tags("transit.trips", "riders") == ["Business.Ridership"]
        assert om.tests("transit.trips") == ["riders.riders_columnValuesToBeBetween"]
