"""What every store is and gives."""

import io
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Any, Protocol

from airflow_provider_omgov.common.errors import SourceError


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
