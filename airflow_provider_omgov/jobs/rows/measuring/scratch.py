"""Temporary files that have no name in any folder.

They hold unmasked rows. The operating system frees such a file when its process ends, however that happens.
"""

import io
import os
import threading
from tempfile import TemporaryFile
from typing import IO, Any

import duckdb
from fsspec import AbstractFileSystem


def descriptor_path(file: IO[bytes]) -> str:
    """A path that opens the file, in this process and in a child that inherits it."""
    return f"/dev/fd/{file.fileno()}"


def spill_to_scratch(database: duckdb.DuckDBPyConnection) -> None:
    """Make DuckDB keep in such files what does not fit in its memory."""
    database.register_filesystem(_SpillFolder())
    database.execute("SET temp_directory = 'scratch://spill'")


class _SpillFolder(AbstractFileSystem):
    """One folder of nameless files. DuckDB can encrypt its own, but only with an extension that it must download."""

    protocol = "scratch"
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, IO[bytes]] = {}

    def _open(self, path: str, mode: str = "rb", **options: Any) -> "_Handle":
        # Whatever the mode, nothing is cut off: to shorten a file, DuckDB opens it again for writing.
        if path not in self._files:
            self._files[path] = TemporaryFile(buffering=0)  # noqa: SIM115
        return _Handle(self._files[path])

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        if file := self._files.get(name):
            return {"name": name, "type": "file", "size": os.fstat(file.fileno()).st_size}
        if name == "spill":
            return {"name": name, "type": "directory", "size": 0}
        raise FileNotFoundError(path)

    def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        return [self.info(name) if detail else name for name in list(self._files)]

    def rm(self, path: str, recursive: bool = False, maxdepth: int | None = None) -> None:
        if file := self._files.pop(self._strip_protocol(path), None):
            file.close()


class _Handle(io.RawIOBase):
    """An open file with a position for each thread. DuckDB's threads share a handle, and seek before each use."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._positions: dict[int, int] = {}

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def seek(self, position: int, whence: int = 0) -> int:
        self._positions[threading.get_ident()] = position
        return position

    def read(self, size: int = -1) -> bytes:
        data = os.pread(self._file.fileno(), size, self.tell())
        self.seek(self.tell() + len(data))
        return data

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:  # a disk that fills up first takes a part, and then raises
            written = os.pwrite(self._file.fileno(), rest, self.tell())
            self.seek(self.tell() + written)
            rest = rest[written:]
        return len(data)
