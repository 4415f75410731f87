"""A file's columns as the table has them now: matched by field id, widened, and filled in where the file is older."""

from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.conversions import from_json
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table.name_mapping import MappedField
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import IcebergType, ListType, MapType, NestedField, PrimitiveType, StructType, UUIDType

from airflow_provider_omgov.readers.iceberg.faults import Fault
from airflow_provider_omgov.readers.iceberg.metadata import ForeignType, Table
from airflow_provider_omgov.readers.iceberg.rows.files import File

Names = Sequence[MappedField]


class Projection:
    """pyiceberg's own turns a null list of structs into an empty one, and knows no foreign types."""

    def __init__(self, table: Table, file: File) -> None:
        self._file, self._defaults = file, table.defaults
        self._names: Names = list(table.metadata.name_mapping() or ())
        partition = zip(table.metadata.specs()[file.spec_id].fields, file.partition, strict=False)
        self._constants = {
            field.source_id: value for field, value in partition if isinstance(field.transform, IdentityTransform)
        }

    def batch(self, stored: pa.RecordBatch, fields: Sequence[NestedField]) -> pa.RecordBatch:
        return pa.RecordBatch.from_struct_array(self._struct(stored.to_struct_array(), fields, self._names))

    def key(self, stored: pa.RecordBatch, path: Sequence[NestedField], *, required: bool = False) -> pa.Array:
        """One primitive field, null wherever a struct above it is."""
        array, names = stored.to_struct_array(), self._names
        for field in path:
            index = self._indexes(array.type, names).get(field.field_id)
            if index is None:
                if required:
                    raise Fault(f"the delete file {self._file.path} lacks the column {field.name}")
                array = self._absent(path[-1], len(stored))
                break
            array, names = pc.struct_field(array, [index]), _inside(names, array.type.field(index).name)
        return _bare(self._array(array, path[-1], ()))

    def _struct(self, array: pa.StructArray, fields: Sequence[NestedField], names: Names) -> pa.StructArray:
        indexes = self._indexes(array.type, names)
        columns = [
            self._absent(field, len(array))
            if (index := indexes.get(field.field_id)) is None
            else self._array(array.field(index), field, _inside(names, array.type.field(index).name))
            for field in fields
        ]
        if not columns:
            return pa.array([{} if valid else None for valid in array.is_valid().to_pylist()], pa.struct([]))
        return pa.StructArray.from_arrays(columns, [field.name for field in fields], mask=_nulls(array))

    def _array(self, array: pa.Array, field: NestedField, names: Names) -> pa.Array:
        kind = field.field_type
        if isinstance(kind, StructType):
            return self._struct(array, kind.fields, names)
        if isinstance(kind, ListType):
            if pa.types.is_fixed_size_list(array.type):
                array = array.cast(pa.large_list(array.type.value_field))
            items = self._array(array.values, kind.element_field, _inside(names, "element"))
            return pa.LargeListArray.from_arrays(array.offsets.cast(pa.int64()), items, mask=_nulls(array))
        if isinstance(kind, MapType):
            keys = self._array(array.keys, kind.key_field, _inside(names, "key"))
            items = self._array(array.items, kind.value_field, _inside(names, "value"))
            return pa.MapArray.from_arrays(array.offsets, keys, items, mask=_nulls(array))
        target = _stored_as(kind)
        if pa.types.is_null(target):
            if str(kind) != "unknown" and array.null_count < len(array):
                raise Fault(f"its column {field.name} has the type {kind}, whose values cannot be read yet")
            return pa.nulls(len(array))
        array = _bare(array).cast(target, safe=not pa.types.is_temporal(target))  # nanoseconds may have to go
        return pa.ExtensionArray.from_storage(pa.uuid(), array) if isinstance(kind, UUIDType) else array

    def _absent(self, field: NestedField, rows: int) -> pa.Array:
        value = self._constants[field.field_id] if field.field_id in self._constants else self._default(field)
        return self._array(pa.repeat(pa.scalar(value, _stored_as(field.field_type)), rows), field, ())

    def _default(self, field: NestedField) -> Any:
        return self._from_json(self._defaults.get(field.field_id), field.field_type)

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

    def _indexes(self, stored: pa.StructType, names: Names) -> dict[int | None, int]:
        """Where each field id is. Files that were imported, not written by Iceberg, go by the table's name mapping."""
        mapped = {name: each.field_id for each in names for name in each.names}
        ids = [_field_id(field) for field in stored]
        if ids and all(each is None for each in ids):
            if not self._names:
                raise Fault(f"{self._file.path} has no field ids, and the table has no name mapping")
            ids = [mapped.get(field.name) for field in stored]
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
    return pa.binary(16) if isinstance(kind, UUIDType) else schema_to_pyarrow(kind)


def _field_id(field: pa.Field) -> int | None:
    metadata = field.metadata or {}
    found = metadata.get(b"PARQUET:field_id") or metadata.get(b"iceberg.id")
    return None if found is None else int(found)


def _inside(names: Names, name: str) -> Names:
    return next((each.fields for each in names if name in each.names), ())


def _bare(array: pa.Array) -> pa.Array:
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _nulls(array: pa.Array) -> pa.Array | None:
    return array.is_null() if array.null_count else None
