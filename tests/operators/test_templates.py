"""Arguments that arrive through Jinja, as a trigger form sends them."""

import logging

import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import IcebergSource, Selector
from airflow_provider_omgov.common import threads
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    IngestTablesOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)
from tests.support.tasks import counts, fails, run


def test_tasks_that_share_a_declaration_each_render_their_own_copy():
    source = IcebergSource(service="{{ params.name }}", conn_id="c", include="{{ params.globs }}", exclude="['x']")
    with DAG("d"):
        tasks = [IngestTablesOperator(task_id=name, source=source) for name in "ab"]
    for task in tasks:
        task.render_template_fields({"params": {"name": task.task_id, "globs": ["s.*"]}})
    assert [(it.source.service, it.source.include, it.source.exclude) for it in tasks] == [
        (name, ["s.*"], "['x']") for name in "ab"
    ]


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    ("dry_run", "only", "tagged"), [(True, None, 0), (False, None, 2), (False, ["a"], 1), (False, [], 2)]
)
def test_a_forms_values_mean_what_they_say(put_table, unique, om, native, dry_run, only, tagged):
    put_table("a")
    put_table("b")
    with DAG("d", render_template_as_native_obj=native):
        templates = {name: f"{{{{ params.{name} }}}}" for name in ("dry_run", "only", "tags")}
        task = BulkTagOperator(task_id="t", select=Selector(service=unique), **templates)
    task.render_template_fields({"params": {"dry_run": dry_run, "only": only, "tags": ["Tier.Tier1"]}})
    task.execute({})
    assert sum(len(om.tags(f"sales.{name}")) for name in "ab") == tagged


@pytest.mark.parametrize(
    ("operator", "blank"),
    [(RestrictAccessOperator, name) for name in ("policy", "role", "ownership_mark")]
    + [(IngestTablesOperator, "shard")],
)
def test_a_forms_empty_field_is_not_the_name_none(files, bucket, unique, team, operator, blank):
    (bucket / "t.csv").write_text("a,b\n1,2\n")
    restriction = {"select": Selector(service=unique), "tag": f"{unique}.Hidden", "teams": [team], "allow_empty": True}
    given = restriction if operator is RestrictAccessOperator else {"source": files}
    tasks = [operator(task_id="t", dry_run=True, **given, **more) for more in ({}, {blank: "{{ params.blank }}"})]
    tasks[1].render_template_fields({"params": {"blank": None}})
    left_out, left_empty = ((task.execute({}), task.claimant) for task in tasks)
    assert left_empty == left_out


@pytest.mark.parametrize(
    "wrong",
    [
        {"dry_run": "maybe"},
        {"rows": 0},
        {"rows": "ten"},
        {"rows": 10**6},
        {"shard": (2, 2)},
        {"shard": 1},
        {"only": 5},
        {"source": "lake"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named_and_not_retried(files, proxy, wrong):
    failure = fails(SampleDataOperator, **{"source": files, **wrong})
    assert (failure.message.startswith(*wrong), failure.retried, proxy.writes) == (True, False, [])


def test_progress_is_logged_where_each_table_has_a_stage(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(threads, "PROGRESS_ITEMS", 2)
    plan = Plan(stages=[[Step([Change(name, "created")], list)] for name in "abc"])
    apply_plan(plan, Report(), dry_run=False)
    assert "Writing: 2 of 3" in caplog.text


def test_the_log_has_the_plan_progress_and_a_summary(put_table, unique, om, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(threads, "PROGRESS_ITEMS", 2)
    for name in "abc":
        put_table(name)
    assert counts(run(BulkTagOperator, select=Selector(service=unique), tags="Tier.Tier1")) == {"updated": 3}
    for line in (f"updated   {om.fqn('sales.a')}: +Tier.Tier1", "Writing: 2 of 3", "Done: 3 updated"):
        assert line in caplog.text
