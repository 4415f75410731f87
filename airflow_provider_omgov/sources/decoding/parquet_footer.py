"""A Parquet file's footer, checked before Arrow is given it."""

import io
import os
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.sources.decoding.errors import RefusedError
from airflow_provider_omgov.sources.decoding.varints import signed, unsigned

_TAIL_BYTES = 64 << 10
_MOST_BYTES = 64 << 20
_MOST_LEVELS = 200
_SAFE_ELEMENTS = 500
_SCHEMA, _CHILDREN = 2, 5  # Thrift's ids of FileMetaData.schema and SchemaElement.num_children
_BYTE, _INTEGERS, _BINARY, _STRUCT = 3, (4, 5, 6), 8, 12


def metadata_of(source: Any) -> pq.FileMetaData:
    """Read the footer, in one request unless it is long."""
    size = source.seek(0, os.SEEK_END)
    source.seek(max(0, size - _TAIL_BYTES))
    tail = source.read(min(size, _TAIL_BYTES))
    if tail.endswith(b"PARE"):
        raise RefusedError("is encrypted, and encrypted files are not supported; exclude it")
    length = int.from_bytes(tail[-8:-4], "little") + 8
    if not tail.endswith(b"PAR1") or length > size:
        raise RefusedError("could not be decoded, as it does not end as a Parquet file does; check that it is whole")
    if length > _MOST_BYTES:
        raise RefusedError(f"has a footer above the limit of {_MOST_BYTES >> 20} MiB; write it with fewer row groups")
    if length > len(tail):
        source.seek(size - length)
        tail = source.read(length - len(tail)) + tail
    footer = tail[-length:]
    _check_depth(io.BytesIO(footer))
    return pq.read_metadata(pa.BufferReader(b"PAR1" + footer))


def _check_depth(footer: io.BytesIO) -> None:
    """Refuse a schema so deep that pyarrow 25 would overflow the stack, and so end the process."""
    number = 0
    while number != _SCHEMA:  # every writer has only the version before it
        number, kind = _field(footer, number)
        if number != _SCHEMA:
            _value(footer, kind)
    count = footer.read(1)[0] >> 4
    if (count := unsigned(footer) if count == 15 else count) <= _SAFE_ELEMENTS:
        return
    waiting: list[int] = []  # for each open group, how many of its children are still to come
    for _ in range(count):
        while waiting and not waiting[-1]:
            waiting.pop()
        if waiting:
            waiting[-1] -= 1
        waiting.append(max(0, _value(footer, _STRUCT).get(_CHILDREN, 0)))
        if len(waiting) > _MOST_LEVELS:
            raise RefusedError("has columns that are nested too deeply; flatten them")


def _field(stream: io.BytesIO, previous: int) -> tuple[int, int]:
    """The id and the type of a struct's next field, in Thrift's compact protocol. The type is 0 at its end."""
    step, kind = divmod(stream.read(1)[0], 16)
    return (previous + step if step or not kind else signed(stream)), kind


def _value(stream: io.BytesIO, kind: int) -> Any:
    """A value of one of the types that a schema's elements have. A boolean has no bytes of its own."""
    if kind == _STRUCT:
        found = {}
        number, kind = _field(stream, 0)
        while kind:
            found[number] = _value(stream, kind)
            number, kind = _field(stream, number)
        return found
    if kind in (_BYTE, _BINARY):
        return stream.read(1 if kind == _BYTE else unsigned(stream))
    if kind > _INTEGERS[-1]:
        raise ValueError("not a schema")
    return signed(stream) if kind in _INTEGERS else None
