from types import SimpleNamespace

import pytest

from airflow_provider_omgov.addons.sdk_workflows import process
from tests.addons.sdk_workflows.forked import Forked
from tests.addons.sdk_workflows.shop import SHOP, Shop, connect_to, sql
from tests.addons.sdk_workflows.support import example
from tests.conftest import unique_name
from tests.jobs.conftest import proxy  # noqa: F401 (a fixture)
from tests.support.tasks import connect


@pytest.fixture(autouse=True)
def forked(monkeypatch):
    """Only `first`, whose scope is wider, starts its process as a task does."""
    monkeypatch.setattr(process, "Popen", Forked)


@pytest.fixture(scope="module")
def first(admin, bot, server_url):
    """The database, once the example's metadata task has run."""
    name = unique_name()
    sql("postgres", f"CREATE DATABASE {name}")
    try:
        (shop := Shop(admin, name)).sql(SHOP)
        with pytest.MonkeyPatch.context() as patch:
            connect(patch, "openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
            connect_to(patch, name)
            report = (task := example("stock_postgres", service=name)).execute({})
        yield SimpleNamespace(shop=shop, report=report, link=task.page_url)
    finally:
        sql("postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def shop(first, monkeypatch):
    connect_to(monkeypatch, first.shop.service)
    return first.shop


@pytest.fixture
def as_guest(shop):
    """Gives a config a user who has no privileges."""

    def change(config):
        config["source"]["serviceConnection"]["config"]["username"] = shop.service
        return config

    shop.sql(f"CREATE ROLE {shop.service} LOGIN")
    yield change
    shop.sql(f"DROP ROLE {shop.service}")
