"""Runs operators in this process, as users' unit tests do."""

import json
from contextlib import suppress
from dataclasses import dataclass

import pytest

from airflow_provider_omgov import operators
from airflow_provider_omgov.operators import IngestTablesOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.support.proxy import Reply

RUNNABLE = {name: it for name in operators.__all__ if hasattr(it := getattr(operators, name), "spec_type")}
"""The exported operators, by name, without their base."""


def connect(monkeypatch, conn_id, **fields):
    monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields))
    return conn_id


def run(operator, task_id="task", **arguments):
    """The report without its `dry_run`, so that a dry run's and a real run's can be compared."""
    report = operator(task_id=task_id, **arguments).execute({})
    assert report.pop("dry_run") is (str(arguments.get("dry_run")).lower() == "true")
    return report


def counts(report):
    """Without the zeros."""
    return {action: count for action, count in report["counts"].items() if count}


@dataclass
class Failure:
    message: str = ""
    retried: bool = True
    report: dict | None = None

    def xcom_push(self, key, value):
        if key == "return_value":
            self.report = value


def fails(operator, task_id="task", **arguments):
    failure = Failure()
    with pytest.raises((AirflowException, AirflowFailException)) as raised:
        operator(task_id=task_id, **arguments).execute({"ti": failure})
    failure.message, failure.retried = str(raised.value), raised.type is not AirflowFailException
    return failure


def killed_after(writes, proxy, **arguments):
    """Run an ingestion that gets no further than so many writes. Returns whether it had more."""
    proxy.reset()
    proxy.on("*", "", lambda _: len(proxy.writes) > writes and Reply.of(403, {"message": "no"}), times=-1)
    with suppress(AirflowException):
        run(IngestTablesOperator, **arguments)
    was_cut = len(proxy.writes) > writes
    proxy.reset()
    return was_cut
