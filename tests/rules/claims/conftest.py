"""Each test has a server of its own, as these commands read the whole catalog."""

import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from airflow_provider_omgov.sandbox.server import Sandbox
from tests.jobs.conftest import iceberg, lake, lake_folder, om, proxy  # noqa: F401
from tests.support.caller import Caller


@pytest.fixture
def server_url():
    url = os.environ.get("OPENMETADATA_URL", "").rstrip("/")
    with nullcontext(SimpleNamespace(url=url)) if url else Sandbox() as server:
        yield server.url


@pytest.fixture
def admin(server_url):
    return Caller.log_in(server_url, "admin", "admin")


@pytest.fixture
def bot(admin):
    user = admin.ok("GET", "/users/name/ingestion-bot")
    return Caller(admin.url, admin.ok("GET", f"/users/token/{user['id']}")["JWTToken"])
