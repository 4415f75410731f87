"""Watches the SDK's requests to OpenMetadata. The SDK's own counts leave out refused writes, and count others twice."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import tenacity

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.http_session import HttpSession as OwnSession
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.errors import TRY_LATER, brief, stale_replica
from airflow_provider_omgov.openmetadata.http import Endpoint
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.patch import Operation, expect
from airflow_provider_omgov.openmetadata.sdk_process.events import tell
from airflow_provider_omgov.openmetadata.sdk_process.writes import ID, AssetWrites
from airflow_provider_omgov.spec.sdk_secrets import secrets_in

READ_PAUSES = (0.5, 2)
_HELD_BACK = "The task held this write back"
_RESULTS = "/dataQuality/testCases/testCaseResults/"
_EDGE = "/lineage/getLineageEdge/"
_PARTS = {"tableProfile": "profile", "dataModel": "dbt model", "sampleData": "sample", "joins": "joins"}
_UNREPORTED = re.compile(
    r"/(services|databases|databaseSchemas|classifications|tags|queries|queryCostRecord|dataQuality|usage)\b"
)
_KNOWN_QUERY = re.compile(r"unique_query_checksum|query_entity[._]namehash", re.IGNORECASE)

_Attempt = tuple[str, str, int]
"""A request's method, URL and body's hash."""
NAME = re.compile(r"/name/(.+?)(?=/\w+/name/|$)")


class Conditions:
    """Ties a patch to the entity or edge as the SDK last read it.

    The SDK's patches go by position, so one that is sent twice would drop a second column.
    """

    def __init__(self) -> None:
        self._read_at: dict[tuple[str, ...], int] = {}

    def of(self, path: str) -> list[Operation]:
        at = self._read_at.get(_key(path))
        return [expect("/updatedAt", at)] if at else []

    def note(self, method: str, path: str, reply: Any) -> None:
        """Remember `updatedAt` from an accepted request. A write forgets it, so as not to pass for somebody else's."""
        if method == "PATCH":
            self._read_at.pop(_key(path), None)
        elif method != "GET":
            self._read_at.clear()
        if method == "GET" or path.endswith("/restore"):
            match reply:
                case {"id": str(entity), "updatedAt": int(at)}:
                    self._read_at[entity,] = at
                case {"edge": {"updatedAt": int(at)}}:
                    self._read_at[_key(path)] = at


def _key(path: str) -> tuple[str, ...]:
    return tuple(ID.findall(path) or NAME.findall(path))


