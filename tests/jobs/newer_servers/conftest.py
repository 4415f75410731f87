"""The tests here run on a sandbox of their own, which poses as 2.1 unless they are parametrized with `release`."""

from contextlib import ExitStack
from functools import cache

import pytest

from airflow_provider_omgov.sandbox.server import Sandbox
from tests.support.caller import Caller


@pytest.fixture(scope="session")
def sandbox_of():
    with ExitStack() as running:
        yield cache(lambda version: running.enter_context(Sandbox(version=version)))


@pytest.fixture
def release():
    return "2.1"


@pytest.fixture
def sandbox(sandbox_of, release):
    return sandbox_of(release)


@pytest.fixture
def server_url(sandbox):
    return sandbox.url


@pytest.fixture
def admin(sandbox):
    return Caller(sandbox.url, sandbox.admin_token)


@pytest.fixture
def bot(sandbox):
    return Caller(sandbox.url, sandbox.bot_token)


@pytest.fixture
def make_person(admin):
    def make(name, **fields):
        user = admin.ok(
            "POST", "/users", {"name": name, "email": f"{name}@open-metadata.org", "password": "p", **fields}
        )
        caller = Caller.log_in(admin.url, name, "p")
        caller.id, caller.name = user["id"], user["name"]
        return caller

    return make


@pytest.fixture
def restriction(unique, team):
    """The arguments that hide something from `person`, but for the selector."""
    admin = {"admin_conn_id": "as_admin", "enable_search_access_control": True}
    return {"tag": f"{unique}_access.Lake", "teams": [team], **admin}


@pytest.fixture
def sees(person):
    return lambda table: person("GET", f"/tables/{table['id']}").ok
