"""Arrow's many types as the few that the jobs measure, and as OpenMetadata's columns.

The schemas of several parts are merged by `merging.merged`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from airflow_provider_omgov.sources.decoding import variant
from airflow_provider_omgov.sources.tables import ColumnSpec

VARIANT = b"omgov:variant"
"""In a field's metadata, marks a text that is the JSON of a variant."""
_Thing = TypeVar("_Thing")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_SECONDS = pa.decimal128(28, 9)
_FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_PLAIN = {
    **dict.fromkeys((pa.int8(), pa.int16(), pa.uint8(), pa.uint16()), pa.int32()),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    **dict.fromkeys((pa.time32("s"), pa.time32("ms")), pa.time64("us")),
    **dict.fromkeys((pa.string(), pa.string_view()), pa.large_string()),
    **dict.fromkeys((pa.binary(), pa.binary_view()), pa.large_binary()),
}
_DATA_TYPES: dict[str, Callable[[pa.DataType], bool]] = {  # the same names as Iceberg's columns have
    "BOOLEAN": types.is_boolean,
    "INT": types.is_int32,
    "LONG": types.is_int64,
    "FLOAT": types.is_float32,
    "DOUBLE": types.is_float64,
    "DECIMAL": types.is_decimal,
    "DATE": types.is_date,
    "TIME": types.is_time,
    "TIMESTAMPZ": lambda kind: types.is_timestamp(kind) and bool(kind.tz),
    "TIMESTAMP": types.is_timestamp,
    "STRING": types.is_large_string,
    "UUID": lambda kind: kind == pa.uuid(),
    "BINARY": types.is_large_binary,
    "STRUCT": types.is_struct,
    "MAP": types.is_map,
    "ARRAY": types.is_large_list,
}


def plain(kind: pa.DataType) -> pa.DataType:
    """The type in which the jobs take such values. It holds every one of them exactly."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind if kind == pa.uuid() else plain(kind.storage_type)
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return plain(kind.value_type)
    if types.is_struct(kind):
        return pa.struct(field.with_type(plain(field.type)).with_nullable(True) for field in kind)
    if types.is_map(kind):
        return pa.map_(plain(kind.key_type), plain(kind.item_type))
    if isinstance(kind, _LISTS):
        return pa.large_list(plain(kind.value_type))
    if types.is_timestamp(kind):
        return pa.timestamp("ns" if kind.unit == "ns" else "us", kind.tz and "UTC")
    if types.is_decimal(kind) and kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    if types.is_duration(kind):  # as a count of its unit, it would mean something else in each part
        return _SECONDS
    if types.is_union(kind):
        return pa.struct((f"member{index}", plain(field.type)) for index, field in enumerate(kind))
    return pa.large_binary() if types.is_fixed_size_binary(kind) else _PLAIN.get(kind, kind)


def mapped(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """A field after a change to it, and then to each field inside it."""
    kind = (field := change(field)).type
    if types.is_struct(kind):
        kind = pa.struct(mapped(it, change) for it in kind)
    elif types.is_map(kind):
        kind = pa.map_(mapped(kind.key_field, change).type, mapped(kind.item_field, change).type)
    elif isinstance(kind, _LISTS):
        kind = pa.large_list(mapped(kind.value_field, change))
    return field.with_type(kind)


def columns_of(schema: pa.Schema | pa.StructType) -> tuple[ColumnSpec, ...]:
    """The columns of an Arrow schema. A struct's fields are its children, and metadata may give a `comment`."""
    return tuple(map(_column, schema))


def _column(field: pa.Field) -> ColumnSpec:
    kind, notes = plain(field.type), field.metadata or {}
    return ColumnSpec(
        name=field.name,
        data_type="VARIANT" if VARIANT in notes else _data_type(kind),
        type_text="variant" if VARIANT in notes else type_text(kind),
        item_type=_data_type(kind.value_type) if types.is_large_list(kind) else None,
        length=0 if types.is_large_binary(kind) else None,
        precision=kind.precision if types.is_decimal(kind) else None,
        scale=kind.scale if types.is_decimal(kind) else None,
        required=not field.nullable,
        comment=notes.get(b"comment", b"").decode(errors="replace") or None,
        children=columns_of(kind) if types.is_struct(kind) else (),
    )


