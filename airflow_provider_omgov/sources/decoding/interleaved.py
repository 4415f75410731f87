"""Serves a decoder that reads many ranges of one file in turn, each a little at a time."""

import io
import os
from dataclasses import dataclass
from threading import Lock
from typing import Any

_MOST_AHEAD = 4 << 20
_MOST_HELD = 64 << 20
_MOST_RANGES = 4096


@dataclass(frozen=True)
class _Range:
    done: int = 0
    ahead: memoryview = memoryview(b"")  # noqa: RUF009 (it cannot change)


class InterleavedFile(io.RawIOBase):
    """A read that carries on from an earlier one fetches as much again as its range has given, to save requests.

    Once closed, it refuses every read and leaves its source alone, even if the decoder's threads go on.
    """

    def __init__(self, source: Any) -> None:
        self._source, self._size, self._position = source, source.seek(0, os.SEEK_END), 0
        self._ranges: dict[int, _Range] = {}  # by where each goes on, the longest unused first
        self._held, self._lock = 0, Lock()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            if self.closed:
                raise ValueError("the file is closed")
            left = max(0, self._size - self._position)
            size, known = left if size < 0 else min(size, left), self._take(self._position)
            data = known.ahead
            if len(data) < size:
                self._source.seek(self._position + len(data))
                more = min(size + min(known.done, _MOST_AHEAD), left) - len(data)
                data = memoryview(bytes(data) + self._source.read(more))
            self._position += size
            self._keep(_Range(known.done + size, data[size:] if len(data) > size else _Range.ahead))
            return bytes(data[:size])

    def close(self) -> None:
        with self._lock:
            self._ranges.clear()
            super().close()

    def _take(self, position: int) -> _Range:
        found = self._ranges.pop(position, _Range())
        self._held -= len(found.ahead)
        return found

    def _keep(self, rest: _Range) -> None:
        self._take(self._position)
        self._ranges[self._position] = rest
        self._held += len(rest.ahead)
        while self._held > _MOST_HELD or len(self._ranges) > _MOST_RANGES:
            self._take(next(iter(self._ranges)))
