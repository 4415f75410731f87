"""How far a partition has been consumed, as it is kept in Kafka with the committed offset."""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from airflow_provider_omgov.addons.kafka_reports.topic import Commit

MAX_NOTE = 4000
"""Brokers keep 4,096 characters with an offset."""
_MARK = "omgov/1 "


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
        return self.of(self.as_commit()) != self

    def as_commit(self) -> Commit:
        """The offset and the note to commit. What does not fit in the note counts as unread, and is read again."""
        offsets = [*sorted(self.held), self.unread]
        while True:
            content = json.dumps([self.untold, *(later - earlier for earlier, later in pairwise(offsets))])
            if len(note := _MARK + base64.b64encode(zlib.compress(content.encode())).decode()) <= MAX_NOTE:
                return offsets[0], note
            offsets = offsets[: len(offsets) * 3 // 4]
