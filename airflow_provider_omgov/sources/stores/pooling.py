"""The HTTP connections of a cloud's client."""

import os
from typing import Any, TypeVar

from requests import Response, Session
from requests.adapters import HTTPAdapter

from airflow_provider_omgov.common.capacity import capacity

S = TypeVar("S", bound=Session)


class _ProcessPool(HTTPAdapter):
    """Keeps a connection for each thread. A forked process opens its own, or it would read its parent's replies."""

    def __init__(self) -> None:
        self._process, self._size = os.getpid(), capacity().waiting_threads
        super().__init__(pool_maxsize=self._size)

    def send(self, *args: Any, **kwargs: Any) -> Response:
        if self._process != os.getpid():
            self.init_poolmanager(self._size, self._size)
            self.proxy_manager, self._process = {}, os.getpid()
        return super().send(*args, **kwargs)


def pooled(session: S) -> S:
    for scheme in ("http://", "https://"):
        session.mount(scheme, _ProcessPool())
    return session
