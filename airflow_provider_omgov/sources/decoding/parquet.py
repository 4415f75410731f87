"""Parquet files, a few pages at a time."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.sources.decoding.columns import Keeps, kept_names
from airflow_provider_omgov.sources.decoding.errors import NOT_THE_DATA, RefusedError, reason
from airflow_provider_omgov.sources.decoding.parquet_footer import metadata_of
from airflow_provider_omgov.sources.decoding.salvage import after, batch_of, unreadable

_BATCH_BYTES = 16 << 20
_ROW_BYTES = 64 << 20
_FIRST_ROWS = 128
_BUFFER_BYTES = 1 << 20


def batches(
    source: Any, path: str, rows: int, keeps: Keeps | None = None, skipped: Collection[int] = ()
) -> Iterator[pa.RecordBatch]:
    file = opened(source)
    names = set(kept_names(file.schema_arrow, keeps) or ()) if keeps else None
    leaves = [leaf for leaf, path in enumerate(file.reader.column_paths) if path[0] in names] if names else None
    for index in (it for it in range(file.num_row_groups) if it not in skipped):
        group = file.metadata.row_group(index)
        if group.total_byte_size > _ROW_BYTES * max(group.num_rows, 1):
            raise RefusedError(f"has rows above the limit of {_ROW_BYTES >> 20} MiB; exclude it")
        size = max(1, min(rows, _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)))
        done = 0
        try:
            for batch in _paced(file, index, size, leaves):
                done += len(batch)
                yield batch
        except NOT_THE_DATA:
            raise
        except Exception:
            if not (rest := _salvaged_group(file, index, size, path)):
                raise
            yield from after(done, rest)


def opened(source: Any) -> pq.ParquetFile:
    # Buffered, each column is read a few pages at a time, however large its row group is.
    options = {"pre_buffer": False, "buffer_size": _BUFFER_BYTES, "coerce_int96_timestamp_unit": "us"}
    return pq.ParquetFile(source, metadata=metadata_of(source), **options)


def _paced(file: pq.ParquetFile, group: int, most: int, leaves: list[int] | None) -> Iterator[pa.RecordBatch]:
    """A row group in batches that follow the size of its rows. The footer counts a repeated value only once."""
    for batch in file.reader.iter_batches(min(most, _FIRST_ROWS), [group], column_indices=leaves, use_threads=False):
        yield batch
        file.reader.set_batch_size(max(1, min(most, _BATCH_BYTES * len(batch) // max(batch.nbytes, 1))))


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
