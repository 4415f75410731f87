"""Fixtures for testing DAGs against the sandbox. Every pytest run imports this module, so it imports little."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from airflow_provider_omgov.sandbox.server import Sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--omgov-version", help="the OpenMetadata that `omgov_sandbox` poses as (default: the SDK's)")


@pytest.fixture(scope="session")
def omgov_sandbox(pytestconfig: pytest.Config) -> Iterator["Sandbox"]:
    """A test double of OpenMetadata, shared by all the tests. It has `url`, `bot_token` and `admin_token`."""
    from airflow_provider_omgov.sandbox.server import Sandbox

    with Sandbox(version=pytestconfig.getoption("--omgov-version")) as sandbox:
        yield sandbox


@pytest.fixture
def omgov_connection(omgov_sandbox: "Sandbox", monkeypatch: pytest.MonkeyPatch) -> str:
    """Point the operators' default Airflow connection at the sandbox, as its bot, and give the connection's id."""
    connection = {"conn_type": "omgov", "host": omgov_sandbox.url, "password": omgov_sandbox.bot_token}
    monkeypatch.setenv("AIRFLOW_CONN_OPENMETADATA_DEFAULT", json.dumps(connection))
    return "openmetadata_default"
