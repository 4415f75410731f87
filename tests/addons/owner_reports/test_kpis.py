import pytest

from airflow_provider_omgov.addons.owner_reports import kpis
from airflow_provider_omgov.operators import OwnerReportOperator as Report
from tests.support.estate import DAY
from tests.support.payloads import add, now
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

OURS = "/kpi/name/omgov-owner-coverage"
THEIRS = {
    "name": "ownership",
    "description": "Agreed with the stewards",
    "dataInsightChart": "percentage_of_data_asset_with_owner_kpi",
    "metricType": "PERCENTAGE",
    "targetValue": 70,
    "startDate": now() - 9 * DAY,
    "endDate": now() + 9 * DAY,
}


@pytest.fixture
def keep(om, given, admin, proxy):
    """Runs the task, and gives what it says of the KPIs."""

    def keep(target, task_id="task", **arguments):
        proxy.requests.clear()
        report = run(Report, task_id, **given, targets={"owner": target}, **arguments)
        return [(it["action"], it["detail"]) for it in report["changes"] if it["entity"] != "platform"]

    om.add("sales.orders")
    yield keep
    for kpi in admin.ok("GET", "/kpi?include=all")["data"]:
        admin.ok("DELETE", f"/kpi/{kpi['id']}?hardDelete=true")


def test_kpis_follow_the_targets_and_a_rerun_writes_nothing(keep, given, admin, proxy):
    run(Report, **given, targets={"owner": 90, "description": 72.5, "tier": 50})
    stored = admin.ok("GET", "/kpi?fields=dataInsightChart")["data"]
    assert [(it["dataInsightChart"]["name"], it["targetValue"], it["metricType"]) for it in stored] == [
        ("percentage_of_data_asset_with_description_kpi", 72.5, "PERCENTAGE"),
        ("percentage_of_data_asset_with_owner_kpi", 90, "PERCENTAGE"),
    ]
    assert (keep(90), proxy.writes) == ([], [])
    assert keep(95) == [("updated", "target 95%")]
    assert admin.ok("GET", OURS)["targetValue"] == 95
    assert (keep(95), proxy.writes) == ([], [])
    assert (keep(50, keep_kpis=False), keep(50, only="platform"), proxy.writes) == ([], [], [])


def test_peoples_wording_and_dates_survive_a_new_target(keep, admin):
    keep(90)
    text = f"<p>Reviewed monthly.</p><p>{admin.ok('GET', OURS)['description']}</p>"
    admin.ok("PATCH", OURS, [add("/description", text), add("/displayName", "소유율"), add("/endDate", now() - DAY)])
    keep(95)
    kpi = admin.ok("GET", OURS)
    assert (kpi["targetValue"], kpi["displayName"], kpi["description"]) == (95, "소유율", text.replace(" 90 ", " 95 "))
    assert kpi["endDate"] < now()


def test_a_persons_target_stays_until_it_is_forced(keep, admin, proxy):
    keep(90)
    admin.ok("PATCH", OURS, [add("/targetValue", 60)])
    assert keep(95) == [("skipped", "somebody else set it to 60%, not 95%; force=True sets it")]
    assert proxy.writes == []
    assert keep(95, force=True) == [("updated", "target 95%")]
    assert keep(96) == [("updated", "target 96%")]


@pytest.mark.parametrize(("maker", "action", "target"), [("task", "created", 95), ("other", "skipped", 60)])
def test_one_that_another_run_has_just_made_is_not_taken_for_this_ones(maker, action, target, keep, admin, proxy):
    proxy.on("POST", "/kpi", lambda _: keep(60, maker))
    assert (keep(95)[0][0], admin.ok("GET", OURS)["targetValue"]) == (action, target)


def test_an_edit_during_the_run_stays(keep, admin, proxy):
    keep(90)
    proxy.on("PATCH", "/kpi", lambda _: admin.ok("PATCH", OURS, [add("/targetValue", 60)]))
    assert keep(95)[0][0] == "skipped"
    assert admin.ok("GET", OURS)["targetValue"] == 60


def test_two_tasks_do_not_fight(keep, proxy):
    keep(90)
    assert (keep(80, "another")[0][0], proxy.writes) == ("skipped", [])


def test_peoples_own_kpi_is_neither_changed_nor_doubled(keep, admin, proxy):
    admin.ok("POST", "/kpi", THEIRS)
    assert (keep(90, force=True)[0][0], proxy.writes) == ("skipped", [])
    assert keep(70) == []
    admin.ok("PATCH", "/kpi/name/ownership", [add("/endDate", now() - DAY)])
    assert keep(90) == [("created", "target 90%")]


def test_a_soft_deleted_kpi_stays_deleted(keep, admin, proxy):
    keep(90)
    admin.ok("DELETE", OURS)
    assert (keep(90)[0][0], proxy.writes) == ("skipped", [])


def test_our_own_kpi_is_renewed_when_it_ends(keep, admin, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(kpis, "TERM", -DAY)
        keep(90)
    assert keep(90) == [("updated", "renewed")]
    assert admin.ok("GET", OURS)["endDate"] > now() + 360 * DAY


def test_a_change_that_is_not_stored_fails(keep, given, proxy):
    keep(90)
    proxy.on("PATCH", "/kpi", Reply.of(200, {}))
    assert "did not store it" in fails(Report, **given, targets={"owner": 95}).message


def test_the_server_takes_only_its_own_charts_and_sends_them_on_request(keep, admin):
    assert admin("POST", "/kpi", THEIRS | {"dataInsightChart": "total_data_assets"}).status_code == 400
    assert [admin("POST", "/kpi", THEIRS).status_code for _ in range(2)] == [201, 409]
    assert "dataInsightChart" not in admin.ok("GET", "/kpi")["data"][0] | admin.ok("GET", "/kpi/name/ownership")
