"""Avro files, a block at a time: as records, and as Arrow batches."""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import IO, Any

import fastavro
import pyarrow as pa
from fastavro import _read_py

from airflow_provider_omgov.sources.decoding.avro_schema import rows_of
from airflow_provider_omgov.sources.decoding.columns import Keeps
from airflow_provider_omgov.sources.decoding.errors import RefusedError, reason
from airflow_provider_omgov.sources.decoding.salvage import batch_of, unreadable
from airflow_provider_omgov.sources.decoding.varints import signed, unsigned

Record = dict[str, Any]

_BUFFER_BYTES = 1 << 20
_BATCH_BYTES = 1 << 20  # as Python objects, they take dozens of times more
_BLOCK_BYTES = 64 << 20
_MARKER_BYTES = 16


def _snappy(data: bytes) -> bytes:
    size = _checked(unsigned(io.BytesIO(data)))
    block = pa.decompress(data[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(block) != int.from_bytes(data[-4:], "big"):
        raise ValueError("wrong checksum")
    return block


def _zstandard(data: bytes) -> bytes:
    stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    block = bytearray()
    while len(block) <= _BLOCK_BYTES and (more := stream.read(_BUFFER_BYTES // 8)):
        block += more
    return bytes(block)


_CODECS: dict[str, Callable[[bytes], bytes]] = {  # fastavro's own would unpack a block of any size
    "null": bytes,
    "deflate": lambda data: zlib.decompressobj(-15).decompress(data, _BLOCK_BYTES + 1),
    "bzip2": lambda data: bz2.BZ2Decompressor().decompress(data, _BLOCK_BYTES + 1),
    "xz": lambda data: lzma.LZMADecompressor().decompress(data, _BLOCK_BYTES + 1),
    "snappy": _snappy,
    "zstandard": _zstandard,
}


class _Schema:
    """A file's schema. Those of all manifests are alike, and take longer to parse than a few records do."""

    def __init__(self, text: str) -> None:
        self.written = json.loads(text)
        self.type = rows_of(self.written)

    @staticmethod
    @lru_cache(8)
    def of(text: str) -> "_Schema":
        return _Schema(text)

    @cached_property
    def parsed(self) -> Any:
        return fastavro.parse_schema(self.type.stored)


class AvroFile:
    """Reads the header at once, and the records when they are asked for."""

    def __init__(self, stream: IO[bytes]) -> None:
        if stream.read(4) != b"Obj\x01":
            raise RefusedError("could not be decoded, as it does not start as an Avro file does; check its format")
        self._stream = stream
        self.metadata: dict[str, str] = {}
        while count := signed(stream):
            if count < 0:  # their size in bytes follows
                signed(stream)
            for _ in range(abs(count)):
                key = self._bytes().decode()
                self.metadata[key] = self._bytes().decode(errors="replace")
                _checked(stream.tell())
        self._marker = stream.read(_MARKER_BYTES)
        self._schema = _Schema.of(self.metadata["avro.schema"])
        self.schema, self.type = self._schema.written, self._schema.type

    def __iter__(self) -> Iterator[Record]:
        return (record for _, record in self.sized_records())

    def sized_records(self) -> Iterator[tuple[int, Record]]:
        """Each record, with the average number of bytes in the records of its block."""
        schema = self._schema.parsed
        # The compiled reader has no limit on recursion, so a long chain of records would end the process.
        read: Any = _read_py.schemaless_reader if self.type.is_recursive else fastavro.schemaless_reader
        for count, block in self.blocks():
            stream, size = io.BytesIO(block), len(block) // count
            for _ in range(count):
                yield size, read(stream, schema, handle_unicode_errors="replace")
            if stream.tell() != len(block):
                raise ValueError("more records than the block says")

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The number of records in each block that has any, and their bytes."""
        if not (unpack := _CODECS.get(self.metadata.get("avro.codec", "null"))):
            raise NotImplementedError
        while self._stream.read(1):
            self._stream.seek(-1, io.SEEK_CUR)
            count, block = signed(self._stream), unpack(self._bytes())
            if self._stream.read(_MARKER_BYTES) != self._marker or not 0 <= count <= _checked(len(block)):
                raise ValueError("not a block")
            if count:
                yield count, block

    def has_records(self) -> bool:
        """Whether any block has one. It reads no further than that block's count."""
        while self._stream.read(1):
            self._stream.seek(-1, io.SEEK_CUR)
            if signed(self._stream):
                return True
            self._bytes()
            self._stream.read(_MARKER_BYTES)
        return False

    def _bytes(self) -> bytes:
        size = _checked(signed(self._stream))
        if size < 0 or len(data := self._stream.read(size)) < size:
            raise EOFError
        return data


def batches(stored: io.RawIOBase, path: str, rows: int, keeps: Keeps | None = None) -> Iterator[pa.RecordBatch]:
    """Avro stores whole rows, so every column is decoded."""
    file = AvroFile(io.BufferedReader(stored, _BUFFER_BYTES))
    records: list[Record] = []
    held = 0
    for size, record in file.sized_records():
        records.append(record)
        if (held := held + size) >= _BATCH_BYTES or len(records) >= rows:
            yield _batch(file, records, path)
            records, held = [], 0
    if records:
        yield _batch(file, records, path)


def _batch(file: AvroFile, records: list[Record], path: str) -> pa.RecordBatch:
    def column(field: pa.Field, is_recursive: bool) -> tuple[pa.Field, pa.Array]:
        name = field.name
        try:
            if is_recursive:
                raise RefusedError("gives it a type that contains itself, which is not supported")
            return field, pa.array([record[name] for record in records], field.type)
        except (ValueError, TypeError, OverflowError, NotImplementedError, RefusedError) as error:
            return unreadable(field, reason(path, error), len(records))

    return batch_of(list(map(column, file.type.arrow, (it.is_recursive for it in file.type.members))))


def _checked(size: int) -> int:
    if size > _BLOCK_BYTES:
        raise RefusedError(f"has a block above the limit of {_BLOCK_BYTES >> 20} MiB; write it with smaller blocks")
    return size
