"""Two consumers that share no lock, on a topic in memory."""

import pytest

from airflow_provider_omgov.addons.kafka_reports import DrainSession
from airflow_provider_omgov.operators import ConsumeReportsOperator
from tests.addons.kafka_reports.support import KEY
from tests.support.memory_topic import MemoryTopic
from tests.support.payloads import now
from tests.support.tasks import connect, counts, run


@pytest.mark.parametrize(("rows", "outcome"), [(1, "unchanged"), (2, "skipped")])
def test_a_point_that_another_run_stores_after_the_plan_is_not_doubled(admin, unique, monkeypatch, rows, outcome):
    billing = {"key_conn_id": connect(monkeypatch, "key", conn_type="generic", password=KEY), "services": [unique]}
    table = {"at": now() - 1000, "service": unique, "schema": "sales", "table": "a"}

    def consume(**record):
        topic = MemoryTopic([table | record], {})
        monkeypatch.setattr("airflow_provider_omgov.addons.kafka_reports.open_topic", lambda _: topic)
        return run(ConsumeReportsOperator, topic="reports", applications={"billing": billing})

    def apply_after_another_run(*arguments, apply=DrainSession.apply):
        monkeypatch.setattr(DrainSession, "apply", apply)
        consume(kind="trend", rows=rows)
        return apply(*arguments)

    consume(kind="table", columns=[{"name": "id", "type": "int"}])
    monkeypatch.setattr(DrainSession, "apply", apply_after_another_run)
    assert counts(consume(kind="trend", rows=1)) == {outcome: 1}
    points = admin.ok("GET", f"/tables/{unique}.default.sales.a/tableProfile?startTs=0&endTs={2**45}")["data"]
    assert [point["rowCount"] for point in points] == [rows]
