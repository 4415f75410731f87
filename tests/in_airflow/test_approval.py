"""Plan, approve and apply, with a person answering through Airflow's API."""

import re

import pytest

from airflow_provider_omgov.operators import ApplyRulesOperator
from tests.in_airflow.support import EXAMPLES, TEST_DAGS, Api, deployment, route
from tests.support.catalog import Catalog
from tests.support.tasks import connect, run

pytestmark = pytest.mark.stack  # it needs no lakehouse, but is too slow for the quick tests


def answer(airflow, api, dag_id, conf, option="Approve", meanwhile=list):
    """Run a DAG, and answer at its approval. Gives the text that was shown, and the run's last state."""
    dag_run = route(api("POST", f"/api/v2/dags/{dag_id}/dagRuns", logical_date=None, conf=conf))
    [task_id] = (it["task_id"] for it in api.get(f"/dags/{dag_id}/tasks")["tasks"] if it["task_id"].endswith("approve"))
    task = f"{dag_run}/taskInstances/{task_id}"
    api.until(lambda: api.get(task)["state"] in ("deferred", "awaiting_input"))
    # An answer that comes before the scheduler has seen the task pause makes Airflow ask again.
    seen = f"task_id='{task_id}', run_id='{api.get(dag_run)['dag_run_id']}'"
    api.until(lambda: re.search(f"Received executor event.*{re.escape(seen)}", airflow.log.read_text()))
    shown = api.get(f"{task}/-1/hitlDetails")["body"]
    meanwhile()
    api("PATCH", f"/api/v2{task}/-1/hitlDetails", chosen_options=[option])
    api.until(lambda: api.get(dag_run)["state"] in ("success", "failed"))
    return shown, api.get(dag_run)["state"]


@pytest.fixture(scope="module")
def served(tmp_path_factory, bot, server_url):
    dags = EXAMPLES / "approve_tags.py", TEST_DAGS / "rules_from_form.py"
    with deployment(tmp_path_factory.mktemp("approval"), *dags) as airflow:
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        api = Api(airflow.serve("triggerer"), airflow.password)
        for dag in dags:
            api.unpause(dag.stem)
        yield airflow, api


def test_only_the_plan_that_was_shown_is_applied(served, put_table, admin, unique):
    om = Catalog(admin, unique)
    put_table("a")
    shown, state = answer(*served, "approve_tags", {"service": unique}, meanwhile=lambda: put_table("unseen"))
    assert f"{om.fqn('sales.a')}  +Tier.Tier3" in shown
    assert (state, om.tags("sales.a")) == ("failed", [])
    _, state = answer(*served, "approve_tags", {"service": unique})
    assert (state, om.tags("sales.a")) == ("success", ["Tier.Tier3"])


def test_an_approval_that_is_cleared_is_not_asked_again_with_the_old_plan(served, put_table, admin, unique):
    (_, api), om = served, Catalog(admin, unique)
    put_table("a")
    answer(*served, "approve_tags", {"service": unique}, "Reject")
    put_table("unseen")
    last = api.get("/dags/approve_tags/dagRuns?order_by=-id")["dag_runs"][0]
    api("POST", f"/api/v2{route(last)}/clear", dry_run=False)
    api.until(lambda: api.get(route(last))["state"] == "failed")
    assert "unseen" not in api.get(f"{route(last)}/taskInstances/approve/-1/hitlDetails")["body"]
    assert "Trigger the DAG again" in str(api.get(f"{route(last)}/taskInstances/approve/logs/2"))
    assert om.tags("sales.unseen") == []


def test_a_rule_set_takes_off_a_sensitive_tag_only_once_a_person_agrees(
    served, put_table, admin, bot, tmp_path, monkeypatch, unique
):
    om, rules = Catalog(admin, unique), tmp_path / "rules.yaml"
    put_table("a")
    rules.write_text(f"name: {unique}\nassets: {{{om.fqn('sales.a')}: {{tags: [PII.Sensitive]}}}}")
    connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=bot.url, password=bot.token)
    run(ApplyRulesOperator, rules=rules)
    rules.write_text(f"name: {unique}")
    for option, tags in (("Reject", ["PII.Sensitive"]), ("Approve", [])):
        shown, state = answer(*served, "rules_from_form", {"rules": str(rules)}, option)
        assert "takes PII.Sensitive off" in shown
        assert (state, om.tags("sales.a")) == ("success", tags)
