"""A private Airflow: its own home, settings and database, in processes that end when it does."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import requests
from cryptography.fernet import Fernet
from typing_extensions import Self

from airflow_provider_omgov.common.errors import OmgovError

_USERS_OWN = ("AIRFLOW", "_AIRFLOW", "AWS_", "OPENLINEAGE", "PYICEBERG_")
_START_SECONDS = 300


@dataclass(frozen=True)
class TaskOutcome:
    """How a task instance ended."""

    task_id: str
    state: str
    tries: int
    xcoms: dict[str, Any]

    @property
    def report(self) -> dict[str, Any]:
        return self.xcoms.get("return_value", {})


class Deployment:
    """Runs the DAGs in `home/dags`. All that Airflow prints goes to `log`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.log = home / "airflow.log"
        self.password = secrets.token_urlsafe(9)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(_USERS_OWN)} | {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "0",
            "AIRFLOW__CORE__FERNET_KEY": Fernet.generate_key().decode(),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": "us-east-1",
            "PYTHONUTF8": "1",
        }
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        """Start the runner, and return at once: it makes the database in the background."""
        self._runner, theirs = Pipe()
        self._ready = False
        with theirs:
            self._start("runner", f"{__package__}.runner", stdin=theirs.fileno())
        return self

    def __exit__(self, *_: object) -> None:
        # Nothing in the home is kept, so there is nothing to shut down gently.
        for process in self._processes.values():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._runner.close()

    def connect(self, conn_id: str, **fields: Any) -> None:
        """Add a connection, for later runs and for servers that have not started yet."""
        self.environment[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(fields)

    def run(self, dag_id: str, **conf: Any) -> list[TaskOutcome]:
        """Run a DAG to its end, as `airflow dags test` does."""
        self._await_database()
        self._runner.send((self.environment, dag_id, conf))
        return self._receive()

    def serve(self, *components: str, port: int = 0) -> str:
        """Start the API server, the scheduler and other components, and give the web UI's URL."""
        self._await_database()
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        url = self.environment["AIRFLOW__API__BASE_URL"] = f"http://127.0.0.1:{port}"
        self.environment["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
        (self.home / "passwords.json").write_text(json.dumps({"admin": self.password}))
        self._start("api-server", "airflow", "api-server", "--host=127.0.0.1", f"--port={port}", "--workers=1")
        for name in ("scheduler", *components):
            # Log servers listen on every interface, and the API server can read these logs from disk.
            self._start(name, "airflow", name, *["--skip-serve-logs"] * (name != "dag-processor"))
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(url):
            if time.monotonic() > deadline:
                raise OmgovError(f"Airflow's servers did not start in {_START_SECONDS} s.")
            self.watch()
        return url

    def watch(self) -> None:
        """Wait a moment, and fail if a process has ended."""
        time.sleep(0.5)
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise OmgovError(f"Airflow's {name} stopped.")

    def _start(self, name: str, *words: str, stdin: int = subprocess.DEVNULL) -> None:
        with self.log.open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-u", "-m", *words],
                cwd=self.home,
                env=self.environment,
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _await_database(self) -> None:
        self._ready = self._ready or bool(self._receive())

    def _receive(self) -> Any:
        try:
            return self._runner.recv()
        except (EOFError, ConnectionError):
            raise OmgovError("Airflow stopped unexpectedly.") from None


def _is_healthy(url: str) -> bool:
    with requests.Session() as session, suppress(requests.RequestException):
        session.trust_env = False  # a proxy cannot reach loopback
        return session.get(f"{url}/api/v2/monitor/health", timeout=5).json()["scheduler"]["status"] == "healthy"
    return False
