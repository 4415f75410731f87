from functools import partial

import pytest

from airflow_provider_omgov.operators import ConsumeReportsOperator
from tests.addons.kafka_reports.support import KEY, Queue
from tests.jobs.conftest import om, proxy, team  # noqa: F401
from tests.support.lake import kafka_settings
from tests.support.tasks import connect, fails, run


@pytest.fixture
def queue(unique, monkeypatch):
    connect(monkeypatch, "kafka_default", conn_type="kafka", extra=kafka_settings())
    connect(monkeypatch, "billing_key", conn_type="generic", password=KEY)
    queue = Queue(f"reports.{unique}", unique)
    yield queue
    queue.delete()


@pytest.fixture
def arguments(queue, unique):
    billing = {"key_conn_id": "billing_key", "services": [unique, f"{unique}_jobs"]}
    return {"topic": queue.name, "applications": {"billing": billing}}


@pytest.fixture
def consume(arguments):
    return partial(run, ConsumeReportsOperator, **arguments)


@pytest.fixture
def consume_fails(arguments):
    return partial(fails, ConsumeReportsOperator, **arguments)


@pytest.fixture
def columns(om):  # noqa: F811
    return lambda table: [column["name"] for column in om.table(f"sales.{table}")["columns"]]


@pytest.fixture
def trend(admin, queue):
    def points(table):
        found = admin.ok("GET", f"/tables/{queue.fqn(table)}/tableProfile?startTs=0&endTs={2**45}")["data"]
        return sorted(((it["timestamp"] - queue.start) // 1000, it["rowCount"]) for it in found)

    return points
