"""Data and delete files as Arrow batches, with the columns that they were written with."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import ManifestEntry
from pyiceberg.types import IcebergType, ListType, MapType, StructType
from typing_extensions import Self

from airflow_provider_omgov.model.errors import OmgovError
from airflow_provider_omgov.readers.iceberg.faults import Fault
from airflow_provider_omgov.readers.iceberg.storage import Opener

BATCH_ROWS = 65_536
_BATCH_BYTES = 16 << 20
_READ_BYTES = 1 << 20
_SMALL_FILE = 4 << 20  # one request for all of it beats one for each column
_PATH_FIELD = 2147483546


@dataclass(frozen=True, slots=True)
class File:
    """A manifest entry without its column statistics, which are most of its size."""

    path: str
    format: str
    rows: int
    size: int
    sequence: int
    spec_id: int
    partition: tuple[Any, ...]
    equality_ids: tuple[int, ...] | None
    """Set for equality deletes only."""
    targets: tuple[bytes | None, bytes | None]
    """For position deletes, the bounds of the paths that they name."""

    @classmethod
    def of(cls, entry: ManifestEntry) -> Self:
        file = entry.data_file
        return cls(
            path=file.file_path,
            format=file.file_format.name.lower(),
            rows=file.record_count,
            size=file.file_size_in_bytes,
            sequence=entry.sequence_number or 0,
            spec_id=file.spec_id,
            partition=tuple(_plain(file.partition[index]) for index in range(len(file.partition))),
            equality_ids=tuple(file.equality_ids or ()) if file.content.name == "EQUALITY_DELETES" else None,
            targets=((file.lower_bounds or {}).get(_PATH_FIELD), (file.upper_bounds or {}).get(_PATH_FIELD)),
        )


@contextmanager
def decoding(path: str) -> Iterator[None]:
    """A decoder's message can quote a cell, so only the kind of error is kept."""
    try:
        yield
    except (Fault, OmgovError):
        raise
    except Exception as error:
        raise Fault(f"{path} is damaged, encrypted or at odds with the schema ({type(error).__name__})") from None


def read(opener: Opener, file: File, rows: int = BATCH_ROWS) -> Generator[pa.RecordBatch, None, None]:
    with opener.new_input(file.path) as stored, decoding(file.path):
        if file.format == "avro":
            yield from _avro(stored, rows, file.rows)
            return
        source = pa.BufferReader(stored.read()) if file.size <= _SMALL_FILE else stored
        yield from _orc(source, rows) if file.format == "orc" else _parquet(source, rows)


def _parquet(source: Any, rows: int) -> Iterator[pa.RecordBatch]:
    # Buffered, each column is read a few pages at a time, however large its row group is.
    file = pq.ParquetFile(source, pre_buffer=False, buffer_size=_READ_BYTES, coerce_int96_timestamp_unit="us")
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        yield from file.iter_batches(max(1, min(rows, fitting)), row_groups=[index], use_threads=False)


def _orc(source: Any, rows: int) -> Iterator[pa.RecordBatch]:
    from pyarrow import orc

    file = orc.ORCFile(source)
    for index in range(file.nstripes):
        stripe = file.read_stripe(index)
        for start in range(0, len(stripe), rows):
            yield pa.concat_batches([stripe.slice(start, rows)])  # a copy: nested slices cannot be rebuilt


def _avro(source: Any, rows: int, remaining: int) -> Iterator[pa.RecordBatch]:
    file: Any
    with AvroFile(source) as file:
        schema, kind = schema_to_pyarrow(file.schema), file.schema.as_struct()
        storage = pa.struct([field.with_type(_without_extensions(field.type)) for field in schema])
        unread = (_from_avro(record, kind) for record in file)
        while records := list(islice(unread, rows)):
            remaining -= len(records)
            yield pa.RecordBatch.from_struct_array(pa.array(records, storage))
    if remaining > 0:  # pyiceberg stops at a cut without a word
        raise EOFError


def _without_extensions(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot build nested extension types, such as uuid, from Python values."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_extensions(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_without_extensions(kind.key_type), _without_extensions(kind.item_type))
    if pa.types.is_large_list(kind) or pa.types.is_list(kind):
        return pa.large_list(_without_extensions(kind.value_type))
    return getattr(kind, "storage_type", kind)


def _from_avro(value: Any, kind: IcebergType) -> Any:
    if value is None:
        return None
    if isinstance(kind, StructType):
        return {field.name: _from_avro(value[index], field.field_type) for index, field in enumerate(kind.fields)}
    if isinstance(kind, ListType):
        return [_from_avro(item, kind.element_type) for item in value]
    if isinstance(kind, MapType):
        return [(_from_avro(key, kind.key_type), _from_avro(item, kind.value_type)) for key, item in value.items()]
    return _plain(value)


def _plain(value: Any) -> Any:
    return value.bytes if isinstance(value, UUID) else value
