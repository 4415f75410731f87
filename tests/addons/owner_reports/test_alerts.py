"""TierNotifier, called as Airflow calls it. tests/in_airflow/test_alerts.py lets Airflow do that."""

import threading
from types import SimpleNamespace

import pytest
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import Asset, BaseNotifier
from airflow.sdk._shared.secrets_masker import mask_secret

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.notifiers import TierNotifier
from airflow_provider_omgov.operators import table_asset
from airflow_provider_omgov.operators.base import AirflowException
from tests.support.mail import free_port
from tests.support.payloads import column
from tests.support.proxy import Reply
from tests.support.tasks import connect


def report_of(*entities, reason="it broke"):
    (report := Report()).record(Change(entity, "failed", reason) for entity in entities)
    return report


def failed(*entities, reason="it broke", at_hand=False, error=AirflowException, outlets=()):
    """The context of a task whose report is in its XCom and, if `at_hand`, in its own process."""
    report = report_of(*entities, reason=reason)
    task = SimpleNamespace(task_id="check", outlets=outlets, report=report if at_hand else None)
    ti = SimpleNamespace(dag_id="nightly", task_id="check", map_index=-1, task=task, log_url="http://127.0.0.1/log")
    ti.xcom_pull = lambda **_: report.as_json() if entities else None
    return {"ti": ti, "run_id": "run-1", "exception": error and error("password=hunter2")}


def routed(context, timeout=60, **options):
    """The alert that each of three notifiers got."""
    got = {}

    def into(name):
        return lambda context: got.setdefault(name, []).append(context["alert"])

    levels = {("Tier2", "Tier.Tier3"): into("chat"), "tier 1": into("pager")}
    TierNotifier(levels=levels, default=into("mail"), timeout=timeout, **options)(context)
    assert all(len(alerts) == 1 for alerts in got.values())
    return {name: alerts[0] for name, alerts in got.items()}


def entities(got):
    return {name: [item.entity for item in alert.items] for name, alert in got.items()}


@pytest.fixture
def tiers(om):
    """FQNs by tier."""
    om.schema("ledger", [om.team("finance", [om.user("analyst")], displayName="재무팀")])
    keys = {1: "ledger.payments", 2: "sales.orders", 3: "sales.a.csv", 4: "sales.clicks", None: "sales.scratch"}
    return {tier: om.add(key, tier=tier)["fullyQualifiedName"] for tier, key in keys.items()}


def test_one_message_for_each_level_the_most_urgent_first(om, tiers):
    got = routed(failed(*reversed(tiers.values()), new := om.fqn("sales.never_created")))
    assert list(entities(got).items()) == [
        ("pager", [tiers[1]]),
        ("chat", [tiers[2], tiers[3]]),
        ("mail", [tiers[4], tiers[None], new]),
    ]
    assert got["pager"].text.splitlines() == [
        "[Tier1] 1 failure in nightly.check",
        f"- {tiers[1]} (Tier1, 재무팀): it broke",
        "Run run-1",
        "http://127.0.0.1/log",
    ]
    assert (got["pager"].owners_or("desk"), got["mail"].owners_or("desk")) == (om.address("analyst"), "desk")


def test_columns_tests_edges_and_topics_take_their_assets_tier(om, tiers):
    topic = om.topic("orders.v1", tier=2)
    expected = {
        "pager": [f"{tiers[1]}.id", f"{tiers[4]} -> {tiers[1]}"],
        "chat": [topic, f"topic:{topic} -> {tiers[4]}", f"{tiers[3]}.id.not_null"],
    }
    assert entities(routed(failed(*expected["pager"], *expected["chat"]))) == expected


def test_what_could_be_of_any_tier_goes_to_the_safe_level(om, tiers):
    context = failed("check", om.service, f"{om.service}.default.sales", "sales.orders")
    assert {name: alert.title for name, alert in routed(context).items()} == {
        "pager": "[Tier unknown] 4 failures in nightly.check"
    }
    assert list(routed(context, unknown="Tier3")) == ["chat"]
    assert list(routed(context, unknown="default")) == ["mail"]


def test_failures_past_the_reports_cap_are_not_lost(om, tiers, proxy):
    table = {"databaseSchema": f"{om.service}.default.sales", "columns": [column("id")]}
    om.admin.ok("PUT", "/tables/bulk", [table | {"name": f"t{number}"} for number in range(60)])
    names = [*(om.fqn(f"sales.t{number}") for number in range(60)), tiers[1]]
    whole = routed(failed(*names, at_hand=True))
    assert (entities(whole)["pager"], whole["mail"].count) == ([tiers[1]], 60)
    assert "40 more are in the log" in whole["mail"].text
    assert len(proxy.requests) < 15
    capped = routed(failed(*names))
    assert (capped["pager"].title, capped["mail"].count) == ("[Tier unknown] 11 failures in nightly.check", 50)


def test_with_no_report_the_outlets_decide_and_the_errors_text_stays_out(tiers):
    [(name, alert)] = routed(failed(error=KeyError)).items()
    assert (name, alert.items[0].reason) == ("pager", "it raised KeyError; see its log")
    assert "hunter2" not in alert.text + alert.html
    outlets = [table_asset(tiers[4]), table_asset(tiers[2])]
    assert list(routed(failed(error=KeyError, outlets=outlets))) == ["chat"]
    assert list(routed(failed(error=KeyError, outlets=[*outlets, Asset("s3://nowhere/known")]))) == ["pager"]


def test_a_killed_task_alerts_for_the_work_that_it_never_reached(tiers):
    assert entities(routed(failed(tiers[4], error=None))) == {"pager": ["check"], "mail": [tiers[4]]}
    assert list(routed(failed(tiers[4], error=TimeoutError, at_hand=True))) == ["pager", "mail"]
    assert list(routed(failed(tiers[4], error=None, at_hand=True))) == ["mail"]


