"""Remakes `public_names.yaml` and the logs in `stored/` with the released code, which it takes from git.

Run `python -m tests.released.record` from the repository's root, once in each line's environment: what the release
writes depends on the server's version. Only times differ between two recordings.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.support.catalog import Catalog
from tests.support.proxy import Proxy

RELEASE = "f8aef80"
BUILTIN = ("metadata/types", "users", "teams", "roles", "policies", "tags", "dataQuality/testDefinitions")
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Recorder:
    """Notes each write that the server accepts, in the order that it took them."""

    def __init__(self):
        self.log, self.bot_token = [], None
        self._numbers, self._new_ids, self._lock = itertools.count(1), [], threading.Lock()

    def next_id(self):
        made = uuid.UUID(int=next(self._numbers), version=4)
        if threading.current_thread().name == "sandbox":
            self._new_ids.append(str(made))
        return made

    def forward(self, request):
        with self._lock:
            self._new_ids = []
            reply = request.forward()
            if request.method != "GET" and reply.status < 400:
                self._note(request)
            return reply

    def _note(self, request):
        body = json.loads(request.body or "null")
        if request.method == "PATCH":  # its conditions held, and they name times that will not come again
            body = [operation for operation in body if operation["op"] != "test"]
        write = {
            "by": "task" if self.bot_token in request.headers["Authorization"] else "person",
            "send": f"{request.method} {request.target.removeprefix('/api/v1')}",
            "if_match": request.headers.get("If-Match"),
            "body": body,
            "ids": self._new_ids or None,
        }
        self.log.append({key: value for key, value in write.items() if value is not None})


@contextmanager
def recording(name):
    """Gives the log and a person's view of a new sandbox, in an empty working directory."""
    from airflow_provider_omgov.sandbox.server import Sandbox
    from tests.released.half_done import LAKE_CONNECTION, SERVICE
    from tests.released.replay import LOGS, QuickCaller

    recorder = Recorder()
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(uuid, "uuid4", recorder.next_id),
        Sandbox() as sandbox,
        Proxy(sandbox.url) as proxy,
    ):
        os.chdir(folder)
        recorder.bot_token = sandbox.bot_token
        proxy.on("*", "", recorder.forward, times=-1)
        server = {"conn_type": "omgov", "host": proxy.url, "password": sandbox.bot_token}
        os.environ["AIRFLOW_CONN_OPENMETADATA_DEFAULT"] = json.dumps(server)
        os.environ["AIRFLOW_CONN_LAKE"] = json.dumps(LAKE_CONNECTION)
        admin = QuickCaller(proxy.url, sandbox.admin_token)
        builtin = {
            it["id"]: f"/{route}/name/{it['fullyQualifiedName']}"
            for route in BUILTIN
            for it in admin.ok("GET", f"/{route}?limit=1000")["data"]
        }
        yield recorder.log, Catalog(admin, SERVICE)
    used = sorted(builtin.keys() & set(ID.findall(json.dumps(recorder.log))))
    log = [*({"builtin": builtin[it], "id": it} for it in used), *recorder.log]
    text = "".join(json.dumps(it, ensure_ascii=False, separators=(",", ":")) + "\n" for it in log)
    text = text.replace(sandbox.url, "http://127.0.0.1:8585")  # in links, where the port would differ every time
    assert folder not in text, "a log must not depend on where it was recorded"
    LOGS.mkdir(parents=True, exist_ok=True)
    (LOGS / f"{name}.jsonl").write_text(text, encoding="utf-8")


def record_all():
    from tests.released import governed
    from tests.released.half_done import STORIES, ingest
    from tests.released.record_names import record_names
    from tests.released.replay import SOURCE_CHANGES

    record_names(subprocess.check_output(["git", "show", f"{RELEASE}:pyproject.toml"], text=True))
    with recording("governed") as (_, om):
        governed.history(om)
    for name, story in STORIES.items():
        with recording(name) as (log, om):
            lake = story.lake()
            ingest()
            story.curate(om)
            ingest()  # puts back the definitions that people's edits erased
            story.change(lake)
            log.append(SOURCE_CHANGES)
            ingest()


def main():
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE, "airflow_provider_omgov"])
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        sys.path.insert(0, release)
        os.environ["AIRFLOW_HOME"] = str(Path(release) / "airflow_home")
        import airflow_provider_omgov

        assert airflow_provider_omgov.__file__.startswith(release), "today's code was imported before the release"
        # With one thread, every recording has the same order of writes. This is the release's path to that class.
        capacity = "airflow_provider_omgov.model.capacity.Capacity"
        with mock.patch.multiple(capacity, waiting_threads=1, editing_threads=1):
            record_all()


if __name__ == "__main__":
    main()
