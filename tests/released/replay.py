"""Puts a new sandbox into a state that the release left, by sending it the recorded writes again.

A log in `stored/<server version>/` has one JSON object a line:

- `{"builtin": route, "id": id}` gives the id that an entity of every new server had during the recording.
- `{"by": "task" or "person", "send": "METHOD path", "if_match": ..., "body": ..., "ids": [...]}` is a write, with the
  ids of what it made.
- `{"note": "the source changes"}` comes before the writes of the run that tests cut short.
"""

import json
import uuid
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from unittest import mock

from airflow_provider_omgov.sandbox.server import Sandbox
from tests.support.caller import Answer, Caller

SERVER = ".".join(Sandbox.version.split(".")[:2])
LOGS = Path(__file__).with_name("stored") / SERVER
SOURCE_CHANGES = {"note": "the source changes"}


class QuickCaller(Caller):
    """Keeps its connection open, because these tests send many thousand requests."""

    def __init__(self, url, token):
        super().__init__(url, token)
        self.connection = HTTPConnection(url.removeprefix("http://"), timeout=60)

    def __call__(self, method, path, body=None, headers=None):
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind, **(headers or {})}
        self.connection.request(method, f"/api/v1{path}", None if body is None else json.dumps(body).encode(), headers)
        reply = self.connection.getresponse()
        return Answer(reply.status, reply.read().decode())


def read_log(name):
    return [json.loads(line) for line in (LOGS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def kill_points(log):
    """The lengths at which the log can end: before the last run, and after each of its writes to the catalog."""
    start = log.index(SOURCE_CHANGES)
    return [at + 1 for at in range(start, len(log)) if not log[at].get("send", "").endswith("/pipelineStatus")]


@contextmanager
def replayed(log):
    """Gives a new sandbox that has taken these writes, and a caller who is its admin."""
    with Sandbox() as sandbox:
        person, task = (QuickCaller(sandbox.url, token) for token in (sandbox.admin_token, sandbox.bot_token))
        builtin = {it["id"]: person.ok("GET", it["builtin"])["id"] for it in log if "builtin" in it}
        for write in (it for it in log if "send" in it):
            _send(task if write["by"] == "task" else person, write, builtin)
        task.connection.close()
        try:
            yield sandbox, person
        finally:
            person.connection.close()


def _send(caller, write, builtin):
    """New entities get the ids that they had, because stored state holds digests of ids."""
    text = json.dumps([write["send"], write.get("body")])
    for recorded, present in builtin.items():
        text = text.replace(recorded, present)
    request, body = json.loads(text)
    ids, any_id = [uuid.UUID(it) for it in write.get("ids", ())], uuid.uuid4
    with mock.patch.object(uuid, "uuid4", side_effect=lambda: ids.pop(0) if ids else any_id()):
        reply = caller(*request.split(" "), body, {"If-Match": write["if_match"]} if "if_match" in write else None)
    assert reply.ok, f"the sandbox no longer takes the recorded {request}: {reply.text}"
    assert not ids, f"the sandbox did not take its new ids for {request} from uuid.uuid4()"
