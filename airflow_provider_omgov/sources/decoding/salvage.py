"""Marks a column that cannot be decoded, so that it costs only itself."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from airflow_provider_omgov.sources.arrow_types import as_type, by_name, plain, type_text

_MARK = b"omgov:unreadable"


def unreadable(field: pa.Field, why: str, rows: int) -> tuple[pa.Field, pa.Array]:
    """What takes the place of a stored column that could not be decoded. It keeps the column's name and id."""
    return pa.field(field.name, pa.null(), metadata={**(field.metadata or {}), _MARK: why}), pa.nulls(rows)


def why_unreadable(field: pa.Field) -> str | None:
    """The reason that was given to `unreadable`, if this field came from there."""
    return (field.metadata or {}).get(_MARK, b"").decode() or None


def batch_of(columns: list[tuple[pa.Field, pa.Array]]) -> pa.RecordBatch:
    return pa.record_batch([array for _, array in columns], schema=pa.schema(field for field, _ in columns))


def after(rows: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches without their first rows, which a reader that failed had already given."""
    for batch in batches:
        if rows < len(batch):
            yield pa.concat_batches([batch.slice(rows)])  # a copy: nested slices cannot be rebuilt
        rows = max(0, rows - len(batch))


def salvaged(batch: pa.RecordBatch, schema: pa.Schema, path: str, reasons: dict[str, str]) -> pa.RecordBatch:
    """Like `conform`, but a column that is marked or does not fit gets nulls, and the reason is put in `reasons`."""
    columns, rows = [], len(batch)
    for field, index in zip(schema, by_name(batch.schema.names, range(batch.num_columns), schema.names), strict=True):
        kind, array = plain(field.type), None if index is None else batch.column(index)
        if index is not None and (why := why_unreadable(batch.field(index))):
            reasons.setdefault(field.name, why)
        try:
            if array is not None:
                array.validate(full=True)  # such as text that is not UTF-8, which DuckDB's error would quote
            columns.append(as_type(array, kind, rows))
        except MemoryError:
            raise
        except Exception:
            reasons.setdefault(field.name, f"{path} has values that do not fit the type {type_text(kind)}")
            columns.append(pa.nulls(rows, kind))
    return pa.record_batch(columns, schema.names)
