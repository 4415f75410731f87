from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Protocol


@dataclass(frozen=True)
class File:
    key: str
    size: int
    stamp: str
    """Changes with the content."""
    address: str
    """What its store opens."""
    modified: int = 0
    """Milliseconds since 1970."""


class Store(Protocol):
    bucket: str

    @property
    def origin(self) -> str: ...

    def uri(self, key: str) -> str: ...

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        """The files whose keys start so, and what could not be listed, with the reason. A folder ends in a slash."""

    def open(self, file: File, limit: int | None = None) -> AbstractContextManager[IO[bytes]]:
        """A stream of the file. With a limit, it need not hold more than that many bytes."""

    def write(self, key: str, content: bytes, media_type: str) -> None:
        """Readers see the old file or the new one, never a part."""
