"""Data and delete files as Arrow batches, with the columns that they were written with."""

from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.rows import avro
from airflow_provider_omgov.sources.iceberg.rows.decoding import NOT_THE_DATA, batch_of, decoding, reason, unreadable
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile
from airflow_provider_omgov.sources.iceberg.storage import Opener, StoredFile

BATCH_ROWS = 65_536
_SMALL_FILE = 4 << 20  # one request for all of it beats one for each column
_BATCH_BYTES = 16 << 20
_BUFFER_BYTES = 1 << 20
_VALUES_AT_ONCE = 65_536


def read(opener: Opener, file: ContentFile, rows: int = BATCH_ROWS) -> Generator[pa.RecordBatch, None, None]:
    """Batches of at most `rows` rows. A column that cannot be decoded is marked, as `decoding.unreadable` does."""
    if file.is_encrypted:
        raise PermanentReadError(f"{file.path} is encrypted, and encrypted tables are not supported")
    found = 0
    with opener.new_input(file.path) as stored, decoding(file.path):
        try:
            for batch in _batches(stored, file, rows):
                stored.check()
                found += len(batch)
                yield batch
        finally:
            stored.check()
    if found < file.rows:  # an Avro file that is cut between two blocks looks whole
        raise PermanentReadError(f"{file.path} is incomplete: it has {found} rows, and its manifest says {file.rows}")


def _batches(stored: StoredFile, file: ContentFile, rows: int) -> Iterator[pa.RecordBatch]:
    if file.format == "avro":
        return avro.batches(stored, file.path, rows)
    if file.format not in ("parquet", "orc"):
        raise PermanentReadError(f"{file.path} has the format {file.format}; only Parquet, ORC and Avro are supported")
    source = pa.BufferReader(stored.read()) if file.size <= _SMALL_FILE else stored
    return (_parquet_batches if file.format == "parquet" else _orc_batches)(source, file.path, rows)


def _parquet_batches(source: Any, path: str, rows: int) -> Iterator[pa.RecordBatch]:
    # Buffered, each column is read a few pages at a time, however large its row group is.
    file = pq.ParquetFile(source, pre_buffer=False, buffer_size=_BUFFER_BYTES, coerce_int96_timestamp_unit="us")
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        size = max(1, min(rows, _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)))
        done = 0
        try:
            for batch in file.iter_batches(size, row_groups=[index], use_threads=False):
                done += len(batch)
                yield batch
        except NOT_THE_DATA:
            raise
        except Exception:
            if not (rest := _salvaged_group(file, index, size, path)):
                raise
            for batch in rest:  # the same rows again, so those that were given are passed over
                if done < len(batch):
                    yield pa.concat_batches([batch.slice(done)])  # a copy: nested slices cannot be rebuilt
                done = max(0, done - len(batch))


def _salvaged_group(file: pq.ParquetFile, group: int, size: int, path: str) -> Iterator[pa.RecordBatch] | None:
    """A row group without the columns that cannot be decoded. None if that leaves no column."""
    fields, failures = list(file.schema_arrow), {}
    leaves: dict[str, list[int]] = {field.name: [] for field in fields}
    for leaf, names in enumerate(file.reader.column_paths):  # not by name: "a.b" may be a column, or a field of a
        leaves[names[0]].append(leaf)

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        indices = [leaf for name in names for leaf in leaves[name]]
        return file.reader.iter_batches(size, row_groups=[group], column_indices=indices, use_threads=False)

    for name in leaves:
        try:
            for _ in read([name]):
                pass
        except NOT_THE_DATA:
            raise
        except Exception as error:
            failures[name] = reason(path, error)

    def completed(batch: pa.RecordBatch) -> pa.RecordBatch:
        lost = [unreadable(field, failures[field.name], len(batch)) for field in fields if field.name in failures]
        return batch_of([*zip(batch.schema, batch.columns, strict=True), *lost])

    sound = [name for name in leaves if name not in failures]
    return map(completed, read(sound)) if sound else None


def _orc_batches(source: Any, path: str, rows: int) -> Iterator[pa.RecordBatch]:
    from pyarrow.orc import ORCFile

    file = ORCFile(source)
    for index in range(file.nstripes):
        try:
            stripe = file.read_stripe(index)
        except NOT_THE_DATA:
            raise
        except Exception:
            stripe = _salvaged_stripe(file, source, index, path)
        for start in range(0, len(stripe), rows):
            yield pa.concat_batches([stripe.slice(start, rows)])  # a copy: nested slices cannot be rebuilt


def _salvaged_stripe(file: Any, source: Any, stripe: int, path: str) -> pa.RecordBatch:
    """A stripe without the columns that cannot be decoded."""
    columns: list[tuple[pa.Field, pa.Array]] = []
    failures: list[tuple[pa.Field, Exception]] = []
    for index, field in enumerate(file.schema):
        try:
            array = _orc_column(file, source, stripe, index, field.type)
            columns.append((field.with_type(array.type), array))
        except NOT_THE_DATA:
            raise
        except Exception as error:
            failures.append((field, error))
    if not columns:
        raise failures[0][1]
    rows = len(columns[0][1])
    return batch_of(columns + [unreadable(field, reason(path, error), rows) for field, error in failures])


def _orc_column(file: Any, source: Any, stripe: int, index: int, kind: pa.DataType) -> pa.Array:
    """Read one column of a stripe. Arrow's timestamps end in 2262, so slower pyorc reads those that go beyond."""
    try:
        return file.read_stripe(stripe, [index]).column(0)
    except pa.ArrowInvalid:
        from pyorc import Reader, TypeKind

        converters: Any = {TypeKind.TIMESTAMP: _Micros, TypeKind.TIMESTAMP_INSTANT: _Micros, TypeKind.DATE: _Days}
        reader: Any = Reader(source, column_indices=[index], converters=converters)
        values, kind, parts = (value for (value,) in reader.read_stripe(stripe)), _in_micros(kind), []
        while some := list(islice(values, _VALUES_AT_ONCE)):
            parts.append(pa.array(some, kind))
        return pa.concat_arrays(parts)


def _in_micros(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_in_micros(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(_in_micros(kind.key_type), _in_micros(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_in_micros(kind.value_type))
    return pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else kind


class _Micros:
    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, timezone: Any) -> int:
        return seconds * 1_000_000 + nanoseconds // 1000

    to_orc = None  # pyorc looks it up even to read


class _Days:
    from_orc, to_orc = int, None
