"""What Spark and pandas record beside a file's own schema."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.sources.arrow_types import VARIANT, plain
from airflow_provider_omgov.sources.decoding.orc import in_micros

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPE = b"spark.sql.catalyst.type"
_VARIANTS = ({"metadata", "value"}, {"metadata", "typed_value"}, {"metadata", "value", "typed_value"})
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def pandas_row_labels(schema: pa.Schema, notes: Mapping[bytes, bytes]) -> frozenset[str]:
    """The columns that only number the rows of a data frame. An index with a name, or of dates or texts, is data."""
    numbers = (it.name for it in schema if types.is_integer(it.type)) if b"pandas" in notes and len(schema) > 1 else ()
    return frozenset(filter(_UNNAMED_INDEX.fullmatch, numbers))


def as_spark_has_it(schema: pa.Schema, notes: Mapping[bytes, bytes]) -> pa.Schema:
    """A Parquet schema with Spark's comments. Its INT96 timestamps, which name no zone, are in UTC."""
    if _SPARK_SCHEMA in notes:
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # another tool copied it, and then changed
            return pa.schema(_spark_fields(schema, json.loads(notes[_SPARK_SCHEMA])))
    return schema


def _spark_fields(fields: pa.Schema | pa.StructType, spark: Any) -> list[pa.Field]:
    declared, found = {it["name"]: it for it in spark["fields"]}, []
    for field in fields:
        its = declared.get(field.name, {})
        kind, comment = _spark_type(field.type, its.get("type")), its.get("metadata", {}).get("comment")
        found.append(pa.field(field.name, kind, field.nullable, {"comment": comment} if comment else None))
    return found


def _spark_type(kind: pa.DataType, spark: Any) -> pa.DataType:
    if not isinstance(spark, dict):
        return pa.timestamp(kind.unit, "UTC") if spark == "timestamp" and types.is_timestamp(kind) else kind
    if spark["type"] == "udt":
        return _spark_type(kind, spark.get("sqlType"))
    if types.is_struct(kind):
        return pa.struct(_spark_fields(kind, spark))
    if types.is_map(kind):
        return pa.map_(_spark_type(kind.key_type, spark["keyType"]), _spark_type(kind.item_type, spark["valueType"]))
    return pa.list_(_spark_type(kind.value_type, spark["elementType"])) if types.is_list(kind) else kind


def orc_field(field: pa.Field) -> pa.Field:
    """An ORC file's field, whose timestamps are in microseconds. Spark marks a number that is one."""
    is_marked = (field.metadata or {}).get(_SPARK_TYPE) == b"timestamp_ntz"
    return field.with_type(pa.timestamp("us")) if is_marked else in_micros(field)


def parquet_field(field: pa.Field) -> pa.Field:
    """A Parquet file's field. A variant is JSON text, in which sensitive values can be seen.

    Arrow does not tell which groups are marked as variants, so they are known by their fields.
    """
    kind = getattr(field.type, "storage_type", field.type)
    if types.is_struct(kind) and set(kind.names) in _VARIANTS and not kind["metadata"].nullable:
        stored = (plain(it.type) for it in kind if it.name != "typed_value")
        if all(map(types.is_large_binary, stored)):
            return field.with_type(pa.large_string()).with_metadata({**(field.metadata or {}), VARIANT: b""})
    return field
