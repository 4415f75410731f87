"""A file's columns as the table has them now: matched by field id, widened, and filled in where the file is older."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, cast
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.conversions import from_json
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import IcebergType, ListType, MapType, NestedField, PrimitiveType, StructType, UUIDType

from airflow_provider_omgov.sources.decoding import variant
from airflow_provider_omgov.sources.decoding.errors import reason
from airflow_provider_omgov.sources.decoding.salvage import why_unreadable
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, ReadError
from airflow_provider_omgov.sources.iceberg.metadata import ForeignType, IcebergTable, NameMapping
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile


class Projection:
    """Maps a file's columns to the table's. pyiceberg's own empties null lists, and knows no foreign types."""

    def __init__(self, table: IcebergTable, file: ContentFile) -> None:
        self._file, self._defaults = file, table.defaults
        self._names = table.name_mapping
        partition = zip(table.specs[file.spec_id].fields, file.partition, strict=False)
        self._constants = {
            field.source_id: value for field, value in partition if isinstance(field.transform, IdentityTransform)
        }

    def batch(
        self, stored: pa.RecordBatch, fields: Sequence[NestedField], unreadable: dict[str, str]
    ) -> pa.RecordBatch:
        """Project a batch. A column that cannot be read gets nulls, and its reason is put in `unreadable`."""
        rows = stored.to_struct_array()
        indexes, columns = self._indexes(rows.type, self._names), []
        for field in fields:
            try:
                columns.append(self._field(rows, indexes, field, self._names))
            except MemoryError:
                raise
            except Exception as error:
                why = str(error) if isinstance(error, ReadError) else reason(self._file.path, error)
                unreadable.setdefault(field.name, why)
                columns.append(self._repeated(None, field, len(stored)))
        return pa.record_batch(columns, [field.name for field in fields])

    def is_among(self, ids: Collection[int], stored: pa.Field) -> bool:
        """Whether a file's top-level column may be one of those with these ids."""
        mapped = self._names[stored.name].field_id if stored.name in self._names else None
        return _field_id(stored) in ids or mapped in ids

    def key(self, stored: pa.RecordBatch, path: Sequence[NestedField], *, required: bool = False) -> pa.Array:
        """Return one primitive field of a batch, null wherever a struct above it is."""
        array, names = stored.to_struct_array(), self._names
        for field in path:
            index = self._indexes(array.type, names).get(field.field_id)
            if index is None:
                if required:
                    raise PermanentReadError(f"the delete file {self._file.path} lacks the column {field.name}")
                array = self._absent(path[-1], len(stored))
                break
            if why := why_unreadable(array.type.field(index)):
                raise PermanentReadError(f"its deletes go by the column {field.name}, and {why}")
            array, names = pc.struct_field(array, [index]), _inside(names, array.type.field(index).name)
        return _bare(self._array(array, path[-1], {}))

    def _field(
        self, parent: pa.StructArray, indexes: dict[int | None, int], field: NestedField, names: NameMapping
    ) -> pa.Array:
        if (index := indexes.get(field.field_id)) is None:
            return self._absent(field, len(parent))
        stored = parent.type.field(index)
        if why := why_unreadable(stored):
            raise PermanentReadError(why)
        return self._array(parent.field(index), field, _inside(names, stored.name))

    def _array(self, array: pa.Array, field: NestedField, names: NameMapping) -> pa.Array:
        kind = field.field_type
        if pa.types.is_null(array.type) and not kind.is_primitive:
            return self._repeated(None, field, len(array))
        if isinstance(kind, StructType):
            indexes = self._indexes(array.type, names)
            if not (columns := [self._field(array, indexes, each, names) for each in kind.fields]):
                return pa.array([{} if valid else None for valid in array.is_valid().to_pylist()], pa.struct([]))
            return pa.StructArray.from_arrays(columns, [each.name for each in kind.fields], mask=_nulls(array))
        if isinstance(kind, ListType):
            if pa.types.is_fixed_size_list(array.type):
                array = array.cast(pa.large_list(array.type.value_field))
            items = self._array(array.values, kind.element_field, _inside(names, "element"))
            return pa.LargeListArray.from_arrays(array.offsets.cast(pa.int64()), items, mask=_nulls(array))
        if isinstance(kind, MapType):
            keys = self._array(array.keys, kind.key_field, _inside(names, "key"))
            items = self._array(array.items, kind.value_field, _inside(names, "value"))
            return pa.MapArray.from_arrays(array.offsets, keys, items, mask=_nulls(array))
        if str(kind) == "variant":
            return pa.nulls(len(array), pa.large_string()) if _is_empty(array) else variant.as_json(_bare(array))
        target = _stored_as(kind)
        if pa.types.is_null(target):
            if str(kind) != "unknown" and not _is_empty(array):
                raise PermanentReadError(f"values of the type {kind} are not supported")
            return pa.nulls(len(array))
        try:
            array = _bare(array).cast(target, safe=not pa.types.is_temporal(target))  # nanoseconds may have to go
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise PermanentReadError(
                f"{self._file.path} stores {field.name} as {array.type}, which does not fit {kind}"
            ) from None
        return pa.ExtensionArray.from_storage(pa.uuid(), array) if isinstance(kind, UUIDType) else array

    def _absent(self, field: NestedField, rows: int) -> pa.Array:
        if field.field_id in self._constants:
            return self._repeated(self._constants[field.field_id], field, rows)
        return self._repeated(self._from_json(self._defaults.get(field.field_id), field.field_type), field, rows)

    def _repeated(self, value: Any, field: NestedField, rows: int) -> pa.Array:
        return self._array(pa.repeat(pa.scalar(value, _stored_as(field.field_type)), rows), field, {})

    def _from_json(self, value: Any, kind: IcebergType) -> Any:
        if value is None or isinstance(kind, ForeignType):
            return None
        if isinstance(kind, StructType):
            given = {int(field_id): item for field_id, item in value.items()}
            items = self._defaults | given
            return {each.name: self._from_json(items.get(each.field_id), each.field_type) for each in kind.fields}
        if isinstance(kind, ListType):
            return [self._from_json(item, kind.element_type) for item in value]
        if isinstance(kind, MapType):
            pairs = zip(value["keys"], value["values"], strict=True)
            return [
                (self._from_json(key, kind.key_type), self._from_json(item, kind.value_type)) for key, item in pairs
            ]
        if str(kind).endswith("_ns"):  # pyiceberg cannot parse these
            return pa.scalar(value).cast(_stored_as(kind)).value
        parsed: Any = from_json(cast(PrimitiveType, kind), value)
        return parsed.bytes if isinstance(parsed, UUID) else parsed

    def _indexes(self, stored: pa.StructType, names: NameMapping) -> dict[int | None, int]:
        """Return the position of each field id. Files that were imported go by the table's name mapping."""
        ids = [_field_id(field) for field in stored]
        if ids and all(each is None for each in ids):
            if not self._names:
                raise PermanentReadError(
                    f"{self._file.path} has no field ids, and the table has no name mapping; rewrite the file"
                )
            ids = [names[field.name].field_id if field.name in names else None for field in stored]
        return {field_id: index for index, field_id in enumerate(ids)}


