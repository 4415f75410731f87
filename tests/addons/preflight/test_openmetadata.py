import json
import runpy
import time
from dataclasses import replace
from functools import partial

import jwt
import pytest
from cryptography.fernet import Fernet

from airflow_provider_omgov import Selector
from airflow_provider_omgov.addons.preflight.checklist import table
from airflow_provider_omgov.addons.preflight.server import judge_version
from airflow_provider_omgov.operators import RestrictAccessOperator
from airflow_provider_omgov.operators.base import AirflowFailException
from tests.addons.preflight.support import Outcome, preflight
from tests.in_airflow.support import EXAMPLES
from tests.support.payloads import add, bot_user, label
from tests.support.proxy import Reply
from tests.support.tasks import connect, run

pytestmark = pytest.mark.usefixtures("proxy")

CONFIGS = "openmetadata.generated_configs"
RESTRICTIONS = "openmetadata.restrictions"
OTHER_TESTS = [RESTRICTIONS, "openmetadata.kafka_services"]  # they leave their services on the server


@pytest.fixture
def new_token(admin, unique):
    """Each call ends the bot's last token. In the same second, a server gives the same token for the same life."""
    user = admin.ok("PUT", "/users", bot_user(unique))
    return lambda *life: admin.new_token(user, *life)


@pytest.fixture
def use(monkeypatch, proxy):
    return partial(connect, monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url)


def expired():
    return jwt.encode({"sub": "ingestion-bot", "exp": int(time.time()) - 60}, "k" * 32)


def test_a_sound_installation_is_green_and_what_did_not_run_is_not_counted_as_passed(log):
    outcome = preflight(skip=OTHER_TESTS)
    assert outcome.green
    passed = [name for name, result in outcome.results.items() if result == "passed"]
    assert passed == ["libraries", "openmetadata.version", "openmetadata.token"]
    assert (outcome.report["counts"]["unchanged"], outcome.report["counts"]["skipped"]) == (3, 9)
    assert outcome.skipped["kubernetes.restarts"].startswith("not run: this task does not run in Kubernetes")
    assert "ok openmetadata.token accepted as ingestion-bot" in log()


def test_it_only_reads(proxy, schema):
    preflight(restricted_services=[f"{schema['service']['name']}=PII.Sensitive"])
    assert len(proxy.requests) > 5
    assert proxy.writes == []


def test_the_table_is_whole_when_the_server_is_down(use, closed_port, bot, log):
    use(host=f"http://127.0.0.1:{closed_port}", password=bot.token)
    outcome = preflight()
    assert outcome.retried
    assert len(outcome.results) == 12
    assert [name for name, result in outcome.results.items() if result == "passed"] == ["libraries"]
    assert set(outcome.failures) == {"openmetadata.version", "openmetadata.token", *OTHER_TESTS}
    assert "FAILED openmetadata.version OpenMetadata at http://127.0.0.1" in log()
    assert "NOT RUN openmetadata.token" in log()


def test_the_table_is_whole_without_a_connection():
    outcome = preflight(openmetadata_conn_id="nowhere")
    assert (outcome.green, outcome.retried, len(outcome.results)) == (False, False, 12)
    assert "Fix: add it under Admin > Connections" in outcome.failures["openmetadata.version"]


@pytest.mark.parametrize(("kind", "said"), [("revoked", "does not accept (401)"), ("expired", "expired on")])
def test_a_bad_token_fails_and_is_not_shown(kind, said, use, new_token, log):
    token = new_token("90") if kind == "revoked" else expired()
    new_token()
    use(password=token)
    outcome = preflight()
    assert said in outcome.failures["openmetadata.token"]
    assert "Settings > Bots" in outcome.failures["openmetadata.token"].partition("Fix:")[2]
    assert outcome.results[RESTRICTIONS] == "not run"
    assert RESTRICTIONS in outcome.failures
    assert not outcome.retried
    assert token not in log() + str(outcome)


def test_a_token_near_its_end_fails_in_time(use, new_token):
    use(password=new_token("7"))
    assert "(days left: 6)" in preflight(only="openmetadata.token").failures["openmetadata.token"]
    assert preflight(only="openmetadata.token", min_token_days="6").green


