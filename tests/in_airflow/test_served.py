"""What only a real scheduler and API server show: forms, links, task logs and asset scheduling."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from cryptography.fernet import Fernet

from airflow_provider_omgov.operators import table_asset
from airflow_provider_omgov.operators.ingest import MAX_EVENTS
from tests.conftest import unique_name
from tests.in_airflow.support import TEST_DAGS, Api, deployment, route
from tests.support.lake import sqlite_properties
from tests.support.runs import agents_of
from tests.support.scripted_lake import ScriptedLake

SERVICE = unique_name()
FERNET_KEY = Fernet.generate_key().decode()
S3_SECRET = "s3-secret-of-the-lake"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return ScriptedLake(tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, server_url, bot, lake):
    dags = TEST_DAGS / "assets.py", TEST_DAGS / "stopped.py"
    with deployment(tmp_path_factory.mktemp("served"), *dags, OMGOV_TEST_SERVICE=SERVICE) as airflow:
        # Encrypted, so that Airflow cannot know the token from the connection's password.
        token = "fernet:" + Fernet(FERNET_KEY).encrypt(bot.token.encode()).decode()
        extra = {"fernet_key": FERNET_KEY}
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=token, extra=extra)
        extra = sqlite_properties(lake.folder) | {"s3.secret-access-key": S3_SECRET}
        airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=extra)
        yield airflow


@pytest.fixture(scope="module")
def api(airflow):
    return Api(airflow.serve(), airflow.password)


@pytest.fixture(scope="module")
def runs(api, lake):
    """A run makes one table and fails on another, so that the first to succeed has to announce it.

    The second leaves that table alone, and changes more than get an event.
    """
    lake.create("교통.승하차")
    lake.create("sales.broken")
    lake.corrupt("sales.broken")
    failed = api.run("produce")
    lake.drop("sales.broken")
    first = api.run("produce")
    for consumer in ("on_any", "on_korean"):
        api.ended_runs(consumer, 1)
    for number in range(MAX_EVENTS + 3):
        lake.create(f"sales.t{number}")
    second = api.run("produce")
    assert [api.get(run)["state"] for run in (failed, first, second)] == ["failed", "success", "success"]
    api.ended_runs("on_any", 2)
    api.ended_runs("on_many", 1)
    return SimpleNamespace(failed=failed, first=first, second=second)


def causes(api, dag_id):
    """For each run, the events that started it."""
    runs = api.get(f"/dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
    return [api.get(f"{route(run)}/upstreamAssetEvents")["asset_events"] for run in runs]


def test_the_provider_is_listed(api):
    assert "airflow-provider-omgov" in {it["package_name"] for it in api.get("/providers?limit=100")["providers"]}


def test_the_link_is_listed(airflow):
    command = [sys.executable, "-m", "airflow", "providers", "links", "--output=json"]
    listed = subprocess.run(command, env=airflow.environment, capture_output=True, text=True, check=True).stdout
    assert "airflow_provider_omgov.operators.link.OpenMetadataLink" in listed


@pytest.mark.parametrize(
    ("kind", "host", "plain", "secret"),
    [
        ("omgov", "Server URL", {"public_url", "verify"}, ["secret_fernet_key"]),
        (
            "omgov_iceberg",
            "Catalog URI",
            {"scope", "warehouse", "oauth2-server-uri"},
            ["s3.secret-access-key", "secret_adls.account-key", "secret_adls.connection-string", "secret_uri"],
        ),
    ],
)
def test_the_ui_gets_the_connection_form(api, kind, host, plain, secret):
    form = {it["connection_type"]: it for it in api("GET", "/ui/connections/hook_meta")}[kind]
    assert "(omgov)" in form["hook_name"]
    assert form["standard_fields"]["host"]["title"] == host
    assert form["standard_fields"]["port"]["hidden"]
    schemas = {name: field["schema"] for name, field in form["extra_fields"].items()}
    assert plain <= schemas.keys()
    assert all(schema["title"] and "null" in schema["type"] for schema in schemas.values())
    assert [name for name, schema in schemas.items() if schema.get("format") == "password"] == secret


def test_the_ui_gets_the_link(api, runs, server_url):
    links = api.get(f"{runs.first}/taskInstances/ingest/links")["extra_links"]
    assert links == {"OpenMetadata": f"{server_url}/database/{SERVICE}.default"}


def test_the_log_shows_the_plan_and_the_summary(api, runs):
    log = api.log(runs.failed, "ingest")
    assert "Plan:" in log
    assert f"created   {SERVICE}.default.교통.승하차" in log
    assert "Done: 1 created" in log


def test_no_secret_is_logged_or_stored(api, airflow, runs, bot):
    files = [airflow.log, *airflow.home.glob("logs/dag_id=produce/**/*.log"), *airflow.home.glob("airflow.db*")]
    assert len([file for file in files if "task_id=ingest" in str(file)]) == 3
    for secret in (bot.token, FERNET_KEY, S3_SECRET):
        assert [file for file in files if secret.encode() in file.read_bytes()] == []


def test_a_table_schedules_its_consumer_only_when_it_changes(api, runs):
    [[event]] = causes(api, "on_korean")
    fqn = f"{SERVICE}.default.교통.승하차"
    assert event["extra"] == {"fqn": fqn, "action": "created"}
    assert event["uri"] == table_asset(fqn).uri
    assert event["uri"].isascii()


def test_consumers_can_tell_when_more_tables_changed_than_got_events(api, runs):
    assert [len(events) for events in causes(api, "on_any")] == [1, MAX_EVENTS + 1]
    [[event]] = causes(api, "on_many")
    assert event["extra"] == {"service": SERVICE, "changed": MAX_EVENTS + 3}


@pytest.mark.needs("a run's metadata")
def test_openmetadata_shows_a_stopped_task_as_failed(api, runs, admin):
    def shown():
        agents = agents_of(admin, SERVICE)
        return {it["displayName"].split()[0]: [run["pipelineState"] for run in it["runs"]] for it in agents}

    api.run("stopped")
    assert shown() == {
        "produce.ingest": ["partialSuccess", "success", "success"],
        "stopped.timed_out": ["failed"],
        "stopped.terminated": ["failed"],
        "stopped.killed": ["running"],
    }
    api.run("stopped")
    assert shown()["stopped.killed"] == ["failed", "running"]
