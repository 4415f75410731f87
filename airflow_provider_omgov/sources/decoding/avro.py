"""Avro files: as records for manifests, and as Arrow batches for data and deletes."""

import io
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import fastavro
import pyarrow as pa

from airflow_provider_omgov.sources.decoding.errors import reason
from airflow_provider_omgov.sources.decoding.salvage import batch_of, unreadable

_BUFFER_BYTES = 1 << 20
_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    **dict.fromkeys(("bytes", "fixed"), pa.large_binary()),
    **dict.fromkeys(("string", "enum"), pa.large_string()),
}
_TEMPORAL = {
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    **{
        f"{local}timestamp-{word}": pa.timestamp(unit)
        for local in ("", "local-")
        for word, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
    },
}


class AvroFile:
    """Reads records a block at a time. Dates and times stay numbers, since Python's own end at the year 9999."""

    def __init__(self, stream: Any) -> None:
        self._blocks: Any = fastavro.block_reader(stream)
        self.metadata: Mapping[str, str] = self._blocks.metadata

    def __iter__(self) -> Iterator[dict[str, Any]]:
        schema = fastavro.parse_schema(json.loads(self.metadata["avro.schema"], object_hook=_as_stored))
        for block in self._blocks:
            for _ in range(block.num_records):
                yield fastavro.schemaless_reader(block.bytes_, schema, handle_unicode_errors="replace")  # type: ignore[misc]


def batches(stored: io.RawIOBase, path: str, rows: int) -> Iterator[pa.RecordBatch]:
    file = AvroFile(io.BufferedReader(stored, _BUFFER_BYTES))
    fields, records = _arrow_type(json.loads(file.metadata["avro.schema"]), {}), iter(file)
    while some := list(islice(records, rows)):
        yield batch_of([_column(field, some, path) for field in fields])


def _column(field: pa.Field, records: list[dict[str, Any]], path: str) -> tuple[pa.Field, pa.Array]:
    name = field.name
    try:
        return field, pa.array([record[name] for record in records], field.type)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        return unreadable(field, reason(path, error), len(records))


def _as_stored(node: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema without what makes fastavro convert or check values. Decimals keep their conversion."""
    dropped = ("default",) if node.get("logicalType") == "decimal" else ("default", "logicalType")
    return {key: value for key, value in node.items() if key not in dropped}


def _arrow_type(schema: Any, named: dict[str, pa.DataType]) -> pa.DataType:
    """Return the Arrow type of an Avro schema. A union of several types, or a recursive record, becomes null."""
    if isinstance(schema, str):
        return _PRIMITIVES.get(schema, named.get(schema.rpartition(".")[2], pa.null()))
    if isinstance(schema, list):
        options = [each for each in schema if each != "null"]
        return _arrow_type(options[0], named) if len(options) == 1 else pa.null()
    kind = _complex_type(schema, named)
    if "name" in schema:
        named[schema["name"].rpartition(".")[2]] = kind
    return kind


def _complex_type(schema: dict[str, Any], named: dict[str, pa.DataType]) -> pa.DataType:
    kind, logical = schema["type"], schema.get("logicalType")
    if kind == "record":
        return pa.struct(_field(each, named) for each in schema["fields"])
    if kind == "map":
        return pa.map_(pa.large_string(), _arrow_type(schema["values"], named))
    if kind == "array":
        items = _arrow_type(schema["items"], named)
        return pa.map_(items[0].type, items[1].type) if logical == "map" else pa.large_list(items)
    if logical == "decimal":
        decimal = pa.decimal128 if schema["precision"] <= 38 else pa.decimal256
        return decimal(schema["precision"], schema.get("scale", 0))
    return _TEMPORAL[logical] if logical in _TEMPORAL else _arrow_type(kind, named)


def _field(field: dict[str, Any], named: dict[str, pa.DataType]) -> pa.Field:
    metadata = {"iceberg.id": str(field["field-id"])} if "field-id" in field else None
    return pa.field(field["name"], _arrow_type(field["type"], named), metadata=metadata)
