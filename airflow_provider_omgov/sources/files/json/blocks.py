"""Cuts a stream into blocks of whole rows. A row is an outermost object, however the file lays its rows out."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np

from airflow_provider_omgov.common.errors import ContentError

ROW_BYTES = 8 * 2**20
_BETWEEN_ROWS = b" \t\r\n,[]\x1e" + codecs.BOM_UTF8
"""Files that were joined have byte-order marks in the middle, and a JSON text sequence has record separators."""
_IS_BETWEEN_ROWS = np.isin(np.arange(256), list(_BETWEEN_ROWS))


@dataclass(frozen=True)
class Block:
    """Some rows as UTF-8, with nothing but white space between them."""

    file: str
    line: int
    """The number of the line on which `data` starts."""
    row: int
    """The number of the first row in its file."""
    data: bytes
    starts: np.ndarray
    ends: np.ndarray
    objects: np.ndarray
    """How many objects each row has, with itself."""

    def __len__(self) -> int:
        return len(self.starts)

    def place(self, index: int) -> str:
        """The file, and where in it one of these rows starts."""
        return _place(self.file, self.line + self.data.count(b"\n", 0, self.starts[index]), self.row + index)

    def split(self, objects: int) -> Iterator["Block"]:
        """The same rows, in blocks of about so many objects."""
        cuts = np.flatnonzero(np.diff(np.cumsum(self.objects) // objects)) + 1
        return (self.between(first, last) for first, last in pairwise([0, *cuts, len(self)]))

    def between(self, first: int, last: int) -> "Block":
        starts, ends, objects = (it[first:last] for it in (self.starts, self.ends, self.objects))
        return replace(self, row=self.row + first, starts=starts, ends=ends, objects=objects)


def blocks_of(stream: IO[bytes], file: str, size: int) -> Iterator[Block]:
    """Every row of a file, in blocks of about `size` bytes. Whatever is not a whole row is refused."""
    rest, line, row, arrays, blank = b"", 1, 1, 0, 0
    for piece in utf8_pieces(stream, file, size):
        data = rest + piece
        starts, ends, objects, used = find_rows(data)
        codes = np.frombuffer(data, np.uint8, used).copy()
        gaps = _ranges(np.append(0, ends), np.append(starts, used))
        between = codes[gaps]
        codes[gaps[between != ord("\n")]] = ord(" ")
        levels = arrays + np.cumsum((between == ord("[")).astype(np.int32) - (between == ord("]")))
        odd = gaps[~_IS_BETWEEN_ROWS[between] | (levels < 0) | (levels > 1)]
        # The rows before a fault go first: a broken one among them is its likeliest cause.
        if count := int(np.searchsorted(starts, odd[0])) if len(odd) else len(starts):
            yield Block(file, line, row, codes.tobytes(), starts, ends, objects).between(0, count)
        row += count
        line += int(np.count_nonzero(codes[: odd[0] if len(odd) else used] == ord("\n")))
        rest, blank, arrays = data[used:], 0 if count else blank + used, levels[-1] if len(levels) else arrays
        if len(odd) or len(rest) + blank > ROW_BYTES:
            fault = "is not a JSON object" if len(odd) else f"does not end within the limit of {ROW_BYTES >> 20} MiB"
            raise ContentError(f"{_place(file, line, row)} {fault}; repair the file, or exclude it")
    if rest or arrays:
        fault = f"{_place(file, line, row)} never ends" if rest else f"{file}: its array is still open at line {line}"
        raise ContentError(f"{fault}, so the file is cut short or damaged; write it again")


def find_rows(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Where the whole rows start and end, how many objects each has, and where the first unfinished one starts.

    Only braces and quotes are looked at. The parsers check the rest.
    """
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    codes = np.frombuffer(plain, np.uint8)
    marks = np.flatnonzero((codes == ord('"')) | (codes == ord("{")) | (codes == ord("}")))
    braces = np.flatnonzero(codes[marks] != ord('"'))
    braces = marks[braces[(braces - np.arange(len(braces))) & 1 == 0]]  # those after an even number of quotes
    opens = codes[braces] == ord("{")
    depths = np.cumsum(np.where(opens, 1, -1))
    firsts, lasts = np.flatnonzero(opens & (depths == 1)), np.flatnonzero(~opens & (depths == 0))
    used = int(braces[firsts[-1]]) if len(firsts) > len(lasts) else len(data)
    firsts = firsts[: len(lasts)]
    return braces[firsts], braces[lasts] + 1, (lasts - firsts + 1) // 2, used


def utf8_pieces(stream: IO[bytes], file: str, size: int) -> Iterator[bytes]:
    """A file's text in pieces, unpacked if it is gzipped, and recoded if it is UTF-16 or UTF-32."""
    text: io.BufferedReader = io.BufferedReader(stream)  # type: ignore[arg-type]
    try:
        if text.peek(2).startswith(b"\x1f\x8b"):  # not by name: some uploads are unpacked on the way
            text = io.BufferedReader(gzip.GzipFile(fileobj=text), 16)  # type: ignore[arg-type]
        pieces = iter(partial(text.read, size), b"")
        if (encoding := json.detect_encoding(text.peek(4))).startswith("utf-8"):
            yield from pieces
        else:
            yield from map(str.encode, codecs.iterdecode(pieces, encoding))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ContentError(f"{file}: its gzip data is damaged or cut short; upload it again") from None
    except UnicodeError:
        raise ContentError(f"{file}: starts as {encoding} text, but does not go on so; save it as UTF-8") from None


def _ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every number from each start up to its end."""
    lengths = ends - starts
    return np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def _place(file: str, line: int, row: int) -> str:
    return f"{file}: line {line}" if line == row else f"{file}: row {row}, at line {line},"
