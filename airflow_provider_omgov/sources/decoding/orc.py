"""ORC files, a few rows at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow.orc import ORCFile

from airflow_provider_omgov.sources.arrow_types import mapped
from airflow_provider_omgov.sources.decoding.columns import Keeps, kept_names
from airflow_provider_omgov.sources.decoding.errors import NOT_THE_DATA, reason
from airflow_provider_omgov.sources.decoding.interleaved import InterleavedFile
from airflow_provider_omgov.sources.decoding.orc_footer import check_types
from airflow_provider_omgov.sources.decoding.salvage import after, batch_of, unreadable

_VALUES_A_BATCH = 1 << 18
_VALUES_AT_ONCE = 65_536


def batches(source: Any, path: str, rows: int, keeps: Keeps | None = None) -> Iterator[pa.RecordBatch]:
    check_types(source)
    done = 0
    try:
        for batch in _streamed(source, rows, keeps):
            done += len(batch)
            yield batch
    except NOT_THE_DATA:
        raise
    except Exception:
        yield from after(done, _by_stripe(source, path, rows))


def _streamed(source: Any, rows: int, keeps: Keeps | None) -> Iterator[pa.RecordBatch]:
    """Only Arrow's datasets decode less than a stripe at once, and a stripe can grow to gigabytes."""
    from pyarrow.dataset import OrcFileFormat  # it imports pandas, which a footer can do without

    file = InterleavedFile(source)
    try:
        fragment = OrcFileFormat().make_fragment(pa.PythonFile(file, "r"))
        size = max(1, min(rows, _VALUES_A_BATCH // max(len(fragment.physical_schema), 1)))
        names = kept_names(fragment.physical_schema, keeps)
        if names and any("." in name for name in names):  # Arrow would take it for a path
            names = None
        found = fragment.to_batches(
            columns=names, batch_size=size, batch_readahead=0, fragment_readahead=0, use_threads=False
        )
        while (batch := next(found, None)) is not None:
            yield batch
    finally:
        file.close()  # before the scan is dropped, which would otherwise read the file to its end


def _by_stripe(source: Any, path: str, rows: int) -> Iterator[pa.RecordBatch]:
    file = ORCFile(source)
    for index in range(file.nstripes):
        stripe = _salvaged_stripe(file, source, index, path)
        for start in range(0, len(stripe), rows):
            yield pa.concat_batches([stripe.slice(start, rows)])  # a copy: nested slices cannot be rebuilt


def _salvaged_stripe(file: Any, source: Any, stripe: int, path: str) -> pa.RecordBatch:
    """A stripe without the columns that cannot be decoded."""
    columns: list[tuple[pa.Field, pa.Array]] = []
    failures: list[tuple[pa.Field, Exception]] = []
    for index, field in enumerate(file.schema):
        try:
            array = _orc_column(file, source, stripe, index, field)
            columns.append((field.with_type(array.type), array))
        except NOT_THE_DATA:
            raise
        except Exception as error:
            failures.append((field, error))
    if not columns:
        raise failures[0][1]
    rows = len(columns[0][1])
    return batch_of(columns + [unreadable(field, reason(path, error), rows) for field, error in failures])


def _orc_column(file: Any, source: Any, stripe: int, index: int, field: pa.Field) -> pa.Array:
    """Read one column of a stripe. Arrow's timestamps end in 2262, so slower pyorc reads those that go beyond."""
    try:
        return file.read_stripe(stripe, [index]).column(0)
    except pa.ArrowInvalid:
        from pyorc import Reader, TypeKind

        converters: Any = {TypeKind.TIMESTAMP: _Micros, TypeKind.TIMESTAMP_INSTANT: _Micros, TypeKind.DATE: _Days}
        reader: Any = Reader(source, column_indices=[index], converters=converters)
        values, parts = (value for (value,) in reader.read_stripe(stripe)), []
        kind = mapped(field, in_micros).type
        while some := list(islice(values, _VALUES_AT_ONCE)):
            parts.append(pa.array(some, kind))
        return pa.concat_arrays(parts)


def in_micros(field: pa.Field) -> pa.Field:
    """A timestamp's field in microseconds, as nanoseconds end in 2262."""
    return field.with_type(pa.timestamp("us", field.type.tz)) if pa.types.is_timestamp(field.type) else field


class _Micros:
    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, timezone: Any) -> int:
        return seconds * 1_000_000 + nanoseconds // 1000

    to_orc = None  # pyorc looks it up even to read


class _Days:
    from_orc, to_orc = int, None
