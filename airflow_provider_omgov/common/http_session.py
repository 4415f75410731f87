"""The HTTP session that all clients build on."""

from typing import Any
from urllib.parse import urlsplit

import requests


class HttpSession(requests.Session):
    """A session that looks up each host's proxy and CA once. requests searches the environment at every call."""

    def __init__(self) -> None:
        super().__init__()
        self._found: dict[tuple[Any, ...], Any] = {}

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        key = urlsplit(url)[:2], tuple(proxies.items()), stream, verify, cert
        if key not in self._found:
            self._found[key] = super().merge_environment_settings(url, proxies, stream, verify, cert)
        return self._found[key]
