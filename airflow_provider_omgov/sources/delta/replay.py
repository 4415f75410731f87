"""Has `deltalake` replay a log, in a process of its own.

That process gets no credentials, a crash in it costs one table, and its memory is free again before rows are read.
"""

import errno
import json
import mmap
import os
import re
import signal
import sys
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory, TemporaryFile
from threading import BoundedSemaphore
from typing import IO, Any, Literal

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.errors import ContentError, OmgovError, SourceError
from airflow_provider_omgov.sources.decoding.files import read_ahead
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.stores import File

MEMORY_SHARE = 0.75
_PROGRAM = Path(__file__).with_name("replay_process.py")
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "TMPDIR")
_RUNNING = BoundedSemaphore(capacity().scanning_threads)
_REQUEST_BYTES = 8 << 20
_ABOUT_THE_DEFINITION = re.compile(
    r"Kernel error: ((Unsupported|Invalid protocol|Schema error|DataType|Found duplicate|Max catalog version).{,200})"
)


def replay(folder: TableFolder, files: Sequence[File], wanted: Literal["definition", "files"]) -> Iterator[Any]:
    """What `deltalake` finds in a log that has only these files: its one definition, or each of its live files."""
    try:
        with TemporaryFile() as log, TemporaryFile() as answers, TemporaryDirectory(prefix="omgov-delta-") as view:
            _pack(folder, files, log)
            _run([view, wanted], log, answers, folder.location)
            answers.seek(0)
            for answer in map(json.loads, answers):
                if "error" in answer:
                    raise _refusal(folder.location, answer)
                yield answer
    except OSError as error:
        raise _worker_error(folder.location, error.errno or errno.EIO) from None


def _pack(folder: TableFolder, files: Sequence[File], into: IO[bytes]) -> None:
    archive = tarfile.TarFile(fileobj=into, mode="w", copybufsize=_REQUEST_BYTES)
    with archive, closing(read_ahead(folder.store, files)) as fetched:
        for file, stored in zip(files, fetched, strict=True):
            member = tarfile.TarInfo(folder.path_of(file))
            member.size = file.size
            archive.addfile(member, stored)
    into.seek(0)


def _run(arguments: Sequence[str], log: IO[bytes], answers: IO[bytes], location: str) -> None:
    """Its memory is watched from here. A resource limit would count what its hundreds of threads only reserve."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "TOKIO_WORKER_THREADS": "2"}
    command, most = [sys.executable, str(_PROGRAM), *arguments], int(MEMORY_SHARE * capacity().memory)
    # What it would write to stderr may quote a cell.
    with _RUNNING, Popen(command, stdin=log, stdout=answers, stderr=DEVNULL, env=environment) as process:
        try:
            while process.poll() is None:
                if _memory_of(process.pid) > most:
                    raise ContentError(
                        f"{location}: its log needs more than the limit of {most >> 20} MiB; "
                        "run OPTIMIZE on the table, or give the worker a higher memory limit"
                    )
                time.sleep(0.01)
        finally:
            process.kill()
    if process.returncode in (-signal.SIGABRT, -signal.SIGSEGV):
        raise ContentError(f"{location}: deltalake crashed on its log; check whether its writer can read it")
    if process.returncode:
        raise SourceError(f"{location}: deltalake was stopped, with the status {process.returncode}; run again")


def _memory_of(process_id: int) -> int:
    """Its resident bytes, or 0 on a system other than Linux."""
    try:
        return int(Path(f"/proc/{process_id}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def _refusal(location: str, failure: dict[str, Any]) -> OmgovError:
    """`deltalake`'s own words are shown only where they are about the protocol or the schema. Others quote cells."""
    if failure["errno"]:
        return _worker_error(location, failure["errno"])
    if shown := _ABOUT_THE_DEFINITION.match(failure["message"]):
        return ContentError(f"{location}: deltalake refuses it ({shown[1]}); exclude it, or try a later deltalake")
    return ContentError(
        f"{location}: its log could not be decoded ({failure['error']}); check whether its writer can read it"
    )


def _worker_error(location: str, number: int) -> OmgovError:
    step = "write a checkpoint, or raise `ulimit -n`" if number == errno.EMFILE else "check the worker, and run again"
    return SourceError(f"{location}: this worker could not hold its log ({os.strerror(number)}); {step}")
