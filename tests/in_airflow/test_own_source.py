"""The source of docs/guides/add-a-format.md in real Airflow: serialized, mapped and passed between tasks."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.in_airflow.support import deployment, succeeded
from tests.support.catalog import Catalog
from tests.support.extending_page import DAG_FILE, SHOP, SOURCE, execute

pytestmark = pytest.mark.stack  # it needs no lakehouse, but is too slow for the quick tests

MAPPED = """
from dataclasses import dataclass, replace
from airflow.sdk import DAG, task
from sqlite_source import SqliteSource
from airflow_provider_omgov.operators import IngestTablesOperator as Ingest

@dataclass(frozen=True, kw_only=True)
class Locked(SqliteSource):
    password: str

locked = Locked(service="{{ params.service }}", path="{{ params.path }}", password="hunter" + "2000")

with DAG("mapped", params={"service": "", "path": ""}):
    @task
    def sources(params):
        return [SqliteSource(service=params["service"], database="passed", path=params["path"])]

    (
        Ingest(task_id="plain", source=replace(locked, database="plain"))
        >> Ingest.partial(task_id="listed").expand(source=[replace(locked, database="listed")])
        >> Ingest.partial(task_id="shards", source=replace(locked, database="shards")).expand(shard=[(0, 1)])
        >> Ingest.partial(task_id="passed").expand(source=sources())
    )
"""


def test_a_users_source_runs_and_its_secret_is_stored_nowhere(tmp_path, bot, admin, server_url, unique):
    (home := tmp_path / "home").mkdir()
    files = {tmp_path / "sqlite_source.py": SOURCE, tmp_path / "shop.py": DAG_FILE, tmp_path / "mapped.py": MAPPED}
    for file, code in files.items():
        file.write_text(code)
    conf = {"service": unique, "path": str(execute(tmp_path / "shop.db", SHOP))}
    settings = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])),
        "AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES": "airflow.* sqlite_source.*",
    }
    with deployment(home, tmp_path / "shop.py", tmp_path / "mapped.py", **settings) as airflow:
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        assert succeeded(airflow.run("shop", **conf)).keys() == {"ingest", "sample", "profile", "test"}
        reports = succeeded(airflow.run("mapped", **conf))
    assert [reports[it]["counts"]["created"] for it in ("plain", "listed", "shards", "passed")] == [3] * 4
    assert len(Catalog(admin, unique).sample("main.orders")["rows"]) == 2
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        stored = "\n".join(database.iterdump())
    assert "password=''***''" in stored
    assert "hunter2000" not in stored + airflow.log.read_text()
