"""A workbook's sheets as compressed rows in memory.

A process with limits decodes all sheets in one pass. Only one runs at a time, so threads do not multiply its memory.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.files.workbooks import decoding
from airflow_provider_omgov.sources.files.workbooks.decoding import sheets
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import Merge, SheetRow
from airflow_provider_omgov.sources.stores import File, Store

TOP, HEAD, WHOLE = 1, 17, sys.maxsize
"""How many chunks of each sheet to decode. The first holds the top rows, and each other about 256,000 characters."""
_KEPT_BYTES = 32 * 2**20
_KEPT_WORKBOOKS = 256
_RESTARTS = 8
_BLOCK_BYTES = 8 * 2**20
_TOO_LARGE = (
    f"needs more than the limit of {sheets.MEMORY_BYTES >> 20} MiB of memory; "
    "clear any cells far from its table, save it as .xlsx, split it, or exclude it"
)
_START = f"""
import importlib.util, runpy, sys
name = "{decoding.__name__.partition(".")[0]}"
sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
runpy.run_module("{decoding.__name__}", run_name="__main__")
"""
"""Runs the decoder without the package's own imports, which would take longer than most workbooks do."""
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


@dataclass
class PackedSheet:
    skipped: str | None
    chunks: list[bytes] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    is_cut: bool = False
    problem: str | None = None

    def rows(self, chunks: int) -> Iterator[SheetRow]:
        for chunk in self.chunks[:chunks]:
            yield from map(SheetRow._make, json.loads(zlib.decompress(chunk)))


@dataclass
class _Decoded:
    depth: int
    sheets: dict[str, PackedSheet] = field(default_factory=dict)
    size: int = 0
    problem: str | None = None

    def has(self, depth: int, name: str | None) -> bool:
        return self.depth >= depth or (name in self.sheets and not self.sheets[name].is_cut)


_kept: dict[tuple[str, File, str], _Decoded] = {}
_decoding = threading.Lock()


def read_sheets(
    store: Store, file: File, depth: int, name: str | None = None, decimal: str = "."
) -> dict[str, PackedSheet]:
    """Every sheet, with at least `depth` chunks of the named one, if it has so many."""
    key = (store.origin + store.uri(file.key), file, decimal)
    if not ((found := _kept.get(key)) and found.has(depth, name)):
        with _decoding:
            if not ((found := _kept.get(key)) and found.has(depth, name)):
                _kept.pop(key, None)
                while len(_kept) >= _KEPT_WORKBOOKS or sum(it.size for it in _kept.values()) > _KEPT_BYTES:
                    del _kept[next(iter(_kept))]
                found = _kept[key] = _decode(store, file, depth, decimal)
    if found.problem:
        raise ContentError(f"{store.uri(file.key)}: {found.problem}")
    return found.sheets


def _decode(store: Store, file: File, depth: int, decimal: str) -> _Decoded:
    if file.size > sheets.FILE_BYTES:
        return _Decoded(
            depth, problem=f"is larger than the limit of {sheets.FILE_BYTES >> 20} MiB; split or exclude it"
        )
    seconds = sheets.SECONDS + (sheets.SECONDS_A_MIB * file.size >> 20)
    request = {"size": file.size, "chunks": depth, "decimal": decimal, "seconds": seconds}
    found = _Decoded(depth)
    for _ in range(_RESTARTS):  # calamine aborts if memory runs out, which must cost only the sheet that it was at
        first = len(found.sheets)
        status = _run_decoder(request | {"first": first}, store, file, found)
        if status is None:
            return _Decoded(depth, problem=found.problem) if found.problem else found
        if status == -signal.SIGXCPU:
            return _Decoded(depth, problem=f"takes more than the limit of {seconds} s for its size; exclude it")
        if status not in (-signal.SIGABRT, -signal.SIGSEGV):
            raise SourceError(f"{store.uri(file.key)}: its decoder was stopped, with the status {status}; run again")
        if len(found.sheets) == first:
            break
        next(reversed(found.sheets.values())).problem = _TOO_LARGE
    return _Decoded(depth, problem=_TOO_LARGE)


def _run_decoder(request: dict[str, object], store: Store, file: File, found: _Decoded) -> int | None:
    """Returns the process's status if it stopped before the end."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    command, pipe = [sys.executable, "-c", _START], subprocess.PIPE
    # What it would write to stderr may quote a cell.
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, cwd="/")
    with suppress(BrokenPipeError), process:
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(json.dumps(request).encode() + b"\n")
            for start in range(0, file.size, _BLOCK_BYTES):
                size = min(_BLOCK_BYTES, file.size - start)
                if len(block := store.read(file, start, size)) != size:
                    raise SourceError(f"{store.uri(file.key)} ended before its listed size; run again")
                process.stdin.write(block)
            process.stdin.flush()
            if _receive(process.stdout, found):
                return None
            process.wait()
        finally:
            process.kill()
    return process.returncode


def _receive(replies: IO[bytes], found: _Decoded) -> bool:
    """Keep what the decoder sends. Returns whether it came to an end."""
    sheet = PackedSheet(None)
    while (line := replies.readline()).endswith(b"\n"):
        message = json.loads(line)
        content = replies.read(message["size"])
        found.size += len(line) + len(content)
        if found.size > sheets.PACKED_BYTES:
            found.problem = f"holds more than the limit of {sheets.PACKED_BYTES >> 20} MiB of compressed text; split it"
            return True
        match message:
            case {"sheet": name, "skipped": why}:
                sheet = found.sheets[name] = PackedSheet(why)
            case {"chunk": _}:
                sheet.chunks.append(content)
            case {"is_cut": is_cut, "merges": merges}:
                sheet.is_cut, sheet.merges = is_cut, merges
            case {"problem": problem}:
                sheet.problem = problem
            case {"done": problem}:
                found.problem = problem
                return True
    return False
