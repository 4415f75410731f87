"""Time-outs, retries and readable failures for calls to a catalog. pyiceberg's own clients have none of these."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import requests
from pyiceberg.catalog.rest.auth import AuthManager, AuthManagerAdapter, NoopAuthManager
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_base, retry_if_exception_type, retry_if_result, stop_after_attempt

from airflow_provider_omgov.common.http_session import HttpSession
from airflow_provider_omgov.common.threads import call_with_timeout
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.settings import DELEGATION, Settings, public

T = TypeVar("T")
FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_TRANSIENT = (408, 429, 500, 502, 503, 504)  # Lakekeeper ends a call that takes over 30 s with 408


def retried(call: Callable[[], T], settings: Settings, on: type[Exception] = OSError) -> T:
    """Call a client that has no time-out or retries. It is tried again after a time-out or an error of class `on`."""

    def attempt() -> T:
        if not (outcome := call_with_timeout(call, settings.timeout)).done():
            raise TimeoutError(f"the catalog did not answer within {settings.timeout:g} s")
        return outcome.result()

    return _retrying(settings, retry_if_exception_type((on, TimeoutError)))(attempt)


def _retrying(settings: Settings, when: retry_base) -> Retrying:
    """Return the connection's retry policy. The last attempt's reply or error is passed on as it is."""
    stop = stop_after_attempt(settings.retries + 1)
    return Retrying(retry=when, stop=stop, wait=_pause, retry_error_callback=_last_result)


def _last_result(state: RetryCallState) -> Any:
    return state.outcome and state.outcome.result()


def _pause(state: RetryCallState) -> float:
    """Return the seconds that the reply's `Retry-After` asks for, or else twice as many at each attempt."""
    asked = _last_result(state).headers.get("Retry-After", "") if state.outcome and not state.outcome.failed else ""
    return min(int(asked) if asked.isdigit() else FIRST_PAUSE * 2 ** (state.attempt_number - 1), _LONGEST_PAUSE)


class Transport(HttpSession):
    """A session that raises `ReadError` for every reply but a success. Its calls only read, so all are retried."""

    def __init__(
        self,
        peer: str,
        settings: Settings,
        *,
        headers: Mapping[str, str] | None = None,
        login: AuthManager | None = None,
        renew: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__()
        self._peer, self._settings, self._renew = peer, settings, renew
        self.headers.update(headers or {})
        self.headers.pop(DELEGATION, None)  # sent only with the calls that need storage
        self.auth = AuthManagerAdapter(login or NoopAuthManager())  # left unset, it would come from .netrc
        if client := settings.ssl.get("client"):
            self.cert = (client["cert"], client["key"]) if "key" in client else client["cert"]
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(pool_maxsize=64))

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        options |= {"timeout": self._settings.timeout, "verify": self._settings.ssl.get("cabundle")}
        is_transient = retry_if_exception_type(_Unreachable) | retry_if_result(lambda it: it.status_code in _TRANSIENT)
        retry = _retrying(self._settings, is_transient)
        response = retry(self._once, method, url, options)
        if response.status_code in (401, 419) and self._renew:
            self._renew(str(response.request.headers.get("Authorization")))
            response = retry(self._once, method, url, options)
        if not response.ok:
            detail = self._settings.secrets.scrub(_error_message(response))
            reason = f"{self._peer} answered {response.status_code}" + (f" ({detail})" if detail else "")
            raise ReadError(reason, response.status_code)
        return response

    def json(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        document = _document(self.request(method, url, **options))
        if document is None:
            raise ReadError(f"{self._peer} at {public(url)} did not answer with a JSON object")
        return document

    def _once(self, method: str, url: str, options: dict[str, Any]) -> requests.Response:
        where = f"{self._peer} at {'/'.join(public(url).split('/')[:3])}"
        try:
            return super().request(method, url, **options)
        except requests.exceptions.SSLError:
            raise ReadError(f'TLS with {where} failed (name a private CA in "ssl": {{"cabundle": …}})') from None
        except requests.Timeout:
            raise _Unreachable(
                f"{where} did not answer within {self._settings.timeout:g} s; check it, or raise timeout"
            ) from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            raise _Unreachable(f"{where} could not be reached, or broke off; check that it is up") from None
        except requests.exceptions.InvalidHeader:  # its text quotes the value
            raise ReadError(f"a header or token for {where} has a line break or a leading space; remove it") from None
        except ReadError as fault:  # from logging in, which has had its own retries; its status is not this peer's
            raise ReadError(str(fault)) from None


class _Unreachable(ReadError):
    pass


def _document(response: requests.Response) -> dict[str, Any] | None:
    try:
        document = response.json()
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _error_message(response: requests.Response) -> str:
    """The message of an Iceberg or OAuth error. Any other body could hold anything, and is not shown."""
    document = _document(response) or {}
    error = document.get("error")
    if isinstance(error, dict):
        return ": ".join(str(error[key]) for key in ("type", "message") if error.get(key))
    return ": ".join(str(document[key]) for key in ("error", "error_description") if document.get(key))
