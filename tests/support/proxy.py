"""Stands between the provider and the server under test, to watch requests and to make things go wrong."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import urllib3

_POOL = urllib3.PoolManager(maxsize=16, retries=False, timeout=60)


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    upstream: str

    @property
    def path(self):
        return unquote(self.target.partition("?")[0]).removeprefix("/api/v1")

    def forward(self):
        headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Content-Length")}
        headers["Connection"] = "close"  # an idle connection could be closed by the server just as it is used
        reply = _POOL.request(self.method, self.upstream + self.target, body=self.body or None, headers=headers)
        return Reply(reply.status, reply.data, {"Content-Type": reply.headers.get("Content-Type", "")})


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, status, content):
        return cls(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


HANG_UP = Reply(0)


class Proxy:
    def __init__(self, upstream, tls=None):
        self.requests = []
        self._rules = []
        self._lock = threading.Lock()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = proxy._answer(Request(self.command, self.path, dict(self.headers), body, upstream))
                self.close_connection = reply is HANG_UP or "Content-Length" in reply.headers  # a reply cut short
                if reply is not HANG_UP:
                    self.send_response(reply.status)
                    for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply.body)

            do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = handle_any

            def log_message(self, *args):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Listener(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def on(self, method, part_of_path, answer, times=1):
        """`answer` is a Reply, or a function of the request. One that returns no Reply lets the request through."""
        self._rules.append([method, part_of_path, answer, times])

    def reset(self):
        self.requests.clear()
        self._rules.clear()

    @property
    def writes(self):
        """All but the status of the task's own run, which every run posts."""
        return [write for write in self.all_writes if not write[1].endswith("/pipelineStatus")]

    @property
    def all_writes(self):
        return [(request.method, request.path) for request in self.requests if request.method != "GET"]

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            fitting = (it for it in self._rules if it[0] in ("*", request.method) and it[1] in request.path and it[3])
            if rule := next(fitting, None):
                rule[3] -= 1
        reply = rule and (rule[2](request) if callable(rule[2]) else rule[2])
        return reply if isinstance(reply, Reply) else request.forward()


def lose_reply(request):
    request.forward()
    return HANG_UP
