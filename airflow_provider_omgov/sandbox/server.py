"""The sandbox as a server on loopback."""

import asyncio
import json
import socket
import threading
import time
from dataclasses import dataclass
from urllib.parse import unquote

import uvicorn
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Receive, Scope, Send
from typing_extensions import Self

from airflow_provider_omgov.sandbox import (
    releases,
    routes,  # noqa: F401 (it registers them)
)
from airflow_provider_omgov.sandbox.errors import ApiError
from airflow_provider_omgov.sandbox.replicas import Replicas
from airflow_provider_omgov.sandbox.routing import Call, Reply, answer
from airflow_provider_omgov.sandbox.seed import seed
from airflow_provider_omgov.sandbox.store import EntityStore
from airflow_provider_omgov.sandbox.tokens import issue_token

_PAGE = "<!DOCTYPE html><title>OpenMetadata</title><p>This is a test double of OpenMetadata. It has no UI.</p>"


@dataclass
class App:
    """The ASGI application. Handlers never await, so each request runs alone and nothing needs a lock."""

    store: EntityStore
    latency_ms: float
    version: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        root, *path = (unquote(segment) for segment in scope["raw_path"].decode().strip("/").split("/"))
        call = Call(self.store, request.method, path, request.query_params, request.headers, await request.body())
        await asyncio.sleep(self.latency_ms / 1000)
        with releases.posing_as(self.version):
            # The real UI answers every path that is not the API's.
            response = _respond(call) if root == "api" else HTMLResponse(_PAGE)
        await response(scope, receive, send)


def _respond(call: Call) -> Response:
    try:
        result = answer(call)
        status, body = result if isinstance(result, Reply) else (200, result)
    except ApiError as error:
        status, body = error.status, {"code": error.status, "message": str(error)}
        if status == 500:  # unhandled exceptions have a shape of their own
            body = {"responseMessage": f"An exception with message [{error}] was thrown while processing request."}
    if body is None:
        return Response(status_code=status)
    return Response(json.dumps(body, separators=(",", ":")), status, media_type="application/json")


class Sandbox:
    """An in-memory test double of OpenMetadata, served from a thread for the length of a `with` block.

    :param port: The port on 127.0.0.1, or 0 for any free one.
    :param latency_ms: How long each request waits before it is answered.
    :param version: The server that it poses as: 1.12, 1.13, 2.0, 2.1, or a full version. By default, the SDK's.
    :param replicas: How many processes of the server it poses as. They take the requests in turn.
    """

    version = releases.INSTALLED
    url: str
    bot_token: str
    admin_token: str

    def __init__(self, port: int = 0, latency_ms: float = 0, *, version: str | None = None, replicas: int = 1) -> None:
        self.version = releases.resolve(version)
        self.replicas = Replicas(replicas)
        self._port = port
        self._latency_ms = latency_ms

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", self._port))
        # Or each reply on a kept-alive connection waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        store = EntityStore(self.url)
        store.replicas = self.replicas
        with releases.posing_as(self.version):
            seed(store)
        self.bot_token = issue_token(store, store.get_by_name("user", "ingestion-bot"))
        self.admin_token = issue_token(store, store.get_by_name("user", "admin"))

        config = uvicorn.Config(
            App(store, self._latency_ms, self.version),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,  # the host process's logging is not ours to set up
            log_level="warning",
            timeout_keep_alive=60,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="sandbox", daemon=True)
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise RuntimeError("The sandbox did not start; its traceback is above")
            time.sleep(0.01)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
