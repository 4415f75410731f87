"""A data file's columns as the table has them now: renamed, widened, and with its partition's values."""

import re
from collections.abc import Collection

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import as_type, by_name, plain
from airflow_provider_omgov.sources.decoding import variant
from airflow_provider_omgov.sources.decoding.columns import Keeps
from airflow_provider_omgov.sources.decoding.errors import reason
from airflow_provider_omgov.sources.decoding.salvage import why_unreadable
from airflow_provider_omgov.sources.delta.actions import DataFile
from airflow_provider_omgov.sources.delta.schema import DeltaDefinition, SchemaField
from airflow_provider_omgov.sources.pruning import in_any_case

_ESCAPED_BYTES = re.compile(r"(\\u00[0-9a-fA-F]{2})+")


class DeltaProjection:
    """Maps one file's batches to the table's columns."""

    def __init__(self, definition: DeltaDefinition, file: DataFile, location: str) -> None:
        self._fields, self._by_id, self._location = definition.fields, definition.mapping == "id", location
        self._partition = file.partition

    def batch(self, stored: pa.RecordBatch, unreadable: dict[str, str]) -> pa.RecordBatch:
        """Project a batch. A column that cannot be read gets nulls, and its reason is put in `unreadable`."""
        columns, rows = [], len(stored)
        for field, index in zip(self._fields, self._indexes(stored.schema, self._fields), strict=True):
            try:
                if field.arrow.name in self._partition:
                    column = pa.repeat(partition_value(self._partition[field.arrow.name], field), rows)
                elif index is not None and (why := why_unreadable(stored.field(index))):
                    raise ContentError(why)
                else:
                    column = self._array(None if index is None else stored.column(index), field, rows)
            except MemoryError:
                raise
            except Exception as error:
                why = str(error) if isinstance(error, ContentError) else reason(self._location, error)
                unreadable.setdefault(field.arrow.name, why)
                column = pa.nulls(rows, plain(field.arrow.type))
            columns.append(column)
        return pa.record_batch(columns, [field.arrow.name for field in self._fields])

    def keeping(self, names: Collection[str]) -> Keeps:
        """Tells whether a file's column may be one of those with these names."""
        fields = [it for it in self._fields if it.arrow.name in names]
        ids, is_named = {str(it.id).encode() for it in fields}, in_any_case([it.physical_name for it in fields])
        return lambda it: (it.metadata or {}).get(b"PARQUET:field_id") in ids if self._by_id else is_named(it.name)

    def _array(self, array: pa.Array | None, field: SchemaField, rows: int) -> pa.Array:
        kind = plain(field.arrow.type)
        if array is None or array.null_count == rows:
            return pa.nulls(rows, kind)
        if not field.is_supported:
            raise ContentError(f"values of the Delta type {field.kind} are not supported")
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if field.kind == "variant":
            return variant.as_json(array)
        if not field.children:
            return as_type(array, kind, rows)
        nulls = array.is_null() if array.null_count else None
        if field.kind == "struct":
            stored, indexes = array.flatten(), self._indexes(array.type, field.children)
            found = zip(field.children, indexes, strict=True)
            parts = [self._array(None if index is None else stored[index], child, rows) for child, index in found]
            return pa.StructArray.from_arrays(parts, fields=list(kind), mask=nulls)
        if field.kind == "map":
            both = zip(field.children, (array.keys, array.items), strict=True)
            keys, items = (self._array(values, child, len(values)) for child, values in both)
            return pa.MapArray.from_arrays(array.offsets, keys, items, mask=nulls)
        if not pa.types.is_list(array.type):  # the writer's Arrow schema, kept in the file, may name another layout
            array = array.cast(pa.large_list(array.type.value_field))
        items = self._array(array.values, field.children[0], len(array.values))
        return pa.LargeListArray.from_arrays(array.offsets.cast(pa.int64()), items, mask=nulls)

    def _indexes(self, stored: pa.Schema | pa.StructType, fields: tuple[SchemaField, ...]) -> list[int | None]:
        """Where each field is among the stored ones. A file lacks those that were added after it was written."""
        if not self._by_id:
            return by_name(stored.names, range(len(stored)), [field.physical_name for field in fields])
        ids = ((field.metadata or {}).get(b"PARQUET:field_id") for field in stored)
        if not (indexes := {int(field_id): index for index, field_id in enumerate(ids) if field_id}):
            raise ContentError(f"{self._location} has no field ids, which its table's columns go by; rewrite it")
        return [None if field.id is None else indexes.get(field.id) for field in fields]


def partition_value(text: str | None, field: SchemaField) -> pa.Scalar:
    """A value from Arrow's text for it. `deltalake` escapes the bytes that it writes, and reads them back escaped."""
    kind = field.arrow.type
    if not text:
        return pa.scalar(None, kind)
    if field.kind == "binary" and _ESCAPED_BYTES.fullmatch(text):
        return pa.scalar(bytes.fromhex(text.replace("\\u00", "")), kind)
    return pa.scalar(text).cast(kind)
