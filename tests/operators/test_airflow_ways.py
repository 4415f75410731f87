"""Where Airflow does something that an operator has to allow for."""

import json
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, BaseHook, Connection

from airflow_provider_omgov import CsvSource, Edge, QualityTest, Selector
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.operators import BulkTagOperator, EmitLineageOperator, QualityTestsOperator
from airflow_provider_omgov.operators.base import AirflowFailException
from tests.support.tasks import counts, fails


@pytest.mark.parametrize("native", [False, True])
def test_text_without_a_template_stays_as_written(native):
    source = CsvSource(service="2024", uri="s3://b", include="[1]", column_names=["2020", "None"])
    test = QualityTest("t", "columnValuesToBeInSet", "7", {"allowedValues": ["1.10", "1_0", "a\n"]})
    with DAG("d", render_template_as_native_obj=native):
        task = QualityTestsOperator(task_id="t", source=source, tests=[test], only="{{ params.only }}")
    task.render_template_fields({"params": {"only": "a*"}})
    assert (task.source, task.tests, task.only) == (source, [test], "a*")


def test_only_sql_is_looked_for_in_a_file(tmp_path):
    (tmp_path / "load.sql").write_text("SELECT {{ params.n }}")
    columns, event = {"text": "query.sql"}, {"job": {"name": "daily.sql"}}
    with DAG("d", template_searchpath=str(tmp_path)):
        edges = [Edge("s.d.logs.sql", "s.d.a.t", columns, sql="load.sql")]
        task = EmitLineageOperator(task_id="t", edges=edges, sql=["load.sql"], events=event)
    task.render_template_fields({"params": {"n": 1}})
    assert task.edges == [Edge("s.d.logs.sql", "s.d.a.t", columns, sql="SELECT 1")]
    assert (task.sql, task.events) == (["SELECT 1"], event)


def test_after_sigterm_no_write_starts_and_the_task_is_retried(om):
    written = []

    class Terminated(BulkTagOperator):
        def plan(self, *_):
            later = [Step([Change(f"t{number}", "updated")], lambda: written.append(1)) for number in range(3)]
            return Plan(stages=[[Step([Change("first", "updated")], self.on_kill)], later])

    failure = fails(Terminated, select=Selector(service="s"), tags="A.B")
    assert (written, failure.retried, counts(failure.report)) == ([], True, {"updated": 1, "failed": 1})


def test_a_failing_task_heeds_do_xcom_push(om):
    pushed = []
    task = BulkTagOperator(task_id="t", select=Selector(service="s"), tags="A.B", dry_run="?", do_xcom_push=False)
    with pytest.raises(AirflowFailException):
        task.execute({"ti": SimpleNamespace(xcom_push=lambda **xcom: pushed.append(xcom))})
    assert pushed == []


def test_a_report_holds_nothing_that_a_database_refuses_in_json():
    (report := Report()).record([Change("a\0", "updated", "+b\0\ud800"), Change("c\0", "failed", "d\0")])
    assert b"u0000" not in json.dumps(report.as_json(), ensure_ascii=False).encode()


@pytest.mark.parametrize("extra", ['{"endpoint_url": "http://minio",}', "[]"])
def test_extras_that_airflow_would_ignore_are_refused(monkeypatch, extra):
    stored = Connection(conn_id="minio", conn_type="aws", extra=extra)
    monkeypatch.setattr(BaseHook, "get_connection", lambda conn_id: stored)
    with pytest.raises(ConfigurationError, match="not a JSON object"):
        read_connection("minio")
