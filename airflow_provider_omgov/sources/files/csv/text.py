"""Decodes a stream of bytes into lines of text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from airflow_provider_omgov.sources.files.csv.charsets import choose_encoding, marked_encoding
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES, ROW_CHARACTERS, UnreadableError

# A decoder works in blocks, so its own error cannot say which line is bad. No valid text holds a lone surrogate.
_BAD_BYTES = "\udcff"
codecs.register_error("omgov-mark", lambda error: (_BAD_BYTES, error.end))  # type: ignore[attr-defined]
_BLOCK_BYTES = 2**18
_DECODED_BYTES = 2**14  # a look at the first lines should decode little more
_LINE_BYTES = 4 * (ROW_CHARACTERS + 1)


class Text:
    """A file's head, which can be read many times, and then the whole of it, once."""

    def __init__(self, stream: IO[bytes], encodings: Sequence[str]) -> None:
        self._listed = encodings
        magic, stream = _peek(stream, 2)
        self.compressed = magic == b"\x1f\x8b"  # not by name: some uploads are unpacked on the way
        with _unpacking():
            head, self._stream = _peek(gzip.open(stream) if self.compressed else stream, HEAD_BYTES + 1)  # type: ignore[arg-type]  # noqa: SIM115
        self.is_cut = len(head) > HEAD_BYTES
        self.head = self._whole_lines(head)
        self.encoding = choose_encoding(self.head, self._listed)

    def head_lines(self) -> "Lines":
        return Lines(_in_utf8(io.BytesIO(self.head), self.encoding), lambda: self.encoding, is_cut=self.is_cut)

    def all_lines(self) -> "Lines":
        if self.is_cut and len(self._listed) != 1 and self.head.isascii():
            return Lines(_stream_of(self._as_utf8()), lambda: self.encoding)
        return Lines(_in_utf8(self._stream, self.encoding), lambda: self.encoding)

    def _as_utf8(self) -> Iterator[bytes]:
        """Yield the file as UTF-8, where a head of ASCII left the encoding open. The first other bytes settle it."""
        line = 1
        for block in _blocks_of(self._stream):
            if not block.isascii():
                break
            line += _line_feeds(block) or block.count(b"\r")
            yield block
        else:
            return
        block += self._stream.read(HEAD_BYTES)
        self.encoding = choose_encoding(self._whole_lines(block, line), self._listed, line)
        yield from _blocks_of(_in_utf8(_resumed(block, self._stream), self.encoding))

    def _whole_lines(self, data: bytes, first_line: int = 1) -> bytes:
        """Cut the data to the whole lines that fit in a head. Half a character would rule out the right encoding."""
        if len(data) <= HEAD_BYTES:
            return data
        end = max(data.rfind(b"\n", 0, HEAD_BYTES), data.rfind(b"\r", 0, HEAD_BYTES)) + 1
        if not end:
            raise UnreadableError(
                f"does not end within the limit of {HEAD_BYTES >> 20} MiB; exclude the file", first_line
            )
        family = (marked_encoding(data) or "".join(self._listed))[:6]
        return data[: end + -end % {"utf-16": 2, "utf-32": 4}.get(family, 1)]


class Lines:
    """Lines one by one. Between two of them, a block of many can be taken, and what was of no use put back."""

    def __init__(self, stream: IO[bytes], encoding: Callable[[], str], *, is_cut: bool = False) -> None:
        """The stream is meant to be UTF-8. `encoding` gives the file's own, for messages."""
        self._encoding, self._is_cut = encoding, is_cut
        self.number = 0
        """The number of the last line that was given out."""
        self._bytes = _by_lines(stream)
        self._returned, self._waiting = self._bytes, 0

    def __iter__(self) -> Iterator[str]:
        with self._decoding():
            while line := (self._returned if self._waiting else self._bytes).readline(_LINE_BYTES):
                self.number += 1
                self._waiting = self._waiting and self._waiting - len(line)
                if not line.isascii():
                    line = line.encode("latin-1").decode(errors="omgov-mark")
                if _BAD_BYTES in (line := line[: ROW_CHARACTERS + 1]):
                    raise self._wrong(self.number)
                if not self._is_cut or line.endswith(("\n", "\r")):
                    yield line.lstrip("\ufeff") if self.number == 1 else line

    def take(self, size: int) -> bytes:
        """Read about so many bytes, unchecked, to the end of a line. Returns none while put-back lines are unread."""
        with self._decoding():
            block = "" if self._waiting else self._bytes.read(size) + self._bytes.readline(_LINE_BYTES)
        return block.encode("latin-1")

    def put_back(self, block: bytes, used: int) -> None:
        """Return a block but for its first `used` bytes, whose lines must end in line feeds."""
        self.number += _line_feeds(block[:used])
        self._returned, self._waiting = _by_lines(io.BytesIO(block[used:])), len(block) - used

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            with _unpacking():
                yield
        except UnicodeError:  # UTF-16 asks for its mark without going through the handler
            raise self._wrong(self.number + 1) from None

    def _wrong(self, line: int) -> UnreadableError:
        return UnreadableError(
            f"is not {self._encoding()} text; set encoding, or repair the file if it mixes several", line
        )


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableError("its gzip data is damaged or cut short; upload it again") from None


def _by_lines(stream: IO[bytes]) -> IO[str]:
    """The bytes, each as one character. Only a text stream knows that a carriage return can end a line."""
    return io.TextIOWrapper(stream, "latin-1", newline="")


def _line_feeds(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # several times quicker than count()


def _in_utf8(stream: IO[bytes], encoding: str) -> IO[bytes]:
    """The same text in UTF-8. Bytes that were not valid are still not."""
    if encoding == "utf-8":
        return stream
    texts = codecs.iterdecode(_blocks_of(stream, _DECODED_BYTES), encoding, "omgov-mark")
    return _stream_of(text.encode(errors="surrogateescape") for text in texts)


def _peek(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """The first bytes of a buffered stream, and a stream that still starts with them."""
    start = stream.read(size)
    return start, _resumed(start, stream)


def _resumed(start: bytes, rest: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Streams(iter([io.BytesIO(start), rest])))


def _blocks_of(stream: IO[bytes], size: int = _BLOCK_BYTES) -> Iterator[bytes]:
    return iter(partial(stream.read, size), b"")


def _stream_of(blocks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Streams(map(io.BytesIO, blocks)))


class _Streams(io.RawIOBase):
    """One stream after another."""

    def __init__(self, streams: Iterator[Any]) -> None:
        self._streams = streams
        self._current: Any = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._current.readinto(buffer)) and (following := next(self._streams, None)):
            self._current = following
        return count
