"""Trying the examples from their forms, in Chromium, under a real scheduler."""

import pytest
from playwright.sync_api import expect

from tests.conftest import unique_name
from tests.in_airflow.browser import browser
from tests.in_airflow.support import EXAMPLES, Api, deployment, route
from tests.support.lake import sqlite_properties
from tests.support.proxy import Proxy
from tests.support.scripted_lake import ScriptedLake, field

pytestmark = pytest.mark.stack  # for Chromium

TASKS = ("restrict", "ingest_lake", "ingest_files", "lineage", "sample_lake", "sample_files")


@pytest.fixture(scope="module")
def proxy(server_url):
    with Proxy(server_url) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, proxy, bot):
    lake = ScriptedLake(tmp_path_factory.mktemp("lake"))
    lake.create("transit.trips", [field(1, "riders", "long")])
    dags = (EXAMPLES / f"{name}.py" for name in ("govern_lakehouse", "ingest_csv", "preflight"))
    with deployment(tmp_path_factory.mktemp("first_try"), *dags) as airflow:
        airflow.connect("openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token)
        airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(lake.folder))
        yield airflow


@pytest.fixture(scope="module")
def api(airflow):
    return Api(airflow.serve(), airflow.password)


@pytest.fixture
def ui(api, airflow):
    with browser(api.url) as ui:
        ui.log_in(airflow.password)
        yield ui


@pytest.fixture
def bucket(tmp_path):
    (folder := tmp_path / "open-data").mkdir()
    (folder / "trips.csv").write_text("역명,승차\n시청,1520\n서울역,3480\n")
    return folder


def test_a_first_dry_run_is_green_and_writes_nothing(ui, api, admin, proxy, bucket, unique):
    team = admin.ok("PUT", "/teams", {"name": unique_name(), "teamType": "Group"})["name"]
    sections = {
        "Iceberg": {"Service": f"{unique} "},
        "Files": {"Service": f"{unique}_files", "Location": bucket.as_uri()},
        "Restriction": {"Tag": f"{unique}.Hidden", "Hide the lakehouse from": team},
        "Lineage": {"From": f'{unique}_files.default.open-data."trips.csv"', "To": f"{unique}.default.transit.trips"},
    }
    proxy.reset()
    with ui.tall_window():
        run = route(ui.trigger("govern_lakehouse", {}, dry_run=True, sections=sections))

    [only_run] = api.ended_runs("govern_lakehouse", 1)
    reports = {task: api.xcom(run, task) for task in TASKS if only_run["state"] == "success"}
    assert reports, [api.log(run, task) for task in TASKS]
    assert {(it["dry_run"], bool(it["counts"]["created"])) for it in reports.values()} == {(True, True)}
    assert f"{unique}.Hidden" in reports["ingest_lake"]["changes"][0]["detail"]
    dag = api.get("/dags/govern_lakehouse")
    assert (dag["is_paused"], dag["next_dagrun_run_after"], proxy.all_writes) == (False, None, [])

    ui.open_log(run, "sample_files")
    assert ui.shows("Dry run, nothing written")
    expect(ui.page.get_by_text("Success", exact=True).filter(visible=True).first).to_be_visible()
    ui.photograph("dry-run")


def test_a_broken_file_is_red_at_once_and_its_fix_is_in_view(ui, api, bucket, unique):
    (bucket / "ridership_by_station_2026.csv").write_text("id,name,note\n1,x,a\n2,y\n3,z,b\n4,w,c\n")
    with ui.tall_window():
        params = {"Service in OpenMetadata": unique, "Location": bucket.as_uri()}
        run = route(ui.trigger("ingest_csv", params, sections={"CSV options": {"encoding": "utf-8"}}))
    api.ended_runs("ingest_csv", 1)
    ui.open_log(run, "ingest")
    is_in_view = ui.shows("pad_rows=True")
    ui.photograph("broken-file")
    task = api.get(f"{run}/taskInstances/ingest")
    assert (is_in_view, task["state"], task["try_number"]) == (True, "failed", 1)


def test_the_fix_that_preflight_gives_is_in_view(ui, api):
    run = route(ui.trigger("preflight", {}))
    api.ended_runs("preflight", 1)
    ui.open_log(run, "preflight")
    is_in_view = ui.shows("under Admin > Connections")
    ui.photograph("preflight")
    assert is_in_view
