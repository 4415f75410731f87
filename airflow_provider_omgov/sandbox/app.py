"""The ASGI application. Handlers never await, so each request runs alone and nothing needs a lock."""

import asyncio
import json
from dataclasses import dataclass
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from airflow_provider_omgov.sandbox import routes  # noqa: F401 (it fills `api`)
from airflow_provider_omgov.sandbox.errors import ApiError, HttpError
from airflow_provider_omgov.sandbox.routing import Call, Reply, api
from airflow_provider_omgov.sandbox.store import EntityStore

_PAGE = "<!DOCTYPE html><title>OpenMetadata</title><p>This is a test double of OpenMetadata. It has no UI.</p>"


@dataclass
class App:
    store: EntityStore
    latency_ms: float

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        call = Call(self.store, request.method, request.query_params, request.headers, await request.body())
        await asyncio.sleep(self.latency_ms / 1000)
        segments = [unquote(segment) for segment in scope["raw_path"].decode().strip("/").split("/")]
        # The real UI answers every path that is not the API's.
        response = _answer(call, segments[1:]) if segments[0] == "api" else HTMLResponse(_PAGE)
        await response(scope, receive, send)


def _answer(call: Call, segments: list[str]) -> Response:
    try:
        if len(segments) < 2 or segments[0] != "v1":
            raise HttpError(404)
        result = api.find(call.method, segments[1:]).answer(call, segments[1:])
        status, body = result if isinstance(result, Reply) else (200, result)
    except ApiError as error:
        status, body = error.status, error.body()
    if body is None:
        return Response(status_code=status)
    return Response(json.dumps(body, separators=(",", ":")), status, media_type="application/json")
