"""The example DAGs of reports and alerts, mailed to a real SMTP server."""

from types import SimpleNamespace

import pytest

from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.support.examples import example_task
from tests.support.tasks import counts


@pytest.mark.needs("custom properties on charts")
def test_the_report_example(om, mailbox, tmp_path):
    om.add("sales.승하차", om.user("analyst"))
    task, context = example_task("owner_reports", folder=tmp_path, only=[f"analyst.{om.service}"], mail_owners=True)
    assert counts(task.execute(context)) == {"created": 2}
    assert "승하차" in mailbox.html(om.address("analyst"))


def test_the_alert_example_tells_the_platform_of_a_table_that_nobody_owns(om, mailbox):
    om.add("sales.payments", tier=1)
    om.add("sales.scratch")
    om.add("sales.orders", om.user("analyst"), tier=3)
    om.result("sales.orders", "Failed")
    task, context = example_task("alert_by_tier", service=om.service)
    with pytest.raises((AirflowException, AirflowFailException)) as raised:
        task.execute(context)
    ti = SimpleNamespace(dag_id=task.dag_id, task_id=task.task_id, map_index=-1, task=task)
    [alert] = task.on_failure_callback
    alert(context | {"ti": ti, "exception": raised.value})
    assert {address: message["Subject"] for address, message in mailbox.received} == {
        "pager@example.com": "[Tier1] 1 failure in alert_by_tier.check",
        om.address("analyst"): "[Other tiers] 2 failures in alert_by_tier.check",
        "data-platform@example.com": "[Other tiers] 2 failures in alert_by_tier.check",
    }
