"""What the reports say."""

import os
import re
import shutil
import uuid

import boto3
import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.addons.owner_reports import page as rendering
from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.operators import OwnerReportOperator as Report
from tests.addons.owner_reports.support import section, words
from tests.support.estate import DAY
from tests.support.payloads import column, now
from tests.support.proxy import Reply
from tests.support.tasks import connect, counts, fails, run

BROKEN = Reply.of(500, {"message": "broken"})


def test_coverage_is_measured_against_targets(om, given, page):
    analyst = om.user("analyst")
    om.add("sales.orders", analyst, tier=1, description="Orders")
    om.add("sales.refunds", analyst, description="<p> </p>")
    om.add("sales.totals", tableType="View", description="Totals")
    om.put_sample("sales.orders", [987654321])
    run(Report, **given, targets={"owner": 66, "description": 66.7, "sample": "50"}, keep_kpis=False)
    assert section(page(), "Coverage") == (
        "Owners 66% 2 of 3 meets target 66% Descriptions 66% 2 of 3 below target 66.7% "
        "Tiers 33% 1 of 3 Samples 50% 1 of 2 meets target 50%"
    )
    assert section(page(), "Assets that nobody owns") == f"totals {om.service}.default.sales"
    assert section(page("user"), "To complete") == f"refunds {om.service}.default.sales no description, tier, sample"
    assert "987654321" not in page() + page("user")


def test_an_owner_sees_only_their_assets(om, given, page):
    analyst, engineer, leaver = map(om.user, ("analyst", "engineer", "leaver"))
    om.schema("ledger", [om.team("finance")])
    tables = {
        "sales.alpha": [analyst],
        "sales.bravo": [analyst, engineer],
        "ledger.charlie": [],
        "ledger.delta": [engineer],
        "sales.echo": [leaver],
    }
    for key, owners in tables.items():
        om.add(key, *owners)
        om.result(key, "Failed")
        om.profiles(key, {7: 1, 0: 2})
    om.admin.ok("DELETE", f"/users/{leaver['id']}")
    om.topic("foxtrot", analyst)
    select = [given["select"], Selector(service=f"{om.service}_kafka")]
    assert counts(run(Report, **given | {"select": select})) == {"created": 4}

    def named(start):
        return set(re.findall("alpha|bravo|charlie|delta|echo|foxtrot|analyst|engineer|finance", page(start)))

    assert named("user-analyst") == {"analyst", "alpha", "bravo", "foxtrot"}
    assert named("user-engineer") == {"engineer", "bravo", "delta"}
    assert named("team-finance") == {"finance", "charlie"}
    assert section(page("team-finance"), "The week's change").startswith("+1 Rows, known for 1 of 1 table +1.0 KiB")
    assert section(page(), "Assets that nobody owns").startswith("echo")


def test_tests_and_incidents_show_their_state_and_no_message(om, given, page, monkeypatch):
    monkeypatch.setattr(http, "PAGE_SIZE", 2)
    histories = {"new": ["Failed"], "mended": ["Failed", "Success"], "closed": ["Failed"], "a.csv": ["Aborted"]}
    tests = {}
    for name, statuses in (histories | {"idle": [], "gone": ["Failed"]}).items():
        om.add(f"sales.{name}")
        tests[name] = om.result(f"sales.{name}", *statuses, message="found 900101-1234567")
    resolved = {"testCaseFailureReason": "Other", "testCaseFailureComment": "900101", "resolvedBy": om.user("steward")}
    om.incident(tests["closed"], "Resolved", **resolved)
    om.incident(tests["mended"], "Assigned", assignee=om.user("oncall") | {"displayName": "On call"})
    om.admin.ok("DELETE", f"/tables/{om.table('sales.gone')['id']}?recursive=true")
    run(Report, **given)
    failing, incidents = section(page(), "Failing tests"), section(page(), "Open incidents")
    assert failing.startswith("1 of 5 tests passed when last run; 1 with no result.")
    row = rf"(\S+) {om.service}\S+ id › filled (\D+) \d"
    assert re.findall(row, failing) == [("a.csv", "Aborted"), ("closed", "Failed"), ("new", "Failed")]
    assert re.findall(row, incidents) == [("mended", "Assigned On call"), ("new", "New")]
    assert "900101" not in page()


