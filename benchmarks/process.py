"""Times a whole process, counts its requests and finds its peak memory. Linux only."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).with_name("processes")
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Measure:
    seconds: float
    requests: int = 0
    writes: int = 0
    """Without the status of the run itself, which is no entity."""
    mebibytes: float = 0
    last_line: str = ""
    cpu_seconds: float = 0
    """Its own, without the servers'."""

    def __str__(self):
        parts = [
            f"{self.seconds:.3g} s" if self.seconds < 100 else f"{self.seconds:.0f} s",
            self.cpu_seconds and f"{self.cpu_seconds:.1f} s of CPU",
            self.requests and f"{self.requests:,} requests",
            self.mebibytes and f"{self.mebibytes:.0f} MiB",
        ]
        return ", ".join(filter(None, parts))


def measure(python, script, arguments, environment, folder):
    notes, log = folder / "requests", folder / "log"
    command = [python, SCRIPTS / "counted.py", notes, SCRIPTS / f"{script}.py", *arguments]
    started, spent, peak = time.monotonic(), _cpu_of_children(), 0
    with log.open("w") as out, subprocess.Popen(command, env=environment, cwd=folder, stdout=out, stderr=out) as run:
        while run.poll() is None:
            peak = max(peak, _memory(run.pid, "VmHWM"), sum(_memory(pid, "VmRSS") for pid in _family(run.pid)))
            time.sleep(_POLL_SECONDS)
    seconds, lines = time.monotonic() - started, log.read_text().splitlines() or [""]
    if run.returncode:
        raise SystemExit("\n".join([*lines[-40:], f"{script}.py ended with {run.returncode}."]))
    requests = notes.read_text().splitlines()
    writes = [it for it in requests if not it.startswith("GET ") and not it.endswith("/pipelineStatus")]
    return Measure(seconds, len(requests), len(writes), peak, lines[-1], _cpu_of_children() - spent)


def _cpu_of_children():
    """Only those that have ended count, so the sandbox does not."""
    times = os.times()
    return times.children_user + times.children_system


def _memory(pid, field):
    with suppress(OSError, IndexError):  # it has just ended
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024
    return 0


def _family(pid):
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from _family(child)