@pytest.mark.parametrize(
    ("server", "stock", "result"),
    [
        ("1.12.1", True, "passed"),
        ("2.0.7", False, "passed"),
        ("2.0.7", True, "failed"),
        ("1.13.0-SNAPSHOT", False, "passed"),
        ("1.9.17", False, "failed"),
        ("2.1.0", False, "passed"),
        ("2.2.0", True, "failed"),
        ("unknown", False, "failed"),
    ],
)
def test_versions(server, stock, result):
    assert judge_version(server, "1.12.1.0", stock).result == result


@pytest.mark.parametrize(("server", "label"), [("2.1.9", "ok"), ("2.2.0", "warning"), ("10.0.0", "warning")])
def test_an_unknown_newer_server_is_a_warning(server, label):
    finding = replace(judge_version(server, "2.0.7.0", False), check="version")
    assert (finding.action, table([finding]).splitlines()[1].split()[0]) == ("unchanged", label)


def deploy(folder, name, token):
    server = {"hostPort": "http://openmetadata.invalid:8585/api", "securityConfig": {"jwtToken": token}}
    config = {"name": name, "pipelineType": "metadata", "service": {"name": "pg"}}
    (folder / f"{name}.json").write_text(json.dumps(config | {"openMetadataServerConnection": server}))


def test_each_stale_config_is_named(tmp_path, new_token, use, bot, log):
    key = Fernet.generate_key()
    old, current = new_token("90"), new_token()
    tokens = {"old": old, "current": current, "other_bot": bot.token, "expired": expired(), "none": None}
    tokens |= {
        f"{name}_sealed": f"fernet:{Fernet(key).encrypt(tokens[name].encode()).decode()}" for name in ("old", "current")
    }
    for name, token in tokens.items():
        deploy(tmp_path, name, token)
    (tmp_path / "cut.json").write_text((tmp_path / "current.json").read_text()[:-30])
    (tmp_path / "somebodys.json").write_text('[{"name": "not an agent"}]')

    sealed = preflight(only=CONFIGS, generated_configs=str(tmp_path))
    assert sealed.failures[f"{CONFIGS}:current_sealed.json"].startswith("not run")

    use(password=bot.token, extra={"fernet_key": key.decode()})
    outcome = preflight(only=CONFIGS, generated_configs=str(tmp_path))
    assert set(outcome.failures) == {f"{CONFIGS}:{it}.json" for it in ("old", "old_sealed", "expired", "none", "cut")}
    assert outcome.failures[f"{CONFIGS}:old.json"].startswith('the token of agent "old" of pg is stale')
    assert "accepts the tokens of 3 of 8 configs" in log()
    assert not [token for token in tokens.values() if token and token in log() + str(outcome)]


def test_a_token_that_could_not_be_tried_is_not_called_stale(tmp_path, bot, proxy):
    deploy(tmp_path, "agent", bot.token)
    proxy.on("GET", "/users/loggedInUser", Reply(503))
    outcome = preflight(only=CONFIGS, generated_configs=str(tmp_path))
    assert (outcome.results[f"{CONFIGS}:agent.json"], outcome.retried) == ("not run", True)


def test_without_the_server_an_expired_config_is_still_named(tmp_path, bot, use, closed_port):
    for name, token in {"a": bot.token, "b": bot.token, "c": expired()}.items():
        deploy(tmp_path, name, token)
    use(host=f"http://127.0.0.1:{closed_port}", password=bot.token)
    outcome = preflight(only=CONFIGS, generated_configs=str(tmp_path))
    assert {name: outcome.results[name] for name in outcome.failures} == {
        CONFIGS: "not run",
        f"{CONFIGS}:c.json": "failed",
    }


