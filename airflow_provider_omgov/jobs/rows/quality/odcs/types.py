"""The column types that a property's logical and physical types allow."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.promises import WHOLE_DECIMAL

_TIMESTAMPS = ("TIMESTAMP", "TIMESTAMPZ")
_LOGICAL = {
    "string": ("STRING", "UUID"),
    "integer": ("LONG", "INT", WHOLE_DECIMAL),
    "number": ("DOUBLE", "FLOAT", "DECIMAL", "LONG", "INT"),
    "boolean": ("BOOLEAN",),
    "date": ("DATE",),
    "timestamp": _TIMESTAMPS,
    "time": ("TIME",),
    "object": ("STRUCT", "MAP", "VARIANT"),
    "array": ("ARRAY",),
    "map": ("MAP",),
}
_ALSO_STORED_AS = {"string": ("BINARY", "FIXED"), "date": (*_TIMESTAMPS, "TIME")}
_PHYSICAL = {
    name: types
    for names, types in {
        "string|text|varchar|varchar2|nvarchar|char|nchar|bpchar|character|character varying": ("STRING",),
        "int|integer|int4|int32|serial|smallint|int2|int16|short|tinyint": ("INT",),
        "long|bigint|int8|int64|bigserial": ("LONG",),
        "real|float4|float32": ("FLOAT",),
        "float": ("FLOAT", "DOUBLE"),  # SQL's dialects differ on its width
        "double|double precision|float8|float64": ("DOUBLE",),
        "decimal|numeric|number": ("DECIMAL",),
        "boolean|bool": ("BOOLEAN",),
        "date": ("DATE",),
        "time|time without time zone": ("TIME",),
        "timestamp": _TIMESTAMPS,  # Spark's has a zone
        "datetime|datetime2|timestamp_ntz|timestamp without time zone": ("TIMESTAMP",),
        "timestamptz|timestampz|timestamp_tz|timestamp_ltz|timestamp with time zone": ("TIMESTAMPZ",),
        "uuid": ("UUID",),
        "binary|varbinary|bytes|bytea|blob": ("BINARY", "FIXED"),
        "struct|record|row|object": ("STRUCT",),
        "array|list": ("ARRAY",),
        "map": ("MAP",),
        "variant": ("VARIANT",),
    }.items()
    for name in names.split("|")
}
_NARROW = dict.fromkeys(("smallint", "int2", "int16", "short"), "i16") | {"tinyint": "i8"}


@dataclass(frozen=True)
class AllowedTypes:
    allowed: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    """Those of an array's items."""
    max_length: int | None = None
    number_format: str | None = None
    """For an integer that is narrower than any column's, such as `i16`."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """By its key, why a type cannot be checked, or not all of it."""


def types_of(element: FilePart[Any], is_of_3_0: bool) -> AllowedTypes:
    """ODCS 3.0 has `date` for times and timestamps too."""
    word, physical = element["logicalType"].word, _physical(element["physicalType"].word)
    if not word:
        return physical
    if word not in _LOGICAL:
        hint = did_you_mean(word, _LOGICAL)
        raise element["logicalType"].refusal(f'"{word}" is no logicalType{hint}; use one of {", ".join(_LOGICAL)}')
    widest = (*_LOGICAL[word], *_ALSO_STORED_AS.get(word, ()))
    if not physical.allowed:
        return replace(physical, allowed=widest if word == "date" and is_of_3_0 else _LOGICAL[word])
    if word == "integer" and physical.allowed == ("DECIMAL",):
        return replace(physical, allowed=(WHOLE_DECIMAL,))
    if any({it, it.partition("(")[0], re.sub(r"\(\d+", "(*", it)} & {*widest} for it in physical.allowed):
        return physical
    reason = f"the column is {physical.allowed[0]}, and its values are not read as {word}"
    return replace(physical, unchecked=physical.unchecked | {"logicalType": reason})


def _physical(text: str) -> AllowedTypes:
    text = " ".join(re.sub(r"^(.+)\[\]$", r"array<\1>", text).split())
    if nested := re.fullmatch(r"(array|list|map|struct) ?<(.*)>", text):
        items = (
            _physical(nested[2].strip()) if nested[1] in ("array", "list") and "<" not in nested[2] else AllowedTypes()
        )
        if items.allowed and items == AllowedTypes(items.allowed) and "(" not in items.allowed[0]:
            return AllowedTypes(("ARRAY",), items.allowed)
        return AllowedTypes(_PHYSICAL[nested[1]], unchecked={"physicalType": "the types inside it are not compared"})
    sized = re.fullmatch(r"([^(\[]+?) ?[(\[] ?(\d{1,10}|max) ?(?:, ?(\d{1,2}) ?)?[)\]](.*)", text)
    name, size, scale = (sized[1] + sized[4], sized[2], sized[3]) if sized else (text, None, None)
    if name not in _PHYSICAL:
        return AllowedTypes(unchecked={"physicalType": f'no column here has the type "{text}"'} if text else {})
    types = AllowedTypes(allowed := _PHYSICAL[name], number_format=_NARROW.get(name))
    if not size or size == "max":
        return types
    if allowed == ("DECIMAL",) and int(scale or 0) <= int(size) <= 38 and int(size):
        return AllowedTypes((f"DECIMAL({int(size)},{int(scale or 0)})",))
    if allowed == ("STRING",) and scale is None:
        return replace(types, max_length=int(size))
    return replace(types, unchecked={"physicalType": f'the size in "{text}" is not compared'})
