"""A REST catalog, token endpoint and S3 signer on loopback, for what the reference server cannot be made to do."""

import base64
import json
import re
import ssl
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

SECRET = "s3cr3t-of-the-client"
Reply = tuple[int, Any]


@dataclass
class Call:
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def delegation(self) -> str | None:
        return self.headers["X-Iceberg-Access-Delegation"]


def error(status: int, message: str = "refused") -> Reply:
    return status, {"error": {"code": status, "type": "TestException", "message": message}}


class FakeCatalog:
    """Wants the scope `lakekeeper` and the warehouse `wh1`, and answers listings two entries at a time."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.tables: dict[tuple[str, ...], dict[str, Any]] = {}
        self.views: dict[tuple[str, ...], dict[str, Any]] = {}
        self.config: dict[str, Any] = {"defaults": {"prefix": "p"}, "overrides": {}}
        self.tokens: set[str] = set()
        self.token_life = 300.0
        self.calls: list[Call] = []
        self.closing = threading.Event()
        self._rules: list[tuple[str, Callable[[Call], Reply | None]]] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.catalog = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.uri = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def properties(self, **overrides: Any) -> dict[str, Any]:
        login = {"credential": f"airflow:{SECRET}", "oauth2-server-uri": f"{self.uri}/token", "scope": "lakekeeper"}
        return {"uri": self.uri, "warehouse": "wh1", **login, **overrides}

    def on(self, pattern: str, rule: Callable[[Call], Reply | None] | Reply) -> None:
        """Answer calls whose path matches, unless the rule returns None. The status 0 drops the connection."""
        self._rules.append((pattern, rule if callable(rule) else lambda call: rule))

    def calls_to(self, pattern: str) -> list[Call]:
        return [call for call in self.calls if re.search(pattern, call.path)]

    def authorized(self, call: Call) -> bool:
        return call.headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens

    def answer(self, call: Call) -> Reply:
        self.calls.append(call)
        for pattern, rule in self._rules:
            if re.search(pattern, call.path) and (reply := rule(call)):
                return reply
        if call.path.endswith(("/token", "/oauth/tokens")):
            return self._token(call)
        if not self.authorized(call):
            return error(401, f"bad header {call.headers['Authorization']}")
        if call.path == "/v1/config":
            return (200, self.config) if call.query.get("warehouse") == "wh1" else error(404, "no such warehouse")
        match [unquote(part) for part in call.path.split("/")[3:]]:
            case ["namespaces"]:
                parent = tuple(call.query["parent"].split("\x1f")) if "parent" in call.query else ()
                depth, names = len(parent), (*self.tables, *self.views)
                found = {name[: depth + 1] for name in names if name[:depth] == parent and len(name) > depth + 1}
                return _page(call, "namespaces", sorted(found))
            case ["namespaces", namespace, kind]:
                names = sorted(name for name in getattr(self, kind) if "\x1f".join(name[:-1]) == namespace)
                return _page(call, "identifiers", [{"namespace": name[:-1], "name": name[-1]} for name in names])
            case ["namespaces", namespace, kind, name] if (*namespace.split("\x1f"), name) in getattr(self, kind):
                return 200, {"metadata": getattr(self, kind)[(*namespace.split("\x1f"), name)]}
        return error(404, "not found")

    def _token(self, call: Call) -> Reply:
        form = dict(parse_qsl(call.body.decode()))
        basic = base64.b64decode(call.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        secret = form.get("client_secret") or basic.partition(":")[2]
        if secret != SECRET:
            return 401, {"error": "invalid_client", "error_description": f"{secret} is not the secret"}
        if form.get("scope") != "lakekeeper":
            return 400, {"error": "invalid_scope"}
        self.tokens.add(token := f"token-{uuid.uuid4().hex}")
        return 200, {"access_token": token, "token_type": "bearer", "expires_in": self.token_life}


class FakeLakekeeper(FakeCatalog):
    """What the source of Lakekeeper 0.13 does differently."""

    WAREHOUSE = "0198a5c2-7b1e-7c30-9f64-3d2a1b0c9e8f"

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(tls)
        self.base_uri = self.uri
        """What it takes for its own URI."""
        self.may_select = True
        self.delegations = 0

    def answer(self, call: Call) -> Reply:
        defaults = {"prefix": self.WAREHOUSE, "rest-page-size": "100"}
        self.config = {"defaults": defaults, "overrides": {"uri": self.base_uri}}
        status, reply = super().answer(call)
        if status == 200 and call.query.get("returnUuids") == "true" and call.path.endswith("/tables"):
            listed = (self.tables[(*it["namespace"], it["name"])] for it in reply["identifiers"])
            reply |= {"table-uuids": [it["table-uuid"] for it in listed]}
        if status != 200 or "metadata" not in reply or not self.may_select:
            return status, reply
        if call.query.get("snapshots") == "refs":
            metadata = reply["metadata"]
            current = [it for it in metadata["snapshots"] if it["snapshot-id"] == metadata["current-snapshot-id"]]
            reply = {"metadata": metadata | {"snapshots": current}}
        config = {"s3.region": "local", "s3.endpoint": self.uri}
        if call.delegation != "client-managed":  # no header at all leaves the choice to it
            self.delegations += 1
            config |= {
                "s3.remote-signing-enabled": "true",
                "s3.signer.uri": f"{self.base_uri}/",
                "s3.signer.endpoint": f"v1/signer/{self.WAREHOUSE}/tabular-id/1/v1/aws/s3/sign",
            }
        # Even without keys, it has an entry for them.
        grant = {"prefix": reply["metadata"].get("location", ""), "config": {"s3.region": "local"}}
        return status, reply | {"config": config, "storage-credentials": [grant]}


def _page(call: Call, name: str, entries: list[Any]) -> Reply:
    start = int(call.query.get("pageToken", 0))
    return 200, {name: entries[start : start + 2], "next-page-token": str(start + 2) if entries[start + 2 :] else None}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.catalog.answer(Call(url.path, dict(parse_qsl(url.query)), self.headers, body))
        if status:
            content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *args: Any) -> None:
        pass
