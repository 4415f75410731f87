"""The ways in which a request fails, and which of them a reply stands for."""

import re
from typing import Any

import requests

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata.endpoint import Endpoint
from airflow_provider_omgov.openmetadata.kinds import KINDS

TRY_LATER = (429, 502, 503, 504)
_FINAL = (400, 403, 405, 413, 414, 415, 422, 431)
_EXTENDED = {*(name for name, it in KINDS.items() if it.keeps_state), "domain", "dataProduct", "dataContract"}
_SECRET = re.compile(r"eyJ[\w-]+\.[\w.-]+|fernet:[\w=-]+")
_UNKNOWN_IN_WRITE = re.compile(r"Unknown custom field (.+)", re.IGNORECASE)
_UNKNOWN_IN_READ = re.compile(r"(.+) instance for (\w+) not found")


class ServerError(OmgovError):
    """The server refused a request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RejectedError(ServerError, ConfigurationError):
    """The server will not take this request, however often it is sent."""


class PatchRefusedError(ServerError):
    """A patch with a condition was refused. The reply does not tell a failed condition from an invalid patch."""


class NotFoundError(ServerError):
    """OpenMetadata itself said so. A gateway's 404 is never this."""


class StaleReplicaError(ServerError):
    """The process that answered does not know a custom property. The entity may well be there."""


class UnavailableError(OmgovError):
    """No answer came, or one that asks to try later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnsettledError(UnavailableError):
    """A write that must not be repeated blindly got no answer. It may or may not have landed."""


class ForbiddenError(ConfigurationError):
    """The token is valid, but its user may not do this."""


class OvertakenError(OmgovError):
    """What a task was about to make is there, and is not what it would have made."""

    def __init__(self) -> None:
        super().__init__("another run or a person has just made it, with other terms; run again")


class MaskedError(ConfigurationError):
    """The server answered with blanks, as it does for a person who is no admin and does not own the table."""

    def __init__(self, what: str) -> None:
        super().__init__(f"OpenMetadata hides {what} from this token's user; use a bot's or an admin's token")


def read_reply(endpoint: Endpoint, reply: requests.Response, request: str, confidential: bool) -> Any:
    """Return a reply's JSON, or raise the error that its status stands for."""
    status, connection = reply.status_code, endpoint.connection
    if status in TRY_LATER:
        wait = reply.headers.get("Retry-After", "")
        message = f"OpenMetadata at {endpoint.url} answered {status} to {request}."
        raise UnavailableError(message, int(wait) if wait.isdecimal() else 0)
    body = _parse(endpoint, reply, request)
    if status == 401:
        raise endpoint.unauthorized()
    if reply.is_redirect or (reply.ok and reply.content and body is None):
        raise ConfigurationError(
            f"{endpoint.url} answers with a {'redirect' if reply.is_redirect else 'web page (HTML)'}, "
            f"not OpenMetadata's API; check the host of {connection}."
        )
    if reply.ok:
        return body
    detail = (body.get("message") or body.get("responseMessage")) if isinstance(body, dict) else None
    because = "" if confidential or not detail else f" ({brief(detail)})"
    if status == 403:
        remedy = _remedy(request, str(detail))
        raise ForbiddenError(f"OpenMetadata forbids (403) the user of {connection} to {request}{because}; {remedy}.")
    if stale := stale_replica(status, request, detail):
        raise stale
    error = NotFoundError if status == 404 and detail else RejectedError if status in _FINAL else ServerError
    raise error(f"OpenMetadata answered {status} to {request}{because}.", status)


def stale_replica(status: int, request: str, detail: object) -> StaleReplicaError | None:
    """The error for a refusal that is about an unknown custom property, if this is one.

    Its 404 has the words of a missing entity's, with the property in place of the kind, and the kind in place of the
    name. It is worth a retry: the server can also lose one of two definitions that arrive together.
    """
    if status == 404:
        found = _UNKNOWN_IN_READ.fullmatch(str(detail))
        if not found or found[2] not in _EXTENDED or f"/name/{found[2]}/" in f"{request}/":
            return None
    elif status != 400 or not (found := _UNKNOWN_IN_WRITE.search(str(detail))):
        return None
    return StaleReplicaError(
        f'OpenMetadata answered {status} to {request}, as it does not know the custom property "{brief(found[1])}". '
        "Up to 1.13.1, only the replica that was told of a new one does; restart all its replicas, and run again.",
        status,
    )


def _remedy(request: str, detail: str) -> str:
    """What to do about a 403."""
    if "is not admin" in detail:
        return "use an admin's token"
    if request.startswith("PATCH") and "EditAll" in detail:
        return (
            "give that user a role that allows EditAll. Narrower operations such as EditTags will not do, as each "
            "patch first tests that nobody else has written, and OpenMetadata counts that test as EditAll"
        )
    return "give that user a role that allows it"


def _parse(endpoint: Endpoint, reply: requests.Response, request: str) -> Any:
    """Return the reply's JSON, or None if it has none."""
    try:
        return reply.json() if reply.content or (reply.request.method, reply.status_code) == ("GET", 200) else None
    except ValueError:
        if reply.ok and "json" in reply.headers.get("Content-Type", ""):  # with no length, a cut looks like an end
            raise UnavailableError(f"OpenMetadata at {endpoint.url} broke off its reply to {request}.") from None
        return None


def brief(message: object) -> str:
    """Return the server's message on one short line, without tokens."""
    return " ".join(_SECRET.sub("***", str(message)).split())[:300]
