"""Fixtures for the server under test: the one at OPENMETADATA_URL, or else the sandbox.

They log in as a new server's default admin and leave their entities behind, so use a throwaway server.
"""

import atexit
import os
import shutil
import tempfile
import uuid
from dataclasses import replace

import pytest

from tests.support.caller import Caller
from tests.support.needs import lacks

# Airflow and boto read these when they are first imported.
os.environ.update(
    AIRFLOW_HOME=tempfile.mkdtemp(prefix="omgov-airflow-"),
    AWS_EC2_METADATA_DISABLED="true",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
)
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

PASSWORD = "Contract-Passw0rd!"
# Some jobs read every service, so each file gets a new sandbox. The Airflow on a Kubernetes node keeps to one.
SERVER_SCOPE = "session" if "LAB" in os.environ else "module"


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if lacks(*mark.args):
            pytest.skip(f"needs {mark.args[0]}, which the server at OPENMETADATA_URL does not give")


@pytest.fixture(autouse=True)
def _charts_that_can_be_listed(monkeypatch):
    """Whatever walks the whole catalog lists charts, and an old server refuses the field that they lack."""
    if lacks("custom properties on charts"):
        from airflow_provider_omgov.openmetadata.kinds import KINDS

        monkeypatch.setitem(KINDS, "chart", replace(KINDS["chart"], fields="tags,owners,domains"))


@pytest.fixture(autouse=True)
def _sample_runs_that_can_be_recorded(monkeypatch):
    """Every sampling task records its run, and an old server has only the profiler's type of pipeline for that."""
    if lacks("autoClassification runs"):
        from airflow_provider_omgov.openmetadata.runs import _TYPES

        monkeypatch.setitem(_TYPES, "samples", _TYPES["profiles"])


def unique_name():
    return "c" + uuid.uuid4().hex[:8]


@pytest.fixture
def unique():
    return unique_name()


@pytest.fixture(scope=SERVER_SCOPE)
def server_url(pytestconfig):
    from airflow_provider_omgov.sandbox.server import Sandbox

    if url := os.environ.get("OPENMETADATA_URL", "").rstrip("/"):
        yield url
    else:
        with Sandbox(version=pytestconfig.getoption("--omgov-version")) as sandbox:
            yield sandbox.url


@pytest.fixture(scope=SERVER_SCOPE)
def server_version(admin):
    """The major and minor version, such as (1, 12)."""
    return tuple(int(part) for part in admin.ok("GET", "/system/version")["version"].split(".")[:2])


@pytest.fixture(scope=SERVER_SCOPE)
def admin(server_url):
    return Caller.log_in(server_url, "admin", "admin")


@pytest.fixture(scope=SERVER_SCOPE)
def bot(admin):
    user = admin.ok("GET", "/users/name/ingestion-bot")
    return Caller(admin.url, admin.ok("GET", f"/users/token/{user['id']}")["JWTToken"])


@pytest.fixture(scope=SERVER_SCOPE)
def make_person(admin):
    """Makes a user and logs them in. Keyword arguments, such as `isAdmin` or `teams`, go into the create request."""

    def make(name=None, **fields):
        name = name or unique_name()
        login = {"password": PASSWORD, "confirmPassword": PASSWORD, "createPasswordType": "ADMIN_CREATE"}
        user = admin.ok("POST", "/users", {"name": name, "email": f"{name}@open-metadata.org", **login, **fields})
        caller = Caller.log_in(admin.url, name, PASSWORD)
        caller.id, caller.name = user["id"], user["name"]
        return caller

    return make


@pytest.fixture
def person(make_person, unique):
    """An ordinary user, with only the organization's default role."""
    return make_person(unique)


@pytest.fixture
def service_name(unique):
    return unique


@pytest.fixture
def schema(bot, service_name):
    """The schema `<service_name>.default.sales`."""
    kind = {"serviceType": "CustomDatabase", "connection": {"config": {"type": "CustomDatabase"}}}
    bot.ok("PUT", "/services/databaseServices", {"name": service_name, **kind})
    bot.ok("PUT", "/databases", {"name": "default", "service": service_name})
    return bot.ok("PUT", "/databaseSchemas", {"name": "sales", "database": f"{service_name}.default"})


@pytest.fixture
def put_table(bot, schema):
    """PUTs a table as the bot and returns the raw reply."""

    def put(name="t", columns=None, **fields):
        columns = columns or [{"name": "id", "dataType": "INT"}, {"name": "email", "dataType": "STRING"}]
        body = {"name": name, "databaseSchema": schema["fullyQualifiedName"], "columns": columns, **fields}
        return bot("PUT", "/tables", body)

    return put
