"""A folder on the worker, as a store."""

import io
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.stores.base import CheckedStream, File

WAYS_TO_A_FOLDER = 100
"""How many paths may lead to one folder. Links that lead to links can multiply them without end."""


class LocalFolder:
    """A folder on this worker, as a store."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.bucket = root.name

    @property
    def origin(self) -> str:
        return digest("file", str(self.root))

    def uri(self, key: str) -> str:
        return f"file://{self.root / key}"

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        failures: dict[str, str] = {}
        visits: Counter[Path] = Counter()

        def walk(folder: Path, base: str, ancestors: set[Path]) -> Iterator[File]:
            if (real := folder.resolve()) in ancestors:  # a link that leads back up
                return
            visits[real] += 1
            if visits[real] > WAYS_TO_A_FOLDER:
                raise ConfigurationError(
                    f"{self.uri(base)} is reached in more ways than the limit of {WAYS_TO_A_FOLDER}; remove some links"
                )
            for path in sorted(folder.iterdir()):
                key = base + os.fsencode(path.name).decode(errors="backslashreplace")  # a name need not be UTF-8
                if not key.startswith(prefix):
                    continue
                try:
                    status = path.stat()
                    if path.is_dir():
                        key += "/"
                        yield from walk(path, key, ancestors | {real})
                    elif path.is_file():
                        yield File(key, status.st_size, _stamp(status), str(path), status.st_mtime_ns // 1_000_000)
                except OSError as error:
                    failures[key] = f"file://{self.root}/{key} cannot be read ({error.strerror})"

        try:
            return list(walk(self.root, "", set())), failures
        except OSError as error:
            raise ConfigurationError(
                f"file://{self.root} cannot be listed ({error.strerror}); check uri, and that the worker can read it"
            ) from None

    @contextmanager
    def open(self, file: File, limit: int | None = None) -> Iterator[IO[bytes]]:
        try:
            with Path(file.address).open("rb") as stream:
                yield io.BufferedReader(CheckedStream(stream, file, limit, self.uri(file.key)))
        except OSError as error:
            raise _error_class(error)(f"{self.uri(file.key)} cannot be read ({error.strerror})") from None

    def read(self, file: File, start: int, size: int) -> bytes:
        try:
            with Path(file.address).open("rb") as stream:
                if _stamp(os.fstat(stream.fileno())) != file.stamp:
                    raise SourceError(f"{self.uri(file.key)} changed while it was read; run again")
                stream.seek(start)
                return stream.read(size)
        except OSError as error:
            raise _error_class(error)(f"{self.uri(file.key)} cannot be read ({error.strerror})") from None

    def write(self, key: str, content: bytes, media_type: str) -> None:
        path = self.root / key
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise _error_class(error)(
                f"{self.uri(key)} cannot be written ({error.strerror}); check its folder"
            ) from None


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def _error_class(error: OSError) -> type[ConfigurationError | SourceError]:
    """Return the error to raise. A missing permission is not worth another try."""
    return ConfigurationError if isinstance(error, PermissionError) else SourceError
