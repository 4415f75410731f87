"""The processes in which `deltalake` runs. They get no credentials, and a crash in one costs one table.

One takes far longer to start than to replay a small log, so it is used again. One that has grown is stopped, so that
its memory is free before rows are read.
"""

import atexit
import json
import mmap
import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from threading import BoundedSemaphore
from typing import IO

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.errors import ContentError, SourceError

MEMORY_SHARE = 0.75
IDLE_BYTES = 48 << 20
_PROGRAM = Path(__file__).with_name("replay_process.py")
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "TMPDIR")
_RUNNING = BoundedSemaphore(capacity().scanning_threads)


class _ReplayProcess:
    def __init__(self) -> None:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "TOKIO_WORKER_THREADS": "2"}
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(0.01)
        with theirs:  # What it would write to stderr may quote a cell.
            self._process = Popen(
                [sys.executable, str(_PROGRAM)], stdin=theirs.fileno(), stdout=DEVNULL, stderr=DEVNULL, env=environment
            )

    def run(self, request: Sequence[str], files: Sequence[IO[bytes]], location: str) -> None:
        """Its memory is watched from here. A resource limit would count what its hundreds of threads only reserve."""
        most = int(MEMORY_SHARE * capacity().memory)
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [json.dumps(request).encode()], [it.fileno() for it in files])
            while True:
                if self._memory() > most:
                    raise ContentError(
                        f"{location}: its log needs more than the limit of {most >> 20} MiB; "
                        "run OPTIMIZE on the table, or give the worker a higher memory limit"
                    )
                with suppress(TimeoutError):
                    if self._socket.recv(1):
                        return
                    break
        if (status := self._process.wait()) in (-signal.SIGABRT, -signal.SIGSEGV):
            raise ContentError(f"{location}: deltalake crashed on its log; check whether its writer can read it")
        if status:
            raise SourceError(f"{location}: deltalake was stopped, with the status {status}; run again")

    def is_reusable(self) -> bool:
        return self._process.poll() is None and self._memory() <= IDLE_BYTES

    def stop(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()

    def _memory(self) -> int:
        """Its resident bytes, less those of the libraries that it shares. 0 on a system other than Linux."""
        try:
            _, resident, shared, *_ = Path(f"/proc/{self._process.pid}/statm").read_text().split()
        except OSError:
            return 0
        return (int(resident) - int(shared)) * mmap.PAGESIZE


_idle: list[_ReplayProcess] = []
os.register_at_fork(after_in_child=_idle.clear)  # or two tasks would take each other's replies


def run(request: Sequence[str], log: IO[bytes], answers: IO[bytes], location: str) -> None:
    """Have one of the processes answer a request."""
    with _RUNNING:
        process, is_kept = _take_idle() or _ReplayProcess(), False
        try:
            process.run(request, [log, answers], location)
            is_kept = process.is_reusable()
        finally:
            if is_kept:
                _idle.append(process)
            else:
                process.stop()


def _take_idle() -> _ReplayProcess | None:
    with suppress(IndexError):
        while not (process := _idle.pop()).is_reusable():
            process.stop()
        return process
    return None


@atexit.register
def stop_idle() -> None:
    while process := _take_idle():
        process.stop()
