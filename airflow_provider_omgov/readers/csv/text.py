"""From a stream of bytes to lines of text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from airflow_provider_omgov.readers.csv.charsets import UTF_16_MARKS, detect_encoding
from airflow_provider_omgov.readers.csv.limits import HEAD_BYTES, ROW_CHARACTERS, UnreadableError

# A decoder works in blocks, so its own error cannot say which line is bad. No valid text holds a lone surrogate.
_BAD_BYTES = "\udcff"
codecs.register_error("omgov-mark", lambda error: (_BAD_BYTES, error.end))  # type: ignore[attr-defined]


class Text:
    """A file's head, which can be read many times, and then the whole of it, once."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        magic, stream = _peek(stream, 2)
        self.compressed = magic == b"\x1f\x8b"  # not by name: some uploads are unpacked on the way
        with _unpacking():
            head, self._stream = _peek(gzip.open(stream) if self.compressed else stream, HEAD_BYTES + 1)  # type: ignore[arg-type]  # noqa: SIM115
        self.is_cut = len(head) > HEAD_BYTES
        self.head = _whole_lines(head[:HEAD_BYTES], encoding) if self.is_cut else head
        self.encoding = encoding or detect_encoding(self.head)

    def head_lines(self) -> "Lines":
        return Lines(io.BytesIO(self.head), self.encoding, is_cut=self.is_cut)

    def all_lines(self) -> "Lines":
        return Lines(self._stream, self.encoding)


class Lines:
    """Lines one by one. Between two of them, a block of many can be taken, and what was of no use put back."""

    def __init__(self, stream: IO[bytes], encoding: str, *, is_cut: bool = False) -> None:
        self._is_cut = is_cut
        self.number = 0
        """Of the last line that was given out."""
        self._text = io.TextIOWrapper(stream, encoding, errors="omgov-mark", newline="")
        self._wrong = f"is not {encoding} text; set encoding, or repair the file if it mixes several"
        self._returned, self._waiting = io.StringIO(), 0

    def __iter__(self) -> Iterator[str]:
        with self._decoding():
            while line := (self._returned if self._waiting else self._text).readline(ROW_CHARACTERS + 1):
                self.number += 1
                self._waiting = self._waiting and self._waiting - len(line)
                if _BAD_BYTES in line:
                    raise UnreadableError(self._wrong, self.number)
                if not self._is_cut or line.endswith(("\n", "\r")):
                    yield line.lstrip("\ufeff") if self.number == 1 else line

    def take(self, characters: int) -> str:
        """About so many characters, to the end of a line. Nothing while lines that were put back are unread."""
        with self._decoding():
            return "" if self._waiting else self._text.read(characters) + self._text.readline(ROW_CHARACTERS + 1)

    def put_back(self, block: str, used: int) -> None:
        """All but the first `used` characters, whose lines must end in line feeds."""
        self.number += block.count("\n", 0, used)
        self._returned, self._waiting = io.StringIO(block[used:], newline=""), len(block) - used

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            with _unpacking():
                yield
        except UnicodeError:  # UTF-16 asks for its mark without going through the handler
            raise UnreadableError(self._wrong, self.number + 1) from None


def _whole_lines(head: bytes, encoding: str | None) -> bytes:
    """Half a character at the end would rule out the right encoding."""
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if not end:
        raise UnreadableError(f"does not end within the limit of {HEAD_BYTES >> 20} MiB; exclude the file", 1)
    if head.startswith(UTF_16_MARKS) or (encoding or "").startswith("utf-16"):
        end += end % 2
    return head[:end]


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableError("its gzip data is damaged or cut short; upload it again") from None


def _peek(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that still starts with them."""
    start = bytearray()
    while len(start) < size and (block := stream.read(size - len(start))):
        start += block
    return bytes(start), io.BufferedReader(_Rejoined(io.BytesIO(start), stream), 2**16)


class _Rejoined(io.RawIOBase):
    def __init__(self, start: IO[bytes], rest: IO[bytes]) -> None:
        self._start, self._rest = start, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)
