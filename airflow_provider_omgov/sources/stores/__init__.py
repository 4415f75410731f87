"""Where files live: a local folder or an S3 bucket. The bucket has its own module, as botocore is slow to import."""

import io
import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import unquote

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, SourceError

Connect = Callable[[str], Any]
"""Makes the client for a bucket, given the bucket's URI."""
WAYS_TO_A_FOLDER = 100
"""How many paths may lead to one folder. Links that lead to links can multiply them without end."""


@dataclass(frozen=True)
class File:
    key: str
    size: int
    stamp: str
    """A value that changes with the content."""
    address: str
    """What its store opens."""
    modified: int = 0
    """When it was last written, in milliseconds since 1970."""


class Store(Protocol):
    bucket: str

    @property
    def origin(self) -> str: ...

    def uri(self, key: str) -> str: ...

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        """The files whose keys start so, and what could not be listed, with the reason. A folder ends in a slash."""

    def open(self, file: File, limit: int | None = None) -> AbstractContextManager[IO[bytes]]:
        """A stream of the file. With a limit, it need not hold more than that many bytes.

        Reading fails if the stream ends before the size that the listing gave.
        """

    def read(self, file: File, start: int, size: int) -> bytes:
        """A range of the file, cut at its listed size, in one request. It fails if the file has changed since."""

    def write(self, key: str, content: bytes, media_type: str) -> None:
        """Write a file atomically: readers see the old content or the new, never a part."""


class CheckedStream(io.RawIOBase):
    """A stream that fails if it ends before the file's listed size. A reply with no length would just seem to end."""

    def __init__(self, stream: IO[bytes], file: File, limit: int | None, uri: str) -> None:
        self._stream, self._missing, self._uri = stream, min(file.size, limit or file.size), uri

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(len(buffer))
        self._missing -= len(block)
        if not block and self._missing > 0:
            raise SourceError(f"{self._uri} ended before its listed size, as it broke off or was replaced; run again")
        buffer[: len(block)] = block
        return len(block)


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


def locate(uri: str, connect: Connect, is_file: Callable[[str], bool]) -> tuple[Store, str]:
    """The store of a URI, and the path inside it. `is_file` tells by its name whether a last part could be a file."""
    # Not urlsplit: "?" and "#" are ordinary characters in a key.
    scheme, _, rest = str(uri).partition("://")
    if scheme.lower() in ("s3", "s3a"):
        bucket, _, key = rest.partition("/")
        if bucket and not {"@", ":"} & set(bucket):
            from airflow_provider_omgov.sources.stores.s3 import S3Bucket

            return S3Bucket(bucket, partial(connect, f"s3://{bucket}")), key
    elif scheme.lower() == "file" and rest.startswith("/"):
        path = Path(os.path.normpath(rest if os.path.lexists(rest) else unquote(rest)))
        single = not os.path.isdir(path) and not rest.endswith("/") and is_file(path.name)  # noqa: PTH112 (never raises)
        folder = path.parent if single else path
        if folder.name:
            return LocalFolder(folder), path.name if single else ""
    # The value is not repeated: a mistaken URI may hold a password.
    raise ConfigurationError("uri must be s3://bucket/prefix or file:///absolute/folder")


def read_whole(uri: str, connect: Connect, limit: int) -> bytes:
    store, key = locate(uri, connect, is_file=lambda name: True)
    if (file := next((it for it in store.files(key)[0] if it.key == key), None) if key else None) is None:
        raise ConfigurationError(f"{uri} is not a file that this worker can see.")
    if file.size > limit:
        raise ConfigurationError(f"{uri} is larger than the limit of {limit >> 20} MiB; split it.")
    with store.open(file) as stream:
        return stream.read()


class Folder:
    """A folder that a task writes to. It need not exist yet."""

    def __init__(self, uri: str, connect: Connect) -> None:
        self._store, path = locate(uri, connect, is_file=lambda name: False)
        self._prefix = path.rstrip("/") + "/" if path else ""

    def uri(self, name: str) -> str:
        return self._store.uri(self._prefix + name)

    def names(self) -> set[str]:
        if isinstance(self._store, LocalFolder) and not os.path.lexists(self._store.root):
            return set()
        files, failures = self._store.files(self._prefix)
        if failures:
            raise SourceError(min(failures.values()))
        return {file.key.removeprefix(self._prefix) for file in files}

    def write(self, name: str, text: str, media_type: str = "text/plain") -> None:
        self._store.write(self._prefix + name, text.encode(errors="replace"), f"{media_type}; charset=utf-8")
