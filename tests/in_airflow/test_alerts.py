"""Alerts as only a scheduler and a DAG processor call them, mailed to a real SMTP server."""

from tests.in_airflow.support import TEST_DAGS, Api, deployment
from tests.support.estate import Estate
from tests.support.mail import smtp_server
from tests.support.payloads import column


def test_callbacks_of_mapped_tasks_of_another_operator_and_of_the_dag(tmp_path, server_url, admin, bot, unique):
    with smtp_server() as mailbox, deployment(tmp_path, TEST_DAGS / "alerts.py", OMGOV_TEST_SERVICE=unique) as airflow:
        om = Estate(admin, unique)
        table = {"databaseSchema": f"{unique}.default.sales", "columns": [column("id")]}
        admin.ok("PUT", "/tables/bulk", [table | {"name": f"t{number}"} for number in range(60)])  # past an XCom's cap
        om.add("sales.zulu", tier=1)
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        airflow.connect("smtp_default", **mailbox.connection)
        api = Api(airflow.serve("dag-processor"), airflow.password)
        api.run("alerts")
        api.until(lambda: len(mailbox.received) >= 5)
    assert {address.partition("@")[0]: message["Subject"] for address, message in mailbox.received} == {
        "task-mail": "[Other tiers] 60 failures in alerts.check[0]",
        "task-pager": "[Tier1] 1 failure in alerts.check[1]",
        "other-pager": "[Tier unknown] 1 failure in alerts.other",
        "run-mail": "[Other tiers] 50 failures in alerts",
        "run-pager": "[Tier1] 12 failures in alerts",
    }
    assert "hunter2" not in mailbox.html("other-pager@example.com")