def test_stale_tables_and_the_weeks_change(om, given, page):
    history = {"still": {9: 5, 7: 5, 0: 5}, "grown": {7: 10, 0: 2010}, "shrunk": {7: 500, 0: 100}, "young": {0: 9}}
    for name, rows in (history | {"unprofiled": {}}).items():
        om.add(f"sales.{name}")
        om.profiles(f"sales.{name}", rows)
    run(Report, **given)
    stale, change = section(page(), "Stale tables"), section(page(), "The week's change")
    assert "Unknown for 2 of 5 tables" in stale
    assert re.findall(rf"(\w+) {om.service}", stale) == ["still"]
    assert change.startswith("+1,600 Rows, known for 3 of 5 tables +1.6 MiB Size, known for 3 of 5 tables")
    assert re.findall(r"(\w+) \S+ (\S+) rows", change) == [("grown", "+2,000"), ("shrunk", "−400")]


def test_the_profilers_last_commit_dates_a_table_at_once(om, given, page, proxy):
    table = om.add("sales.orders")
    om.profiles("sales.orders", {0: 5})
    state = f'{{"v":1,"profile":{{"sensitivity":"","totals":{{"rows":5}},"lastCommit":{now() - 30 * DAY}}}}}'
    proxy.on("GET", "/tables", Reply.of(200, {"data": [table | {"extension": {"omgov": state}}]}))
    run(Report, **given)
    assert section(page(), "Stale tables").endswith("last commit")


@pytest.mark.parametrize(
    ("route", "part", "shown"),
    [
        ("/dataQuality/testCases", "tests", "unknown Failing tests 1 Open incidents"),
        ("/testCaseIncidentStatus", "incidents", "1 Failing tests unknown Open incidents"),
        ("/tableProfile", "profiles", "unknown Stale tables"),
        ("/sampleData", "samples", "Samples unknown 0 of 1, 1 not read"),
    ],
)
def test_a_failed_read_is_unknown_and_fails_the_task(om, given, page, proxy, route, part, shown):
    om.add("sales.orders", om.user("analyst"))
    om.result("sales.orders", "Failed")
    om.profiles("sales.orders", {8: 1, 0: 1})
    proxy.on("GET", route, BROKEN)
    failure = fails(Report, **given)
    assert [it["entity"] for it in failure.report["failures"]] == [part]
    for html in (page(), page("user")):
        assert shown in words(html)
        assert f"count as unknown: {part} of 1 table." in words(html)
        assert "0 failing" not in html.lower()


def test_no_report_is_made_of_half_a_catalog(om, given, proxy):
    om.add("sales.orders")
    proxy.on("GET", "/topics", BROKEN)
    assert fails(Report, folder=given["folder"]).retried
    assert not given["folder"].exists()


@pytest.mark.needs("custom properties on charts")
def test_without_a_selector_every_service_counts(om, given, page, proxy):
    analyst = om.user("analyst")
    om.add("sales.orders", analyst, tier=2)
    om.topic("clicks", analyst)
    assert counts(run(Report, folder=given["folder"], only=f"user:analyst.{om.service}")) == {"created": 1}
    assert re.findall(r"(\w+ (?:Tier2 )?)c[\da-f]{8}", section(page("user"), "To complete")) == [
        "orders Tier2 ",
        "clicks ",
    ]
    assert sum("/tables/" in request.path for request in proxy.requests) == 2  # its profiles, and its sample


def test_catalog_text_stays_text(om, given, page, mailbox, tmp_path):
    title = "<script>alert(1)</script> {{ 7*7 }}\r\nBcc: other@example.com =?utf-8?q?x?= 교통팀"
    team = om.team("../../교통 팀", displayName=title, email="transit@example.com")
    om.add("sales.<img src=x onerror='a' & 승하차", team)
    run(Report, **given, mail_owners=True)
    for html in (page(), page("team"), mailbox.html("transit@example.com")):
        assert not re.search("<script|<img|<svg|<style|<link", html)
        assert "<script>alert(1)</script> {{ 7*7 }}" in words(html)
    assert "<img src=x onerror='a' & 승하차" in words(page("team"))
    [file] = tmp_path.rglob("team*")
    assert re.fullmatch(rf"team-교통-팀-{om.service}-\w{{8}}\.html", file.name)
    assert mailbox.recipients == ["transit@example.com"]
    assert " ".join(title.split())[:75] in mailbox.to("transit@example.com")["Subject"]
    assert "Bcc" not in mailbox.to("transit@example.com")


