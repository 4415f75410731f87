"""A stored file that decoders can seek in."""

import io
import os
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.sources.stores import File, Store


class RangedFile(io.RawIOBase):
    """Each read is one request for just that range, unless the last request's range holds it."""

    def __init__(self, store: Store, file: File) -> None:
        self._store, self._file, self._position = store, file, 0
        self.location = store.uri(file.key)
        self._failure: OmgovError | None = None
        self._kept_from, self._kept = 0, b""

    def load(self) -> None:
        """Fetch all of the file now, so that no read needs a request."""
        self._range(0, self._file.size)

    def check(self) -> None:
        """Raise the error of any read that has failed. A decoder may have swallowed it, or made it one of its own."""
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        self.check()
        left = self._file.size - self._position
        size = left if size is None or size < 0 else min(size, left)  # a footer may claim any size
        try:
            data = self._range(self._position, size) if size > 0 and self._position >= 0 else b""
        except OmgovError as error:
            self._failure = error
            raise
        self._position += len(data)
        return data

    def _range(self, start: int, size: int) -> bytes:
        if not self._kept_from <= start <= self._kept_from + len(self._kept) - size:
            self._kept_from, self._kept = start, self._store.read(self._file, start, size)
        return self._kept[start - self._kept_from : start - self._kept_from + size]

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