def _stored_as(kind: IcebergType) -> pa.DataType:
    """The Arrow type in which a file could hold it."""
    if isinstance(kind, StructType):
        return pa.struct(
            pa.field(each.name, _stored_as(each.field_type), metadata={"PARQUET:field_id": str(each.field_id)})
            for each in kind.fields
        )
    if isinstance(kind, ListType):
        return pa.large_list(_stored_as(kind.element_type))
    if isinstance(kind, MapType):
        return pa.map_(_stored_as(kind.key_type), _stored_as(kind.value_type))
    if isinstance(kind, ForeignType):
        return pa.large_binary() if str(kind).startswith(("geometry", "geography")) else pa.null()
    return _primitive(kind)


@lru_cache
def _primitive(kind: IcebergType) -> pa.DataType:
    return pa.binary(16) if isinstance(kind, UUIDType) else schema_to_pyarrow(kind)


def _field_id(field: pa.Field) -> int | None:
    metadata = field.metadata or {}
    found = metadata.get(b"PARQUET:field_id") or metadata.get(b"iceberg.id")
    return None if found is None else int(found)


def _inside(names: NameMapping, name: str) -> NameMapping:
    return names[name].fields if name in names else {}


def _is_empty(array: pa.Array) -> bool:
    return array.null_count == len(array)


def _bare(array: pa.Array) -> pa.Array:
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _nulls(array: pa.Array) -> pa.Array | None:
    return array.is_null() if array.null_count else None
