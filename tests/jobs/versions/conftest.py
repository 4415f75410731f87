"""Each test here gets a sandbox of its `version`: one of each line, unless it names its own."""

from contextlib import ExitStack
from functools import cache

import pytest

from airflow_provider_omgov.sandbox.server import Sandbox
from tests.conftest import PASSWORD
from tests.support.caller import Caller


@pytest.fixture(params=["1.12", "1.13", "2.0", "2.1"])
def version(request):
    return request.param


@pytest.fixture(scope="module")
def sandbox_of():
    with ExitStack() as stack:
        yield cache(lambda version: stack.enter_context(Sandbox(version=version)))


@pytest.fixture
def server_url(sandbox_of, version):
    return sandbox_of(version).url


@pytest.fixture
def admin(sandbox_of, version, server_url):
    return Caller(server_url, sandbox_of(version).admin_token)


@pytest.fixture
def bot(sandbox_of, version, server_url):
    return Caller(server_url, sandbox_of(version).bot_token)


@pytest.fixture
def make_person(admin):
    def make(name):
        login = {"password": PASSWORD, "confirmPassword": PASSWORD, "createPasswordType": "ADMIN_CREATE"}
        user = admin.ok("POST", "/users", {"name": name, "email": f"{name}@open-metadata.org", **login})
        caller = Caller.log_in(admin.url, name, PASSWORD)
        caller.id, caller.name = user["id"], name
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
