"""Checks an ORC file's types before Arrow is given it. Its reader follows them with no limit on recursion."""

import io
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.sources.decoding.errors import RefusedError
from airflow_provider_omgov.sources.decoding.varints import unsigned

_TAIL_BYTES = 16 << 10
_MOST_BYTES = 64 << 20
_MOST_LEVELS = 200
_FOOTER_LENGTH, _CODEC, _CHUNK_BYTES = 1, 2, 3  # Protobuf's ids in a PostScript
_TYPES, _SUBTYPES = 4, 2  # in a Footer, and in a Type


def _lz4(data: bytes, most: int) -> bytes:
    """Arrow must be told how long the result is, which is the sum of the block's literals and matches."""
    stream, size = io.BytesIO(data), 0

    def length(start: int) -> int:
        more = 255 if start == 15 else 0
        while more == 255:
            start += (more := stream.read(1)[0])
        return start

    while token := stream.read(1):
        size += len(stream.read(length(token[0] >> 4)))
        size += 4 + length(token[0] & 15) if stream.read(2) else 0
    return pa.decompress(data, min(size, most), "lz4_raw", asbytes=True)


_CODECS: dict[int, Callable[[bytes, int], bytes]] = {
    1: lambda data, most: zlib.decompressobj(-15).decompress(data, most),
    2: lambda data, most: pa.decompress(data, min(unsigned(io.BytesIO(data)), most), "snappy", asbytes=True),
    4: _lz4,
    5: lambda data, most: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(most),
}


def check_types(source: Any) -> None:
    """Refuse types that are not a tree, or so deep that Arrow would overflow the stack, and so end the process."""
    depths = {0: 0}
    types = (value for number, value in _fields(_footer(source)) if number == _TYPES)
    for index, kind in enumerate(types):
        for child in _subtypes(kind):
            if child in depths:
                raise ValueError("not a tree")
            depths[child] = depths[index] + 1
            if depths[child] > _MOST_LEVELS:
                raise RefusedError("has columns that are nested too deeply; flatten them")


def _footer(source: Any) -> bytes:
    size = source.seek(0, os.SEEK_END)
    source.seek(max(0, size - _TAIL_BYTES))
    tail = source.read(min(size, _TAIL_BYTES))
    end = 1 + tail[-1]
    script = dict(_fields(tail[-end:-1]))
    length, codec = _checked(script[_FOOTER_LENGTH]), script.get(_CODEC)
    source.seek(size - end - length)
    stored = source.read(length)
    if not codec:
        return stored
    stream, footer = io.BytesIO(stored), bytearray()
    while header := stream.read(3):
        length, is_plain = divmod(int.from_bytes(header, "little"), 2)
        if not is_plain and codec not in _CODECS:  # LZO, which only Arrow's ORC reader can unpack
            return b""
        chunk = stream.read(length)
        footer += chunk if is_plain else _CODECS[codec](chunk, _checked(script.get(_CHUNK_BYTES) or 256 << 10))
        _checked(len(footer))
    return bytes(footer)


def _subtypes(kind: bytes) -> Iterator[int]:
    for number, value in _fields(kind):
        if number == _SUBTYPES and isinstance(value, int):
            yield value
        elif number == _SUBTYPES:
            packed = io.BytesIO(value)
            while packed.tell() < len(value):
                yield unsigned(packed)


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The id and the value of each field of a Protobuf message."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        number, kind = divmod(unsigned(stream), 8)
        yield number, stream.read(unsigned(stream) if kind == 2 else {1: 8, 5: 4}[kind]) if kind else unsigned(stream)


def _checked(size: int) -> int:
    if size > _MOST_BYTES:
        raise RefusedError(f"has a footer above the limit of {_MOST_BYTES >> 20} MiB; split it")
    return size
