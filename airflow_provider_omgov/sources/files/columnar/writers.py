"""What Spark and pandas record beside a file's own schema."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.sources.arrow_types import VARIANT

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPE = b"spark.sql.catalyst.type"
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def pandas_row_labels(schema: pa.Schema, notes: Mapping[bytes, bytes]) -> frozenset[str]:
    """The columns that only number the rows of a data frame. An index with a name, or of dates or texts, is data."""
    numbers = (it.name for it in schema if types.is_integer(it.type)) if b"pandas" in notes and len(schema) > 1 else ()
    return frozenset(filter(_UNNAMED_INDEX.fullmatch, numbers))


def as_spark_has_it(schema: pa.Schema, notes: Mapping[bytes, bytes]) -> pa.Schema:
    """A Parquet schema with Spark's comments and variants. Its INT96 timestamps, which name no zone, are in UTC."""
    if _SPARK_SCHEMA in notes:
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # another tool copied it, and then changed
            return pa.schema(_spark_fields(schema, json.loads(notes[_SPARK_SCHEMA]), is_top=True))
    return schema


def _spark_fields(fields: pa.Schema | pa.StructType, spark: Any, *, is_top: bool = False) -> list[pa.Field]:
    declared, found = {it["name"]: it for it in spark["fields"]}, []
    for field in fields:
        its = declared.get(field.name, {})
        kind, notes = _spark_type(field.type, its.get("type")), {}
        if comment := its.get("metadata", {}).get("comment"):
            notes[b"comment"] = comment
        if is_top and its.get("type") == "variant":
            kind, notes[VARIANT] = pa.large_string(), "true"
        found.append(pa.field(field.name, kind, field.nullable, notes or None))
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
    """A field with timestamps in microseconds, as nanoseconds end in 2262. Spark marks a number that is one."""
    kind = field.type
    if (field.metadata or {}).get(_SPARK_TYPE) == b"timestamp_ntz":
        kind = pa.timestamp("us")
    elif types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz)
    elif types.is_struct(kind):
        kind = pa.struct(orc_field(it) for it in kind)
    elif types.is_map(kind):
        kind = pa.map_(*(orc_field(it).type for it in (kind.key_field, kind.item_field)))
    elif types.is_list(kind):
        kind = pa.list_(orc_field(kind.value_field))
    return field.with_type(kind)
