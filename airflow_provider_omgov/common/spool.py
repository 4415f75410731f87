"""Keeps bulky values compressed, in memory while they are few, and then in a temporary file that has no name."""

import pickle
import threading
import weakref
import zlib
from collections.abc import Iterator, Mapping
from io import BytesIO
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO, Any, Generic, TypeVar

from airflow_provider_omgov.common.errors import OmgovError

MOST_IN_MEMORY = 32 * 2**20

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_LOCK = threading.Lock()


class _Spool:
    """The bytes of all of a process's values. It goes with the last of them."""

    _current: "weakref.ref[_Spool] | None" = None

    def __init__(self) -> None:
        self._file: IO[bytes] = BytesIO()

    @classmethod
    def current(cls) -> "_Spool":
        with _LOCK:
            if (spool := cls._current() if cls._current else None) is None:
                cls._current = weakref.ref(spool := cls())
            return spool

    def append(self, content: bytes) -> int:
        """Add these bytes, and return where they start."""
        with _LOCK:
            try:
                start = self._file.seek(0, SEEK_END)
                if isinstance(self._file, BytesIO) and start + len(content) > MOST_IN_MEMORY:
                    self._file = _on_disk(self._file.getvalue())
                    weakref.finalize(self, self._file.close)
                _write_all(self._file, content)
            except OSError as error:
                raise OmgovError(
                    f"A task this large needs a temporary file, which cannot be written ({error.strerror}); "
                    "set TMPDIR to a folder with room."
                ) from None
            return start

    def read(self, start: int, size: int) -> bytes:
        with _LOCK:
            self._file.seek(start)
            return self._file.read(size)


def _on_disk(content: bytes) -> IO[bytes]:
    """A temporary file with these bytes. `SpooledTemporaryFile` would lose them if the disk were full."""
    file = TemporaryFile(buffering=0)  # noqa: SIM115
    try:
        _write_all(file, content)
    except OSError:
        file.close()
        raise
    return file


def _write_all(file: IO[bytes], content: bytes) -> None:
    while content:
        content = content[file.write(content) :]


class Spooled(Generic[_Value]):
    """A value that takes about 100 bytes of memory, whatever its size. It must hold no secret and no cell."""

    __slots__ = ("_size", "_spool", "_start")

    def __init__(self, value: _Value) -> None:
        content = zlib.compress(pickle.dumps(value), level=1)
        self._spool = _Spool.current()
        self._start, self._size = self._spool.append(content), len(content)

    def load(self) -> _Value:
        """A new copy of the value."""
        return pickle.loads(zlib.decompress(self._spool.read(self._start, self._size)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spooled, (self.load(),)


class SpooledDict(Mapping[_Key, _Value]):
    """A mapping that spools its values, and gives a new copy at each look-up."""

    def __init__(self) -> None:
        self._values: dict[_Key, Spooled[_Value]] = {}

    def __setitem__(self, key: _Key, value: _Value) -> None:
        self._values[key] = Spooled(value)

    def __getitem__(self, key: _Key) -> _Value:
        return self._values[key].load()

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
