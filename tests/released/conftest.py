from contextlib import ExitStack

import pytest

from tests.released.half_done import LAKE_CONNECTION, SERVICE
from tests.released.replay import replayed
from tests.support.catalog import Catalog
from tests.support.proxy import Proxy
from tests.support.tasks import connect


class Reopened(Catalog):
    """A catalog that the release left, to which today's operators are connected."""

    def __init__(self, sandbox, admin, monkeypatch):
        super().__init__(admin, SERVICE)
        self._sandbox, self._monkeypatch = sandbox, monkeypatch
        self._connect(sandbox.url)

    def writes_of(self, work):
        with Proxy(self._sandbox.url) as proxy:
            self._connect(proxy.url)
            work()
        self._connect(self._sandbox.url)
        return proxy.writes

    def _connect(self, url):
        token = self._sandbox.bot_token
        connect(self._monkeypatch, "openmetadata_default", conn_type="omgov", host=url, password=token)


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    """Replays a log into a sandbox of the test's own."""
    monkeypatch.chdir(tmp_path)
    connect(monkeypatch, "lake", **LAKE_CONNECTION)
    with ExitStack() as stack:
        yield lambda log: Reopened(*stack.enter_context(replayed(log)), monkeypatch)
