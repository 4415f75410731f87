"""Checks what a user's reader returns. No message here quotes a value that may be a cell's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import pyarrow as pa
from pyarrow import types
from pydantic import ConfigDict, TypeAdapter, ValidationError

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import columns_of, conform, plain
from airflow_provider_omgov.sources.tables import ColumnSpec, TableSpec

_DATA_TYPES = (  # those that the jobs can measure and mask
    *("BOOLEAN", "INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPZ"),
    *("STRING", "UUID", "BINARY", "STRUCT", "MAP", "ARRAY", "UNKNOWN"),
)
_EVERY_FIELD = ConfigDict(revalidate_instances="always", arbitrary_types_allowed=True, coerce_numbers_to_str=True)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(tuple[kind], config=_EVERY_FIELD)  # pydantic takes no config for a bare dataclass


def typed(value: Any, kind: Any, what: str) -> Any:
    """The value, once it and all of its fields have proved to be of their declared types."""
    try:
        return _adapter(kind).validate_python((value,))[0]
    except ValidationError as error:
        first = error.errors()[0]
    field = next((f"'s {it}" for it in reversed(first["loc"]) if it in _field_names(kind)), "")
    raise ContentError(f"{what}{field} is a {type(first['input']).__name__}, which is wrong: {first['msg']}")


def _field_names(kind: Any) -> set[str]:
    """The words of an error's place that are safe to show. Others are the keys of somebody's dict."""
    return {*getattr(kind, "__dataclass_fields__", ()), *ColumnSpec.__dataclass_fields__}


def check_table(table: TableSpec) -> None:
    """Refuse a definition that OpenMetadata would refuse, or under which a tag could land on the wrong column."""
    if not table.columns:
        raise ContentError("its reader gives it no columns")
    ids = [column.field_id for column in _checked_columns(table.columns)]
    if set(ids) != {None} and (None in ids or len(set(ids)) < len(ids)):
        raise ContentError("its columns' field_id must be set on all of them, each to another number, or on none")
    named = {*table.primary_key, *(it.column for it in table.partitions)}
    if unknown := named - {column.name for column in table.columns}:
        raise ContentError(f'its primary_key or partitions name "{min(unknown)}", which is none of its columns')


def _checked_columns(siblings: Sequence[ColumnSpec]) -> Iterator[ColumnSpec]:
    uses = Counter(column.name.lower() for column in siblings)
    for column in siblings:
        if not column.name.strip():
            raise ContentError("one of its columns has no name; have the reader give it one")
        if uses[column.name.lower()] > 1:
            raise ContentError(f'two of its columns are named "{column.name}", case aside; have the reader rename one')
        for name in {column.data_type, column.item_type or column.data_type}.difference(_DATA_TYPES):
            raise ContentError(f'its column "{column.name}" has the type "{name}"; use one of {", ".join(_DATA_TYPES)}')
        yield column
        yield from _checked_columns(column.children)


def plain_batches(
    batches: Iterable[Any], columns: Sequence[ColumnSpec], unreadable: dict[str, str]
) -> Iterator[pa.RecordBatch]:
    """The batches in plain types. Nothing is cast to fit the columns, as that could change a value.

    A column whose type the jobs cannot hold is emptied, and added to `unreadable`.
    """
    first: pa.Schema | None = None
    for part in batches:
        if not isinstance(part, pa.RecordBatch | pa.Table):
            raise ContentError(f"its batches must be pyarrow's RecordBatch or Table, not {type(part).__name__}")
        if first is None:
            _check_fit(columns_of(first := part.schema), columns)
            odd = {it.name: kind for it in first if (kind := _odd_type(plain(it.type))) is not None}
            unreadable.update({name: f"the type {kind} is not supported" for name, kind in odd.items()})
            wanted = pa.schema(it.with_type(_emptied(plain(it.type))) if it.name in odd else it for it in first)
        elif part.schema != first:
            _check_fit(columns_of(part.schema), columns)
            _check_alike(part.schema, first)
        for batch in part.to_batches() if isinstance(part, pa.Table) else [part]:
            _check_values(batch)
            yield conform(batch.drop_columns(list(odd)), wanted)


def _odd_type(kind: pa.DataType) -> pa.DataType | None:
    """The first type within a plain one that has no form in Parquet, where the jobs keep their copy."""
    is_empty = types.is_struct(kind) and not kind.num_fields
    is_rounded = types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision
    if is_empty or is_rounded or types.is_interval(kind) or types.is_union(kind):
        return kind
    inner = (_odd_type(kind.field(index).type) for index in range(kind.num_fields))
    return next((it for it in inner if it is not None), None)


def _emptied(kind: pa.DataType) -> pa.DataType:
    """A type with the same struct fields, and no room for a value."""
    has_fields = types.is_struct(kind) and kind.num_fields
    return pa.struct(it.with_type(_emptied(it.type)) for it in kind) if has_fields else pa.null()


def _check_values(batch: pa.RecordBatch) -> None:
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        try:
            values.validate(full=True)
        except pa.ArrowInvalid:
            raise ContentError(f'"{name}" has a value that its type forbids, such as text that is not UTF-8') from None


def _check_fit(found: Sequence[ColumnSpec], declared: Sequence[ColumnSpec]) -> None:
    step = "build each batch with the table's schema"
    if len(found) != len(declared):
        raise ContentError(f"a batch has {len(found)} columns or fields where {len(declared)} are declared; {step}")
    for given, column in zip(found, declared, strict=True):
        if given.name != column.name:  # the batch's own name may be a cell, taken for a header
            raise ContentError(f'a batch has another column in the place of "{column.name}"; {step}')
        if _type_of(given) != _type_of(column):
            raise ContentError(f'"{column.name}" is {_type_of(column)}, but {_type_of(given)} in a batch; {step}')
        _check_fit(given.children, column.children)


def _type_of(column: ColumnSpec) -> str:
    if column.data_type == "DECIMAL":
        return f"DECIMAL({column.precision}, {column.scale})"
    return f"ARRAY of {column.item_type}" if column.data_type == "ARRAY" else column.data_type


def _check_alike(schema: pa.Schema, first: pa.Schema) -> None:
    """Refuse the differences that columns do not show, such as in a timestamp's unit or a map's values."""
    for field, earlier in zip(schema, first, strict=True):
        if plain(field.type) != plain(earlier.type):
            raise ContentError(f'"{field.name}" changes its type between batches; give them all the same schema')
