"""Reports through Airflow's SMTP provider, to a real SMTP server."""

from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from airflow_provider_omgov.operators import OwnerReportOperator as Report
from airflow_provider_omgov.operators.base import AirflowException
from tests.addons.owner_reports.support import words
from tests.support.mail import free_port
from tests.support.proxy import Reply
from tests.support.tasks import connect, counts, fails, run


@pytest.fixture
def owned(om, given):
    om.add("sales.orders", om.user("analyst"))
    om.add("sales.refunds", om.user("engineer"))
    return given | {"mail_owners": True}


def test_each_gets_their_own_report_once_a_day(om, owned, mailbox):
    om.result("sales.orders", "Failed")
    owned["mail_to"] = "lead@example.com; LEAD@example.com"
    assert counts(run(Report, **owned)) == {"created": 6}
    assert mailbox.to(om.address("analyst"))["Subject"].endswith(": 1 failing test")
    assert "orders" not in mailbox.html(om.address("engineer"))
    assert "The whole platform" in mailbox.html("LEAD@example.com")
    assert counts(run(Report, **owned)) == {"updated": 3, "unchanged": 3}
    run(Report, **owned, mail_again=True, only="analyst.*")
    assert [address for address, _ in mailbox.received[3:]] == [om.address("analyst")]
    assert counts(run(Report, "another", **owned))["created"] == 3  # one task's receipts silence no other


def test_a_team_without_an_address_is_reached_through_its_members(om, given, mailbox):
    members = [om.user("analyst"), om.user("engineer")]
    om.add("sales.orders", om.team("open", members))
    om.add("sales.refunds", om.team("listed", members, email="listed@example.com"))
    run(Report, **given, mail_owners=True)
    assert mailbox.recipients == [om.address("analyst"), om.address("engineer"), "listed@example.com"]


def test_an_owner_with_no_address_fails_the_task_until_it_is_given_or_waived(om, owned, mailbox):
    om.add("sales.a", om.team("empty"))
    om.add("sales.b", om.user("stock", email=f"{om.service}@open-metadata.org"))
    unreachable = [f"team:empty-{om.service}", f"user:stock.{om.service}"]
    failure = fails(Report, **owned)
    assert sorted(it["entity"] for it in failure.report["failures"]) == unreachable
    assert not failure.retried
    assert len(mailbox.received) == 2
    report = run(Report, **owned, addresses=dict(zip(unreachable, ["desk@example.com", []], strict=True)))
    assert counts(report) == {"created": 1, "updated": 5, "unchanged": 2, "skipped": 1}
    assert [address for address, _ in mailbox.received[2:]] == ["desk@example.com"]


def test_nothing_is_mailed_to_the_address_that_a_person_is_shown(om, owned, mailbox, person, monkeypatch):
    connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=person.url, password=person.token)
    fails(Report, **owned)
    assert mailbox.recipients == []


@pytest.mark.parametrize(("reply", "retried"), [("550 no such user", False), ("451 try later", True)])
def test_a_refused_address_costs_that_mail_and_a_retry_sends_only_that(om, owned, mailbox, reply, retried):
    mailbox.refused[om.address("analyst")] = reply
    failure = fails(Report, **owned)
    assert (failure.retried, reply[:3] in failure.message) == (retried, True)
    assert mailbox.recipients == [om.address("engineer")]
    mailbox.refused.clear()
    run(Report, **owned)
    assert mailbox.recipients == [om.address("analyst"), om.address("engineer")]


def test_a_malformed_address_costs_that_mail(om, given, mailbox):
    om.add("sales.orders")
    failure = fails(Report, **given, mail_to=["a@example.com\nBcc: b@example.com", "lead@example.com"])
    assert "not one plain address" in failure.message
    assert mailbox.recipients == ["lead@example.com"]


def test_an_incomplete_report_waits_for_the_last_try(om, owned, mailbox, proxy, tmp_path):
    proxy.on("GET", "/dataQuality", Reply.of(500, {"message": "broken"}), times=-1)
    dag_run = SimpleNamespace(start_date=datetime(2026, 1, 31, 23, 59, tzinfo=timezone.utc))
    for attempt, mails in ((1, 0), (2, 2)):
        ti = SimpleNamespace(try_number=attempt, max_tries=1, xcom_push=lambda key, value: None)
        with pytest.raises(AirflowException):
            Report(task_id="task", **owned).execute({"ti": ti, "dag_run": dag_run})
        assert len(mailbox.received) == mails
    assert mailbox.to(om.address("analyst"))["Subject"].endswith("test results unknown")
    assert "This report is incomplete" in words(mailbox.html(om.address("analyst")))
    assert [day.name for day in owned["folder"].iterdir()] == ["2026-01-31"]


def test_the_files_are_written_while_the_mail_server_is_down(owned, mailbox, page, monkeypatch):
    connect(monkeypatch, "smtp_default", **mailbox.connection | {"port": free_port(), "password": "smtp-secret"})
    failure = fails(Report, **owned)
    assert counts(failure.report) == {"created": 3, "failed": 2}
    assert failure.retried
    assert "ConnectionRefusedError" in failure.message
    assert "smtp-secret" not in failure.message


def test_a_folder_that_cannot_be_written_fails_the_task(owned, mailbox):
    owned["folder"].write_text("a file")
    assert "cannot be written" in fails(Report, **owned).message
    assert mailbox.received == []  # with no receipt, every retry would send them again


def test_a_dry_run_writes_and_mails_nothing(owned, mailbox, proxy):
    report = run(Report, **owned, targets={"owner": 90}, dry_run=True)
    assert counts(report) == {"created": 6}
    assert (mailbox.received, proxy.writes, owned["folder"].exists()) == ([], [], False)