def test_a_dags_callback_reads_every_failed_task_and_mapped_instance(tiers):
    reports = {("shard_1", 0): report_of(tiers[2]), ("shard_1", 2): report_of(tiers[3]), ("last", -1): report_of("no")}
    states = {
        "shard_1_0": "failed",
        "shard_1_1": "success",
        "shard_1_2": "failed",
        "step_2": "failed",
        "last": "skipped",
    }
    ti = SimpleNamespace(get_task_states=lambda **_: {"run-1": states})
    ti.xcom_pull = lambda task_ids, map_indexes: (it := reports.get((task_ids, map_indexes))) and it.as_json()
    dag = SimpleNamespace(dag_id="nightly", task_dict=dict.fromkeys(["shard_1", "step_2", "last"]))
    dag.get_template_env = lambda **_: None
    context = {"dag": dag, "run_id": "run-1", "reason": "task_failure"}
    assert entities(routed(context | {"ti": ti})) == {"pager": ["step_2"], "chat": [tiers[2], tiers[3]]}
    assert entities(routed(context)) == {"pager": ["nightly"]}
    states["since_removed"] = "failed"
    expected = {"pager": ["since_removed", "step_2"], "chat": [tiers[2], tiers[3]]}
    assert entities(routed(context | {"ti": ti})) == expected


@pytest.mark.parametrize("fault", ["down", "forbidden", "slow", "no connection"])
def test_it_alerts_on_the_safe_level_without_openmetadata(tiers, fault, proxy, bot, monkeypatch):
    options, alerted = {}, threading.Event()
    if fault == "down":
        host = f"http://127.0.0.1:{free_port()}"
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=host, password=bot.token)
    elif fault == "forbidden":
        proxy.on("GET", "/tables", Reply.of(403, {"message": bot.token}))
    elif fault == "slow":
        proxy.on("GET", "/tables", lambda _: alerted.wait(60))
        options = {"timeout": 0.3}
    else:
        options = {"openmetadata_conn_id": "absent"}
    got = routed(failed(tiers[4]), **options)
    alerted.set()
    assert entities(got) == {"pager": [tiers[4]]}
    assert "Not everything could be looked up" in got["pager"].text
    assert bot.token[:20] not in got["pager"].text


def test_tiers_stand_when_only_the_owners_addresses_cannot_be_read(tiers, proxy):
    proxy.on("GET", "/users", Reply.of(500, {"message": "broken"}))
    assert entities(routed(failed(tiers[1], tiers[4]))) == {"pager": [tiers[1]], "mail": [tiers[4]]}


def test_a_broken_notifier_stops_no_other_and_its_alert_goes_to_the_default(tiers):
    got = []

    def broken(context):
        raise RuntimeError("https://hooks.example.com/secret")

    def working(context):
        got.append(context["alert"].level)

    notifier = TierNotifier(levels={"Tier1": broken, "Tier2": [broken, working]}, default=working, timeout=60)
    with pytest.raises(OmgovError, match="2 of the alerts"):
        notifier(failed(tiers[1], tiers[2], tiers[4]))
    assert got == ["Tier1", "Tier2", "Other tiers"]


def test_one_mail_notifier_serves_many_alerts_and_names_stay_text(om, tiers, mailbox):
    hostile = om.add("sales.{{ 7*191 }} <b & {% x", om.user("engineer"), tier=2)["fullyQualifiedName"]
    mail = SmtpNotifier(to="{{ alert.owners_or('desk@example.com') }}")
    notifier = TierNotifier(levels={"Tier1": mail, "Tier2": mail}, default=mail, timeout=60)
    notifier(failed(hostile, tiers[1]))
    notifier(failed(tiers[4]))
    assert mailbox.to(om.address("analyst"))["Subject"] == "[Tier1] 1 failure in nightly.check"
    assert "재무팀" in mailbox.html(om.address("analyst"))
    assert "{ { 7*191 }} &lt;b &amp; { % x" in mailbox.html(om.address("engineer"))
    assert "clicks" in mailbox.html("desk@example.com")


def test_names_survive_a_notifier_that_renders_twice(om):
    sent = []

    class Twice(BaseNotifier):
        template_fields = ("text",)
        text = "{{ alert.text }} {{ alert.html }}"

        def notify(self, context):
            self.render_template_fields(context)
            sent.append(self.text)

    TierNotifier(levels={}, default=Twice())(failed("{{{ 7*191 }}} {# a", reason="{{ 7*191 }}{%"))
    assert sent[0].count("7*191") == 4


def test_secrets_and_test_messages_stay_out(tiers):
    mask_secret("pager-must-not-see")
    assert routed(failed(tiers[1], reason="key pager-must-not-see"))["pager"].items[0].reason == "key ***"
    for reason in ("Failed: found max=900101", "its contract is broken: max=900101", "max=900101; posting that failed"):
        assert "900101" not in routed(failed(tiers[1], reason=reason))["pager"].text


@pytest.mark.parametrize(
    "wrong",
    [
        {"levels": {"Teir1": print}},
        {"levels": {"Tier1": []}},
        {"levels": {"Tier1": SmtpNotifier}},
        {"levels": {"Tier1": print, ("Tier2", "1"): print}},
        {"unknown": "pager"},
        {"timeout": 0},
    ],
)
def test_mistakes_are_refused_when_the_dag_is_parsed(wrong):
    with pytest.raises(ConfigurationError):
        TierNotifier(**{"levels": {}, "default": print} | wrong)
