"""Requests to the server: time-outs, retries and paging."""

import logging
import math
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import requests
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.http_session import HttpSession
from airflow_provider_omgov.openmetadata.endpoint import Endpoint
from airflow_provider_omgov.openmetadata.errors import (
    NotFoundError,
    PatchRefusedError,
    RejectedError,
    ServerError,
    UnavailableError,
    UnsettledError,
    read_reply,
)
from airflow_provider_omgov.openmetadata.releases import NEWEST, Trait, is_unknown

log = logging.getLogger(__name__)

PAGE_SIZE = 250
ATTEMPTS = 6
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60
GIVE_UP_AFTER = 16 * ATTEMPTS
"""After so many unanswered tries in a row, the server is taken to be down, and the rest fail at once."""

_VERSION = "/system/version"  # a task's first request
_Result = TypeVar("_Result")


def segment(name: str) -> str:
    return quote(name, safe="")


class Http:
    """A client of one server's REST API. Threads may share it."""

    def __init__(self, endpoint: Endpoint, within: float | None = None) -> None:
        """Open a session. With `within`, all its requests together get that many seconds, and none is tried twice."""
        self.endpoint = endpoint
        self._attempts = 1 if within else ATTEMPTS
        self._deadline = time.monotonic() + (within or math.inf)
        self._unanswered = 0
        self._session = HttpSession()
        self._session.auth = self._sign  # a plain header would lose to ~/.netrc
        self._session.mount(endpoint.url, HTTPAdapter(pool_maxsize=32))

    def close(self) -> None:
        self._session.close()

    @cached_property
    def server_version(self) -> str:
        """The server's version. Reading it proves the URL: at a wrong one, every entity would seem not to exist."""
        try:
            reply = self.get(_VERSION)
        except ServerError as error:
            if error.status >= 500:
                raise
            reply = None
        if isinstance(reply, dict) and "version" in reply:
            if is_unknown(version := str(reply["version"])):
                log.warning("OpenMetadata %s is newer than this provider, which treats it as %s.", version, NEWEST)
            return version
        url, connection = self.endpoint.url, self.endpoint.connection
        raise ConfigurationError(f"{url} does not serve OpenMetadata's API; check the host of {connection}.")

    def has(self, trait: Trait) -> bool:
        """Whether the server has one of the abilities or faults in `releases`."""
        return trait.is_in(self.server_version)

    def get(self, path: str, **params: Any) -> Any:
        return self.send("GET", path, params=params)

    def find(self, path: str, **params: Any) -> Any:
        """Like `get`, but return None if the server says that there is no such thing."""
        try:
            return self.get(path, **params)
        except NotFoundError:
            return None

    def pages(self, path: str, *, cursor: str = "after", **params: Any) -> Iterator[dict[str, Any]]:
        """Yield every item of a list. `cursor` names the parameter that asks for the next page."""
        after = None
        while True:
            page = self.get(path, limit=PAGE_SIZE, **{cursor: after}, **params)
            yield from page["data"]
            if not (after := page.get("paging", {}).get("after")):
                return

    def count(self, path: str, **params: Any) -> int:
        """How many items a list has."""
        return self.get(path, limit=1, **params)["paging"]["total"]

    def put(self, path: str, body: Any, *, confidential: bool = False) -> Any:
        return self.send("PUT", path, body, confidential=confidential)

    def create(self, path: str, body: Any) -> Any:
        """Make an entity and return it, or None if its name is taken. Unlike PUT, this overwrites nothing."""
        try:
            return self.send("POST", path, body, repeatable=True)
        except ServerError as error:
            if error.status != 409:
                raise
            return None

    def restore(self, route: str, entity_id: str) -> None:
        """Restore a soft-deleted entity. It may be back already, after an earlier try or another shard's."""
        try:
            self.put(f"{route}/restore", {"id": entity_id})
        except ServerError:
            if not self.find(f"{route}/{entity_id}"):
                raise

    def persist(self, look_and_write: Callable[[], _Result]) -> _Result:
        """Retry a write that takes no condition, together with the read that shows it to be safe.

        Sent again by itself, after a time-out and a pause, it would go over whatever was written meanwhile.
        """
        return _retried(look_and_write, UnsettledError, self._attempts)

    def put_new(self, path: str, body: Any, find: Callable[[], Any]) -> Any:
        """Make an entity, or bring a soft-deleted one back as POST cannot. One that `find` gives is left as it is."""
        return self.persist(lambda: find() or self.send("PUT", path, body, repeatable=False))

    def insert(self, method: str, path: str, body: Any, has_landed: Callable[[], bool]) -> None:
        """Add a point to a time series. Each request adds one, so it is repeated only once it is seen to be absent."""
        tries = count()

        def attempt() -> None:
            if not (next(tries) and has_landed()):
                self.send(method, path, body, repeatable=False, confidential=True)

        self.persist(attempt)

    def patch(self, path: str, operations: list[dict[str, Any]], if_version: float | None = None) -> Any:
        """Send a JSON patch. It is retried only if it tests `updatedAt`, which makes a second application fail."""
        headers = {"Content-Type": "application/json-patch+json"}
        if if_version is not None:
            headers["If-Match"] = f'W/"{if_version}"'
        is_conditional = operations[0]["path"] == "/updatedAt"
        try:
            return self.send("PATCH", path, operations, headers=headers, repeatable=is_conditional)
        except RejectedError as error:
            if is_conditional and error.status == 400:
                raise PatchRefusedError(str(error), error.status) from None
            raise

    def delete(self, path: str, *, repeatable: bool = True, **params: Any) -> None:
        with suppress(NotFoundError):  # it is already gone
            self.send("DELETE", path, params=params, repeatable=repeatable)

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool | None = None,
        confidential: bool = False,
    ) -> Any:
        """Send a request, and return the reply's JSON. `confidential` keeps the server's message out of errors."""
        if self._unanswered >= GIVE_UP_AFTER:
            raise UnavailableError(f"Not tried, because OpenMetadata at {self.endpoint.url} has stopped answering.")
        if repeatable is None:
            repeatable = method in ("GET", "PUT", "DELETE")
        attempts = self._attempts if repeatable else 1

        def attempt() -> Any:
            reply = self._exchange(method, path, json=body, params=params, headers=headers)
            return read_reply(self.endpoint, reply, f"{method} {unquote(path)}", confidential)

        unanswered = 0  # a refusal is an answer too
        try:
            return _retried(attempt, UnavailableError, attempts)
        except UnavailableError as error:
            unanswered = self._unanswered + attempts
            raise (error if repeatable else UnsettledError(str(error), error.retry_after)) from None
        finally:
            self._unanswered = unanswered

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.endpoint.token}"
        return request

    def _exchange(self, method: str, path: str, **request: Any) -> requests.Response:
        url, timeout = self.endpoint.url, min(self.endpoint.timeout, self._deadline - time.monotonic())
        if timeout <= 0:
            raise UnavailableError(f"OpenMetadata at {url} was too slow for the time allowed.")
        try:
            return self._session.request(
                method,
                f"{url}/api/v1{path}",
                timeout=(min(timeout, 10), timeout),
                verify=self.endpoint.verify,  # set on the session, it would lose to REQUESTS_CA_BUNDLE
                allow_redirects=False,
                **request,
            )
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ConfigurationError(
                    f"The TLS certificate of {url} is not trusted for that host; "
                    f"set the verify extra of {self.endpoint.connection} to its CA's PEM file."
                ) from None
            cause = f"timed out after {timeout:.3g} s" if isinstance(error, requests.Timeout) else type(error).__name__
            hint = f"; check the scheme, host and port of {self.endpoint.connection}" if path == _VERSION else ""
            raise UnavailableError(
                f"OpenMetadata at {url} did not answer {method} {unquote(path)} ({cause}){hint}."
            ) from None


def _retried(action: Callable[[], _Result], after: type[UnavailableError], attempts: int) -> _Result:
    """Try an action again after this kind of error, with pauses that grow, or as long as the server asks."""

    def pause(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return min(max(asked, wait_exponential(FIRST_PAUSE)(state) + random.uniform(0, FIRST_PAUSE)), LONGEST_PAUSE)

    def warn(state: RetryCallState) -> None:
        log.warning("%s Trying again.", state.outcome and state.outcome.exception())

    retry, stop = retry_if_exception_type(after), stop_after_attempt(attempts)
    return Retrying(retry=retry, stop=stop, wait=pause, before_sleep=warn, reraise=True)(action)