def test_the_folder_is_the_plugins_unless_named_and_a_named_one_must_hold_configs(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__OPENMETADATA_AIRFLOW_APIS__DAG_GENERATED_CONFIGS", str(tmp_path))
    assert CONFIGS in preflight(skip=OTHER_TESTS).skipped
    for folder in (tmp_path, tmp_path / "missing"):
        assert list(preflight(skip=OTHER_TESTS, generated_configs=str(folder)).failures) == [CONFIGS]
    deploy(tmp_path, "old", expired())
    assert list(preflight(skip=OTHER_TESTS).failures) == [f"{CONFIGS}:old.json"]


@pytest.fixture
def restrict(admin, unique):
    team = admin.ok("PUT", "/teams", {"name": f"{unique}_team", "teamType": "Group"})["name"]
    arguments = {"tag": f"{unique}_access.Lake", "teams": [team], "search_access_control_is_on": True}
    return lambda **more: run(RestrictAccessOperator, select=Selector(service=unique, **more), **arguments)


@pytest.fixture
def exposure(unique):
    """Why the service fails, if it does."""

    def look(**arguments):
        outcome, row = preflight(only=RESTRICTIONS, **arguments), f"{RESTRICTIONS}:{unique}"
        assert outcome.results[row] == ("failed" if row in outcome.failures else "passed")
        return outcome.failures.get(row)

    return look


def test_new_assets_under_a_restricted_service_are_found_unasked(put_table, restrict, exposure, bot, unique):
    put_table("old")
    restrict()
    assert exposure() is None
    put_table("새_표")
    bot.ok("PUT", "/databaseSchemas", {"name": "fresh", "database": f"{unique}.default"})
    assert exposure().startswith(
        f"2 of 6 assets lack {unique}_access.Lake and are visible: {unique}.default.sales.새_표"
    )
    restrict()
    assert exposure() is None


def test_what_the_selector_leaves_out_is_no_fault(put_table, restrict, exposure):
    put_table("hr_pay")
    restrict(table="hr_*")
    put_table("menu")
    assert exposure() is None
    put_table("hr_new")
    assert "1 of 2 assets" in exposure()


def test_tags_under_a_disabled_policy_do_not_pass(put_table, restrict, exposure, admin):
    put_table()
    name = next(change["entity"] for change in restrict()["changes"] if change["detail"].startswith("denies"))
    admin.ok("PATCH", f"/policies/{admin.ok('GET', f'/policies/name/{name}')['id']}", [add("/enabled", False)])
    assert "no enabled policy" in exposure()


def test_a_policy_without_safeguards_does_not_pass(put_table, restrict, exposure, admin):
    put_table()
    name = next(change["entity"] for change in restrict()["changes"] if change["detail"].startswith("denies"))
    policy = admin.ok("GET", f"/policies/name/{name}")
    admin.ok("PATCH", f"/policies/{policy['id']}", [add("/rules", policy["rules"][:1])])
    assert "from the tag's own page" in exposure()


def test_a_named_service_must_be_restricted_if_only_by_hand(put_table, exposure, admin, unique):
    table = put_table().json()
    assert "no restriction is stored" in exposure(restricted_services=unique)
    admin.ok("PUT", "/classifications", {"name": unique, "description": "d"})
    tag = admin.ok("PUT", "/tags", {"name": "Secret", "classification": unique, "description": "d"})[
        "fullyQualifiedName"
    ]
    assert "no enabled policy" in exposure(restricted_services={unique: tag})
    rule = {"name": "r", "effect": "deny", "resources": ["table"], "operations": ["ViewAll"]}
    admin.ok("PUT", "/policies", {"name": unique, "rules": [rule | {"condition": f"matchAnyTag('{tag}')"}]})
    admin.ok("PATCH", f"/tables/{table['id']}", [add("/tags", [label(tag)])])
    assert "3 of 4 assets" in exposure(restricted_services=str([f"{unique} = {tag}"]))
    typo = preflight(only=RESTRICTIONS, restricted_services=[unique + "x"]).failures[f"{RESTRICTIONS}:{unique}x"]
    assert f'did you mean "{unique}"' in typo


def test_the_example_dags_form_reaches_the_checks():
    dag = runpy.run_path(EXAMPLES / "preflight.py")["dag"]
    task, outcome = dag.get_task("preflight"), Outcome()
    task.render_template_fields({"params": dag.params.dump() | {"skip": OTHER_TESTS}})
    with pytest.raises(AirflowFailException):
        task.execute({"ti": outcome})
    assert list(outcome.failures) == ["connection:lakekeeper", "connection:minio"]
    assert outcome.results["openmetadata.token"] == "passed"


def test_only_and_skip():
    assert preflight(only="openmetadata", skip=OTHER_TESTS).green
    assert len(preflight(only="kubernetes").failures) == 4
    assert 'did you mean "openmetadata.token"' in preflight(only="openmetadata.tokens").error
    assert "No check ran" in preflight(skip="*").error
    assert preflight(only="connection", connections=["gone"]).failures.keys() == {"connection:gone"}
    assert preflight(connections=["gone"], skip=[*OTHER_TESTS, "connection:gone"]).green
