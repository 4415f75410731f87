"""Reads a topic in bounded batches, and commits what has been settled."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from math import ceil
from typing import TYPE_CHECKING

from airflow_provider_omgov.addons.kafka_reports.verdicts import RecordId

if TYPE_CHECKING:
    from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic

BATCH_BYTES = 16 * 2**20
MAX_NOTE = 4000
"""Brokers keep 4,096 characters with an offset."""
_MARK = "omgov/1 "
Commit = tuple[int, str]
"""An offset, and the text that Kafka keeps with it."""


@dataclass(frozen=True)
class Message:
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    timestamp: int

    @property
    def record_id(self) -> RecordId:
        return self.partition, self.offset


@dataclass
class Position:
    """One partition's progress. Its commit is the first offset that is not done, with a note of the later ones."""

    unread: int
    held: set[int] = field(default_factory=set)
    """Earlier offsets that are neither applied nor in the dead letters."""
    untold: int = 0
    """Dead letters and lost records that no task has failed for yet."""

    @classmethod
    def of(cls, commit: Commit) -> "Position":
        offset, note = commit
        with suppress(ValueError, TypeError, zlib.error):  # any other note is another tool's, which has set the offset
            if note.startswith(_MARK):
                untold, *gaps = json.loads(zlib.decompress(base64.b64decode(note.removeprefix(_MARK))))
                if all(isinstance(it, int) and it >= 0 for it in (untold, *gaps)):
                    *held, unread = accumulate(gaps, initial=offset)
                    return cls(unread, set(held), untold)
        return cls(offset)

    @property
    def is_crowded(self) -> bool:
        """Whether more records are held than the note can list."""
        return self.of(self.as_commit()) != self

    def as_commit(self) -> Commit:
        """The offset and the note to commit. What does not fit in the note counts as unread, and is read again."""
        offsets = [*sorted(self.held), self.unread]
        while True:
            content = json.dumps([self.untold, *(later - earlier for earlier, later in pairwise(offsets))])
            if len(note := _MARK + base64.b64encode(zlib.compress(content.encode())).decode()) <= MAX_NOTE:
                return offsets[0], note
            offsets = offsets[: len(offsets) * 3 // 4]


class Cursor:
    """Reads up to the offsets that the topic had at the start, so that a busy sender cannot keep a run going."""

    def __init__(self, topic: "KafkaTopic", *, dry_run: bool) -> None:
        self.topic, self._dry_run = topic, dry_run
        self._commits = topic.committed()
        self._extents = topic.extents()
        self.untold = sum(Position.of(commit).untold for commit in self._commits.values())
        """What earlier runs gave up or found gone, and did not live to fail for."""
        self.losses: list[str] = []
        self._positions = {partition: self._start(partition, extent) for partition, extent in self._extents.items()}

    @property
    def is_drained(self) -> bool:
        return not self._unfinished()

    @property
    def is_crowded(self) -> bool:
        return any(position.is_crowded for position in self._positions.values())

    @property
    def held(self) -> set[RecordId]:
        return {(partition, offset) for partition, it in self._positions.items() for offset in it.held}

    def backlog(self) -> int:
        """How many records are held or unread, with those that have arrived since the start."""
        extents = self.topic.extents()
        return len(self.held) + sum(extents[partition].stop - it.unread for partition, it in self._positions.items())

    def next_batch(self, size: int) -> list[Message]:
        """Read a share of each partition, which keeps them in step. All count as held until they are settled."""
        batch: list[Message] = []
        partitions = self._unfinished()
        for index, partition in enumerate(partitions[:size]):
            position, stop = self._positions[partition], self._extents[partition].stop
            goal, room = len(batch) + ceil((size - len(batch)) / len(partitions[index:size])), BATCH_BYTES
            with closing(self.topic.read(partition, range(position.unread, stop))) as messages:
                for message in messages:
                    batch.append(message)
                    position.held.add(message.offset)
                    position.unread = message.offset + 1
                    if len(batch) >= goal or (room := room - _weight(message) * len(partitions)) <= 0:
                        break
                else:
                    position.unread = stop
        self.settle()  # so that after a crash the next run knows which records may be half written
        return batch

    def again(self, record_ids: Iterable[RecordId], size: int) -> Iterator[list[Message]]:
        """Read held records anew, in batches: keeping them in memory would make a run as large as its backlog."""
        waiting: dict[int, set[int]] = {}
        for partition, offset in record_ids:
            waiting.setdefault(partition, set()).add(offset)
        for partition, offsets in sorted(waiting.items()):
            while offsets:
                if batch := self._some_of(partition, offsets, size):
                    yield batch

    def settle(self, done: Iterable[RecordId] = (), rejected: Sequence[tuple[Message, str]] = ()) -> None:
        """Send the rejected records to the dead letters, and commit the offsets once the broker has them."""
        if rejected and not self._dry_run:
            self.topic.reject(rejected)
        for message, _ in rejected:
            self._positions[message.partition].held.discard(message.offset)
            self._positions[message.partition].untold += 1
        for partition, offset in done:
            self._positions[partition].held.discard(offset)
        commits = {partition: position.as_commit() for partition, position in self._positions.items()}
        if commits != self._commits and not self._dry_run:
            self.topic.commit(commits)
            self._commits = commits

    def finish(self) -> None:
        """Commit for the last time, once all the dead letters and losses are in the task's report."""
        for position in self._positions.values():
            position.untold = 0
        self._commits = {}  # Kafka forgets an offset that is not committed again within a week
        self.settle()

    def _some_of(self, partition: int, offsets: set[int], size: int) -> list[Message]:
        """Read one batch of these offsets, and remove them from `offsets`."""
        batch, room = [], BATCH_BYTES
        with closing(self.topic.read(partition, range(min(offsets), max(offsets) + 1))) as messages:
            for message in (it for it in messages if it.offset in offsets):
                batch.append(message)
                offsets.remove(message.offset)
                if len(batch) >= size or (room := room - _weight(message)) <= 0:
                    return batch
        if offsets:
            self.losses.append(f"{len(offsets)} held records of partition {partition} were compacted away")
            self._positions[partition].held -= offsets
            self._positions[partition].untold += len(offsets)
            offsets.clear()
        return batch

    def _unfinished(self) -> list[int]:
        left = {partition: self._extents[partition].stop - it.unread for partition, it in self._positions.items()}
        return sorted((partition for partition in left if left[partition] > 0), key=left.__getitem__)

    def _start(self, partition: int, extent: range) -> Position:
        if partition not in self._commits:
            return Position(extent.start)
        position = Position.of(self._commits[partition])
        if position.unread > extent.stop:
            self.losses.append(f"partition {partition} ends before its committed offset, so it is read from its start")
            return Position(extent.start, untold=position.untold + 1)
        kept = {offset for offset in position.held if offset >= extent.start}
        if lost := len(position.held - kept) + max(extent.start - position.unread, 0):
            self.losses.append(f"Kafka deleted {lost} records of partition {partition} before they were applied")
        return Position(max(position.unread, extent.start), kept, position.untold + lost)


def _weight(message: Message) -> int:
    return len(message.value) + len(message.key or b"")
