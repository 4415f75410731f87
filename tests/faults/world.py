"""A sandbox of its own, without a socket, whose contents can be put back as they were."""

import asyncio
import copy
import json
import threading

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.seed import seed
from airflow_provider_omgov.sandbox.server import App
from airflow_provider_omgov.sandbox.store import EntityStore
from airflow_provider_omgov.sandbox.tokens import issue_token
from tests.support.caller import Answer, Caller
from tests.support.proxy import Reply

URL = "http://127.0.0.1"


class World:
    def __init__(self, version=None):
        self.store, self.version = EntityStore(URL), releases.resolve(version)
        with releases.posing_as(self.version):
            seed(self.store)
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self.admin = self.caller("admin")
        self.bot = self.caller("ingestion-bot")
        self.expired_token = issue_token(self.store, self.store.get_by_name("user", "admin"), -1)

    def close(self):
        self._loop.close()

    def caller(self, name):
        return Insider(self, issue_token(self.store, self.store.get_by_name("user", name)))

    def copy_of(self, store):
        shared = [*KINDS.values(), *(entity.doc for entity in store.by_id.values() if _is_built_in(entity))]
        return copy.deepcopy(store, {id(it): it for it in shared})

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        scope = {"type": "http", "method": method, "path": path, "raw_path": path.encode()}
        scope["query_string"] = query.encode()
        scope["headers"] = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        sent = {}

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            sent.update(message)

        with self._lock:
            self._loop.run_until_complete(App(self.store, 0, self.version)(scope, receive, send))
        return Reply(sent["status"], sent["body"], {"Content-Type": "application/json"})


def _is_built_in(entity):
    return entity.kind.name == "testDefinition"  # the bulk of a new sandbox, and nothing edits them


class Insider(Caller):
    """Reaches the REST API past the proxy."""

    def __init__(self, world, token):
        super().__init__(URL, token)
        self._world = world

    def __call__(self, method, path, body=None, headers=None):
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind, **(headers or {})}
        reply = self._world.answer(method, f"/api/v1{path}", headers, json.dumps(body).encode())
        return Answer(reply.status, reply.body.decode())
