"""A Kafka topic, in terms that need no Kafka client."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Message:
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    timestamp: int


Commit = tuple[int, str]
"""An offset, and the text that Kafka keeps with it."""


class Topic(Protocol):
    name: str
    dead_letters: str

    def extents(self) -> dict[int, range]:
        """The offsets that each partition has now."""

    def committed(self) -> dict[int, Commit]:
        """The commit of each partition that has one."""

    def read(self, partition: int, offsets: range) -> Generator[Message, None, None]:
        """Yield every message in the range. Trouble raises an error, and never ends it early."""

    def commit(self, commits: Mapping[int, Commit]) -> None: ...

    def reject(self, letters: Sequence[tuple[Message, str]]) -> None:
        """Send messages to the dead letters, each with its reason, and wait until the broker has them all."""