class Traffic:
    """Tells the task of each accepted write, keeps the failures, and holds back the writes that would do harm."""

    def __init__(self, endpoint: Endpoint, dry_run: bool, writes: AssetWrites, has_failed: Callable[[], bool]) -> None:
        self._endpoint, self._dry_run, self._writes, self._has_failed = endpoint, dry_run, writes, has_failed
        self._fqns: dict[str, str] = {}
        self._conditions = Conditions()
        self._failures: dict[_Attempt, list[Change]] = {}
        self._held_back: dict[str, Change] = {}
        self.marks_views = False
        """Whether views are marked as processed. Only incremental lineage needs it, and it can cost a definition."""
        self.met_edge = False
        self.refusals: set[str] = set()
        """The server's words, by which the SDK's account of the same failure is recognised."""

    @property
    def failures(self) -> list[Change]:
        refused = (failure for failures in list(self._failures.values()) for failure in failures)
        return [*self._held_back.values(), *refused]

    def watch(self) -> None:
        """Intercept the requests of every session in the process, as the SDK makes clients in many places."""
        send = requests.Session.send
        root = requests.Request("GET", f"{self._endpoint.url}/api/v1").prepare().url or ""

        def watched(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            if isinstance(session, OwnSession) or not request.url.startswith(root):
                return send(session, request, **options)
            path = unquote(urlsplit(request.url.removeprefix(root)).path)
            options["timeout"] = self._endpoint.timeout
            return self._exchange(request, path, lambda: send(session, request, **options))

        requests.Session.send = watched  # type: ignore[method-assign,assignment]

    def _exchange(self, request: Any, path: str, send: Callable[[], requests.Response]) -> requests.Response:
        method, attempt = request.method, (request.method, request.url, hash(request.body))
        sent = _json(request.body)
        if (method != "GET" and self._dry_run) or (_is_bookkeeping(sent) and not self.marks_views):
            return _reply(204)
        # After a failed read, a table seems to be gone, and a service seems to need creating.
        is_drastic = method == "DELETE" or (method == "PUT" and path.endswith("Services"))
        if (is_drastic and (self.failures or self._has_failed())) or self._may_overwrite(method, path):
            reason = f"{'not deleted' if method == 'DELETE' else 'not written'}, as an earlier step failed"
            tell(change=Change(self._subject(path, None), "skipped", reason, "held"))
            return _reply(204)
        body = self._conditions.of(path) + sent if method == "PATCH" and isinstance(sent, list) else sent
        reviewed = self._writes.review(method, path, body, overrides="overridemetadata=true" in request.url.lower())
        if reviewed.refusals:
            self._held_back.update((it.entity, it) for it in reviewed.refusals)
            self.refusals.add(_HELD_BACK)
            if not reviewed.body:
                return _reply(400, {"code": 400, "message": _HELD_BACK})
        if reviewed.body != sent:
            request.prepare_body(json.dumps(reviewed.body), None)
        try:
            response = _read_with_retries(send) if method == "GET" else send()
        except requests.RequestException as error:
            reason = f"OpenMetadata did not answer {method} {path} ({type(error).__name__})"
            self._failures[attempt] = [Change(self._subject(path, sent), "failed", reason)]
            raise
        if method != "GET":  # the SDK tried again. A read that it repeats may be for other work than the one it lost
            self._failures.pop(attempt, None)
        reply, status = _json(response.content), response.status_code
        if response.ok:
            self._remember_names(reply)
            self._conditions.note(method, path, reply)
            self.met_edge |= path.startswith(_EDGE)
            if method != "GET":
                self._wrote(attempt, path, sent, reply)
        else:
            words = reply.get("message") if isinstance(reply, dict) else None
            is_stale = stale_replica(status, path, words) is not None
            if is_stale or _is_failure(method, path, status):
                self._refused(attempt, self._subject(path, sent), status, words or response.reason)
            if is_stale and status == 404:  # the SDK would take the entity for absent, and PUT a new one over it
                return _reply(500, {"code": 500, "message": words})
        return response

    def _may_overwrite(self, method: str, path: str) -> bool:
        """Whether this PUT would make anew an edge or entity that the SDK failed to read, patch or restore."""
        if method != "PUT":
            return False
        failed = list(self._failures)
        if path.startswith("/lineage"):
            return any(_EDGE in url or (how == "PATCH" and "/lineage/" in url) for how, url, _ in failed)
        return any(url.endswith(f"{path.removesuffix('/bulk')}/restore") for _, url, _ in failed)

    def _refused(self, attempt: _Attempt, entity: str, status: int, words: str) -> None:
        self.refusals.add(words)
        stale = stale_replica(status, f"{attempt[0]} {unquote(urlsplit(attempt[1]).path)}", words)
        reason = str(stale or f"OpenMetadata answered {status} ({brief(words)})")
        # A 400 to a patch may be its failed condition, and one to a row of a batch any error at all.
        is_invalid = status == 400 and attempt[0] != "PATCH" and "/bulk" not in attempt[1] and not stale
        failure = Change(entity, "failed", reason, permanent=is_invalid or status in (401, 403))
        self._failures.setdefault(attempt, []).append(failure)

    def _remember_names(self, reply: Any) -> None:
        if isinstance(reply, dict):
            for entity in (reply, *(reply.get("data") or ())):
                if isinstance(entity, dict) and "id" in entity and "fullyQualifiedName" in entity:
                    self._fqns[entity["id"]] = entity["fullyQualifiedName"]
                    if secrets := [secret for _, secret in secrets_in(entity.get("connection"))]:
                        tell(secrets=secrets)

    def _wrote(self, attempt: _Attempt, path: str, sent: Any, reply: Any) -> None:
        if path.endswith("/bulk") and isinstance(reply, dict):
            for row in reply.get("failedRequest") or ():
                if not _KNOWN_QUERY.search(words := row.get("message") or "no reason given"):
                    self._refused(attempt, self._subject(path, row.get("request")), row.get("status"), words)
        for change in self._changes(attempt[0], path, sent, reply):
            tell(change=change)

    def _changes(self, method: str, path: str, sent: Any, reply: Any) -> Iterator[Change]:
        kind = next((name for name, kind in KINDS.items() if f"{path}/".startswith(f"{kind.route}/")), "asset")
        action: Action = "deleted" if method == "DELETE" else "updated"
        if path.startswith(_RESULTS):
            yield Change(path.removeprefix(_RESULTS), "updated", sent.get("testCaseStatus") or "", "test")
        elif path.startswith("/lineage"):
            yield Change(self._subject(path, sent), action, "", "edge")
        elif path.startswith("/usage/") and ID.search(path):
            yield Change(self._subject(path, sent), "updated", "usage", path.split("/")[2])
        elif _UNREPORTED.match(path) or path.endswith("/deleteStale") or _is_bookkeeping(sent):
            return
        elif path.endswith("/bulk"):
            rows = reply.get("successRequest") or ()
            yield from (Change(self._subject(path, row.get("request")), "updated", "", kind) for row in rows)
        else:
            entity = isinstance(reply, dict) and reply.get("fullyQualifiedName")
            detail = _PARTS.get(path.rpartition("/")[2], "")
            yield Change(entity or self._subject(path, sent), action, detail, kind)

    def _subject(self, path: str, sent: Any) -> str:
        """What a request is about, by name where that is known."""
        match sent:
            case str():
                return sent
            case {"edge": {"fromEntity": source, "toEntity": target}}:
                ends = (it.get("fullyQualifiedName") or self._fqns.get(it["id"], it["id"]) for it in (source, target))
                return " -> ".join(ends)
            case {"name": str(name)}:
                parents = (sent.get(field) for field in ("databaseSchema", "database", "service"))
                return next((f"{it}.{names.join(name)}" for it in parents if isinstance(it, str)), name)
        named = [self._fqns.get(it, it) for it in ID.findall(path)]
        return " -> ".join(named or NAME.findall(path)) or path


def _read_with_retries(read: Callable[[], requests.Response]) -> requests.Response:
    """Send a read, again after a transient failure. One that fails for good fails the task."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(requests.RequestException)
        | tenacity.retry_if_result(lambda response: response.status_code in TRY_LATER),
        stop=tenacity.stop_after_attempt(len(READ_PAUSES) + 1),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, READ_PAUSES)),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(read)


def _is_failure(method: str, path: str, status: int) -> bool:
    """Whether an error status is a failure. The SDK reads what may not be there, and writes what may be."""
    if method == "GET":
        return status in (401, 429) or status >= 500
    if method == "PATCH":
        return status != 404 or not path.startswith("/lineage/")  # it then draws the edge
    return status != (404 if method == "DELETE" else 409)


def _is_bookkeeping(sent: Any) -> bool:
    return sent == [{"op": "add", "path": "/processedLineage", "value": True}]


def _json(body: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(body)


def _reply(status: int, content: Any = None) -> requests.Response:
    """A reply for the SDK to a request that was not sent."""
    response = requests.Response()
    response.status_code, response.raw = status, BytesIO(json.dumps(content).encode() if content else b"")
    return response