def _data_type(kind: pa.DataType) -> str:
    return next((name for name, fits in _DATA_TYPES.items() if fits(kind)), "UNKNOWN")


def type_text(kind: pa.DataType) -> str:
    if types.is_struct(kind):
        return f"struct<{', '.join(f'{field.name}: {type_text(field.type)}' for field in kind)}>"
    if types.is_map(kind):
        return f"map<{type_text(kind.key_type)}, {type_text(kind.item_type)}>"
    if types.is_large_list(kind):
        return f"list<{type_text(kind.value_type)}>"
    if types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    return _data_type(kind).lower().replace("timestampz", "timestamptz")


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A batch with the schema's columns, in their plain types. They go by name, and one that it lacks is null."""
    found = by_name(batch.schema.names, batch.columns, schema.names)
    columns = [as_type(array, plain(it.type), len(batch)) for it, array in zip(schema, found, strict=True)]
    return pa.record_batch(columns, schema.names)


def by_name(names: Sequence[str], things: Iterable[_Thing], wanted: Sequence[str]) -> list[_Thing | None]:
    """The thing of each wanted name. One whose own name is not wanted may stand for a name in another case."""
    exact = dict(zip(names, things, strict=True))
    spare = {name.lower(): exact[name] for name in exact.keys() - set(wanted)}
    return [exact[name] if name in exact else spare.get(name.lower()) for name in wanted]


def as_type(array: pa.Array | None, kind: pa.DataType, rows: int) -> pa.Array:
    """The values in a plain type. Arrow's own cast lacks many of these steps. No value is ever rounded."""
    if array is None or array.null_count == rows:
        return pa.nulls(rows, kind)
    if array.type == kind:
        return array
    if isinstance(array, pa.ExtensionArray):
        return as_type(array.storage, kind, rows)
    if types.is_dictionary(array.type):
        return as_type(array.dictionary_decode(), kind, rows)
    if types.is_run_end_encoded(array.type):
        return as_type(pc.run_end_decode(array), kind, rows)
    if types.is_duration(array.type):
        counts = array.view(pa.int64()).cast(pa.decimal128(19, 0))
        return counts.view(pa.decimal128(19, _FRACTION_DIGITS[array.type.unit])).cast(kind)
    if types.is_union(array.type):
        return as_type(_as_struct(array), kind, rows)
    if types.is_struct(array.type) and types.is_large_string(kind):
        return variant.as_json(array)
    nulls = array.is_null() if types.is_nested(kind) and array.null_count else None
    if types.is_struct(kind):
        found = by_name(array.type.names, array.flatten(), kind.names)
        fields = [as_type(values, it.type, rows) for it, values in zip(kind, found, strict=True)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls) if fields else array.cast(kind)
    if types.is_map(kind) and array.type == pa.struct([]):
        return pa.array([[] if is_valid else None for is_valid in array.is_valid().to_pylist()], kind)
    if types.is_map(kind):
        array = pa.concat_arrays([array])  # a slice shares its parent's keys and items
        keys, items = (
            as_type(it, to, len(it)) for it, to in ((array.keys, kind.key_type), (array.items, kind.item_type))
        )
        return pa.MapArray.from_arrays(array.offsets, keys, items, mask=nulls)
    if types.is_large_list(kind):
        lengths, items = pc.list_value_length(array).fill_null(0).cast(pa.int64()), array.flatten()
        offsets = pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])
        return pa.LargeListArray.from_arrays(offsets, as_type(items, kind.value_type, len(items)), mask=nulls)
    if types.is_integer(array.type) and types.is_decimal(kind):  # Arrow asks for room for the type, not the values
        array = array.cast(pa.decimal128(20, 0))
    return array.cast(kind)


def _as_struct(union: pa.UnionArray) -> pa.StructArray:
    """A union with a field for each of its types, as Spark shows Avro's."""
    members = [pc.struct_field(union, [index]) for index in range(union.type.num_fields)]
    is_null = reduce(pc.and_, (it.is_null() for it in members))
    return pa.StructArray.from_arrays(members, [f"member{index}" for index in range(len(members))], mask=is_null)
