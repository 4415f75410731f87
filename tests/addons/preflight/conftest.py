import logging
import socket

import pytest

from airflow_provider_omgov.addons.preflight import cluster
from tests.support.proxy import Proxy
from tests.support.tasks import connect


@pytest.fixture(autouse=True)
def account(monkeypatch, tmp_path):
    """Where a pod's service account would be. The tests may run in a pod, whose cluster they must not reach."""
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(cluster, "ACCOUNT", tmp_path / "account")
    return cluster.ACCOUNT


@pytest.fixture
def proxy(server_url, bot, monkeypatch):
    with Proxy(server_url) as proxy:
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token)
        yield proxy


@pytest.fixture
def log(caplog):
    """The log so far, with the table's wrapped lines joined again."""
    caplog.set_level(logging.INFO, "airflow_provider_omgov")
    return lambda: " ".join(caplog.text.split())


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so nobody else has it, and not listening
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
