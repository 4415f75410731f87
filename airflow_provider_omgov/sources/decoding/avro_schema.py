"""An Avro schema as an Arrow type, and as a schema under which fastavro gives what Arrow takes."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from airflow_provider_omgov.sources.decoding.errors import RefusedError

_MOST_TYPES = 200_000  # a named type counts each time that it is used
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
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{
        ("long", f"{local}timestamp-{word}"): pa.timestamp(unit, None if local else "UTC")
        for local in ("", "local-")
        for word, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
    },
}
_WIDENED = {frozenset((pa.int32(), pa.int64())): pa.int64(), frozenset((pa.float32(), pa.float64())): pa.float64()}
_NO_ITEM = {"type": "null", "logicalType": "omgov-no-item"}


def _refuse_item(*_: Any) -> None:
    """An item that takes no bytes. A few bytes could stand for endless ones."""
    raise RefusedError("has an array with items that can hold nothing; give them a type")


LOGICAL_READERS["null-omgov-no-item"] = _refuse_item


@dataclass(frozen=True)
class AvroType:
    stored: Any
    """A schema for the same bytes. Dates and times stay numbers, since Python's own end at the year 9999."""
    arrow: pa.DataType
    members: tuple["AvroType", ...] = ()
    """The types of a record's fields."""
    size: int = 1
    is_recursive: bool = False
    is_empty: bool = False
    """Whether its values take no bytes."""


def rows_of(schema: Any) -> AvroType:
    """The type of a file's rows. Values that are not records make the one column `value`."""
    if not isinstance(schema, dict) or schema["type"] != "record":
        schema = {"type": "record", "name": "", "fields": [{"name": "value", "type": schema}]}
    return _Translation().of(schema, "")


class _Translation:
    def __init__(self) -> None:
        self._named: dict[str, AvroType] = {}
        self._names = map("t{}".format, count())

    def of(self, schema: Any, space: str) -> AvroType:
        if isinstance(schema, list):
            return self._union([self.of(it, space) for it in schema])
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return AvroType(schema, _PRIMITIVES[schema], is_empty=schema == "null")
            return self._named.get(f"{space}.{schema}") or self._named[schema if "." in schema else f".{schema}"]
        if schema["type"] in ("record", "error", "enum", "fixed"):
            return self._define(schema, space)
        if schema["type"] in ("array", "map"):
            return self._collection(schema, space)
        return _with_meaning(self.of(schema["type"], space), schema)

    def _define(self, schema: dict[str, Any], space: str) -> AvroType:
        own, _, short = schema["name"].rpartition(".")
        space = own or schema.get("namespace", space) or ""
        key, name, kind = f"{space}.{short}", next(self._names), schema["type"]
        if kind in ("enum", "fixed"):
            stored = {it: schema[it] for it in ("type", "symbols", "size") if it in schema} | {"name": name}
            found = _with_meaning(AvroType(stored, _PRIMITIVES[kind], is_empty=schema.get("size") == 0), schema)
        else:
            self._named[key] = AvroType(name, pa.null(), is_recursive=True)
            found = _record(name, [(it, self.of(it["type"], space)) for it in schema["fields"]])
        self._named[key] = replace(found, stored=name)
        return found

    def _collection(self, schema: dict[str, Any], space: str) -> AvroType:
        key = "items" if schema["type"] == "array" else "values"
        inner = self.of(schema[key], space)
        if key == "values":
            arrow = pa.map_(pa.large_string(), inner.arrow)
        elif inner.is_empty:  # writers that guess a schema give such a type to arrays that are all empty
            arrow, inner = pa.large_list(inner.arrow), replace(inner, stored=_NO_ITEM)
        elif schema.get("logicalType") == "map":  # Iceberg's, for keys that are not text
            arrow = pa.map_(inner.arrow[0].type, inner.arrow[1].type)
        else:
            arrow = pa.large_list(inner.arrow)
        return _holding([inner], {"type": schema["type"], key: inner.stored}, arrow)

    def _union(self, options: list[AvroType]) -> AvroType:
        """As in Spark, several types make a struct with the fields `member0`, `member1` and so on."""
        typed = [it for it in options if it.stored != "null"]
        arrow = _WIDENED.get(frozenset(it.arrow for it in typed if not it.members)) if len(typed) == 2 else None
        if arrow or len(typed) < 2:
            return _holding(options, [it.stored for it in options], arrow or (typed or options)[0].arrow)
        # A record of one field has the bytes of that field, and tells which of the types a value has.
        names, stored, fields = map("member{}".format, count()), [], []
        for option in options:
            if option.stored != "null":
                fields.append(pa.field(next(names), option.arrow))
                stored.append(_record(next(self._names), [({"name": fields[-1].name}, option)]).stored)
            else:
                stored.append("null")
        return _holding(options, stored, pa.struct(fields))


def _record(name: str, fields: list[tuple[dict[str, Any], AvroType]]) -> AvroType:
    members = tuple(kind for _, kind in fields)
    stored = [{"name": field["name"], "type": kind.stored} for field, kind in fields]
    arrow = pa.struct(_field(*it) for it in fields)
    found = _holding(members, {"type": "record", "name": name, "fields": stored}, arrow)
    return replace(found, members=members, is_empty=all(it.is_empty for it in members))


def _field(field: dict[str, Any], kind: AvroType) -> pa.Field:
    notes = {"iceberg.id": field.get("field-id"), "comment": field.get("doc")}
    is_optional = pa.types.is_null(kind.arrow) or isinstance(kind.stored, list)
    metadata = {key: str(value) for key, value in notes.items() if value is not None}
    return pa.field(field["name"], kind.arrow, is_optional, metadata or None)


def _holding(inner: list[AvroType] | tuple[AvroType, ...], stored: Any, arrow: pa.DataType) -> AvroType:
    if (size := 1 + sum(it.size for it in inner)) > _MOST_TYPES:
        raise RefusedError(f"has a schema above the limit of {_MOST_TYPES:,} types; split the table")
    return AvroType(stored, arrow, size=size, is_recursive=any(it.is_recursive for it in inner))


def _with_meaning(base: AvroType, schema: dict[str, Any]) -> AvroType:
    """Apply a logical type. Avro's specification says to ignore one that is unknown or invalid."""
    kind, logical = schema["type"], schema.get("logicalType")
    if not isinstance(kind, str):
        return base
    digits, scale = schema.get("precision"), schema.get("scale", 0)
    if logical == "decimal" and kind in ("bytes", "fixed") and isinstance(digits, int) and 0 <= scale <= digits <= 76:
        stored = base.stored if kind == "fixed" else {"type": kind}
        arrow = (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)
        return replace(base, stored=stored | {"logicalType": logical, "precision": digits, "scale": scale}, arrow=arrow)
    if schema.get("adjust-to-utc") is False:  # Iceberg's way to say "local"
        logical = f"local-{logical}"
    return replace(base, arrow=_LOGICAL.get((kind, str(logical)), base.arrow))