def test_a_large_catalog_gives_a_bounded_page_that_says_what_it_cut(om, given, page, mailbox, proxy, monkeypatch):
    schema = f"{om.service}.default.sales"
    view = {"databaseSchema": schema, "columns": [column("id")], "tableType": "View"}
    om.admin.ok("PUT", "/tables/bulk", [view | {"name": f"{number}{'승' * 200}"} for number in range(260)])
    om.add("sales.zulu", tier=1, tableType="View")
    run(Report, **given, mail_to="lead@example.com")
    assert len(proxy.requests) < 30
    unowned = section(page(), "Assets that nobody owns")
    assert unowned.startswith("zulu Tier1")
    assert unowned.endswith("Showing 200 of 261; 61 more are left out.")
    assert "Showing 10 of 261; 251 more are left out." in mailbox.html("lead@example.com")

    monkeypatch.setattr(rendering, "MAIL_BYTES", 25_000)
    run(Report, **given, mail_to="deputy@example.com")
    assert len(mailbox.html("deputy@example.com").encode()) <= 25_000
    assert "Showing 5 of 261" in mailbox.html("deputy@example.com")


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"targets": {"owners": 90}}, 'did you mean "owner"'),
        ({"targets": {"owner": 0.9}}, "such as 90"),
        ({"targets": {"owner": "most"}}, "such as 90"),
        ({"stale_days": 0}, "from 1 to 366"),
        ({"folder": "reports"}, "absolute path"),
        ({"select": Selector(service="nowhere")}, 'no service "nowhere"'),
        ({"mail_to": "lead@example.com", "smtp_conn_id": "absent"}, 'no connection "absent"'),
    ],
)
def test_bad_arguments_are_refused_before_any_write(om, given, wrong, said):
    om.add("sales.orders")
    failure = fails(Report, **given | wrong)
    assert said in failure.message
    assert not failure.retried
    assert not given["folder"].exists()


@pytest.mark.stack
def test_reports_and_receipts_go_to_s3(om, given, mailbox, monkeypatch):
    endpoint, bucket = os.environ["S3_ENDPOINT"], f"reports-{uuid.uuid4().hex[:12]}"
    (s3 := boto3.client("s3", endpoint_url=endpoint)).create_bucket(Bucket=bucket)
    connect(monkeypatch, "minio", conn_type="aws", extra={"endpoint_url": endpoint})
    om.add("sales.승하차", om.team("교통", email="transit@example.com"))
    given |= {"folder": f"s3://{bucket}/daily/", "aws_conn_id": "minio", "mail_owners": True}
    first = run(Report, **given)
    assert counts(run(Report, **given)) == {"updated": 2, "unchanged": 1}
    assert mailbox.recipients == ["transit@example.com"]
    stored = s3.get_object(Bucket=bucket, Key=first["changes"][1]["detail"].removeprefix(f"s3://{bucket}/"))
    assert stored["ContentType"] == "text/html; charset=utf-8"
    assert "승하차" in stored["Body"].read().decode()
    assert "NoSuchBucket" in fails(Report, **given | {"folder": f"s3://{bucket}-absent"}).message


@pytest.mark.stack
def test_a_phone_shows_the_page_without_sideways_scrolling_or_any_request(om, given, page):
    from playwright.sync_api import sync_playwright

    key = "sales." + "승하차_" * 20 + "w" * 60
    om.add(key, om.team("transit", displayName="W" * 90), tier=1)
    om.result(key, "Failed")
    om.profiles(key, {7: 1, 0: 10**12})
    run(Report, **given)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, requests = browser.new_page(viewport={"width": 360, "height": 800}), []
        tab.on("request", lambda request: requests.append(request.url))
        for html in (page(), page("team")):
            tab.set_content(html)
            assert (tab.evaluate("document.documentElement.scrollWidth"), requests) == (360, [])
