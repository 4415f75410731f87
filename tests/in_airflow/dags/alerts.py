"""Mapped tasks that fail with reports and another operator that fails without, under both kinds of callback."""

import os

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, task

from airflow_provider_omgov import Selector
from airflow_provider_omgov.notifiers import TierNotifier
from airflow_provider_omgov.operators import GovernanceGateOperator


def alert(name):
    pager, mail = (SmtpNotifier(to=f"{name}-{level}@example.com") for level in ("pager", "mail"))
    return TierNotifier(levels={"Tier1": pager}, default=mail, timeout=12)


with DAG("alerts", schedule=None, on_failure_callback=alert("run")):
    select = Selector(service=os.environ["OMGOV_TEST_SERVICE"])
    GovernanceGateOperator.partial(task_id="check", select=select, on_failure_callback=alert("task")).expand(
        only=["t*", "zulu"]
    )

    @task(on_failure_callback=alert("other"))
    def other():
        raise KeyError("hunter2")

    other()
