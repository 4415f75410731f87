"""Variant values as JSON text, by Parquet's "Variant Binary Encoding" and "Variant Shredding" specs."""

import json
import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.sources.cells import json_cell

Node = dict[str, Any] | list[Any] | str
"""An object, an array, or the JSON text of any other value."""
Keys = Sequence[str]

_PRIMITIVE, _SHORT_TEXT, _OBJECT = range(3)
_CONSTANTS = {0: "null", 1: "true", 2: "false"}
_INTEGER_BYTES = {3: 1, 4: 2, 5: 4, 6: 8}
_DECIMAL_BYTES = {8: 4, 9: 8, 10: 16}
_BINARY, _TEXT, _UUID = 15, 16, 20
_FIXED_WIDTH = {
    7: ("<d", pa.float64()),
    11: ("<i", pa.date32()),
    12: ("<q", pa.timestamp("us", "UTC")),
    13: ("<q", pa.timestamp("us")),
    14: ("<f", pa.float32()),
    17: ("<q", pa.time64("us")),
    18: ("<q", pa.timestamp("ns", "UTC")),
    19: ("<q", pa.timestamp("ns")),
}
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def as_json(variants: pa.StructArray) -> pa.Array:
    """Return variants as JSON text. JSON's null becomes the text `null`; a cell with no variant stays null."""
    valid = variants.is_valid().to_pylist()
    stored = zip(valid, variants.field("metadata").to_pylist(), strict=True)
    keys = [_keys(metadata) if is_valid else () for is_valid, metadata in stored]
    nodes = zip(valid, _nodes(variants, keys), strict=True)
    return pa.array([_text(node) if is_valid else None for is_valid, node in nodes], pa.large_string())


def _text(node: Node | None) -> str:
    if isinstance(node, dict):
        return "{" + ",".join(f"{_quoted(key)}:{_text(node[key])}" for key in sorted(node)) + "}"
    if isinstance(node, list):
        return "[" + ",".join(map(_text, node)) + "]"
    return node or "null"


def _nodes(group: pa.StructArray, keys: Sequence[Keys]) -> list[Node | None]:
    """Puts together each row's encoded `value` and the part that was shredded out into `typed_value`."""
    parts = dict(zip((field.name for field in group.type), group.flatten(), strict=True))
    nothing = [None] * len(group)
    encoded = parts["value"].to_pylist() if "value" in parts else nothing
    typed = _typed(parts["typed_value"], keys) if "typed_value" in parts else nothing
    nodes: list[Node | None] = []
    for value, shredded, names in zip(encoded, typed, keys, strict=True):
        rest = _decoded(value, 0, names) if value else None
        if isinstance(rest, dict) and isinstance(shredded, dict):
            nodes.append(rest | shredded)
        else:
            nodes.append(rest if shredded is None else shredded)
    return nodes


def _typed(array: pa.Array, keys: Sequence[Keys]) -> list[Any]:
    valid = array.is_valid().to_pylist()
    if pa.types.is_struct(array.type):
        fields = {field.name: _nodes(part, keys) for field, part in zip(array.type, array.flatten(), strict=True)}
        return [
            {name: nodes[row] for name, nodes in fields.items() if nodes[row] is not None} if is_valid else None
            for row, is_valid in enumerate(valid)
        ]
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        lengths = array.value_lengths().fill_null(0).to_pylist()
        of_items = [names for names, length in zip(keys, lengths, strict=True) for _ in range(length)]
        items = iter(_nodes(array.flatten(), of_items))
        return [
            [next(items) for _ in range(n)] if is_valid else None for n, is_valid in zip(lengths, valid, strict=True)
        ]
    return [_scalar(value) if value.is_valid else None for value in array]


def _scalar(value: pa.Scalar) -> str:
    """Return a value's JSON as a sample shows it, except that numbers stay numbers however long they are."""
    is_exact = pa.types.is_integer(value.type) or pa.types.is_decimal(value.type)
    return str(json_cell(value)) if is_exact else _quoted(json_cell(value))


@lru_cache(maxsize=64)
def _keys(metadata: bytes) -> Keys:
    if metadata[0] & 15 != 1:
        raise NotImplementedError
    width = (metadata[0] >> 6) + 1
    [count] = _numbers(metadata, 1, width, 1)
    start, offsets = 1 + width * (count + 2), _numbers(metadata, 1 + width, width, count + 1)
    return [_part(metadata, start + low, high - low).decode(errors="replace") for low, high in pairwise(offsets)]


def _decoded(data: bytes, at: int, keys: Keys) -> Node:
    kind, header, at = data[at] & 3, data[at] >> 2, at + 1
    if kind == _PRIMITIVE:
        return _primitive(header, data, at)
    if kind == _SHORT_TEXT:
        return _quoted(_part(data, at, header).decode(errors="replace"))
    is_object = kind == _OBJECT
    count_width = 4 if header & (16 if is_object else 4) else 1
    id_width, offset_width = (header >> 2 & 3) + 1 if is_object else 0, (header & 3) + 1
    [count] = _numbers(data, at, count_width, 1)
    offsets_at = at + count_width + count * id_width
    values_at = offsets_at + (count + 1) * offset_width
    values = [_decoded(data, values_at + offset, keys) for offset in _numbers(data, offsets_at, offset_width, count)]
    if not is_object:
        return values
    names = (keys[key] for key in _numbers(data, at + count_width, id_width, count))
    return dict(zip(names, values, strict=True))


def _primitive(kind: int, data: bytes, at: int) -> str:
    if kind in _CONSTANTS:
        return _CONSTANTS[kind]
    if kind in _INTEGER_BYTES:
        return str(int.from_bytes(_part(data, at, _INTEGER_BYTES[kind]), "little", signed=True))
    if kind in _DECIMAL_BYTES:
        unscaled = int.from_bytes(_part(data, at + 1, _DECIMAL_BYTES[kind]), "little", signed=True)
        return format(Decimal(f"{unscaled}E-{data[at]}"), "f")
    if kind in _FIXED_WIDTH:
        layout, arrow_type = _FIXED_WIDTH[kind]
        [number] = struct.unpack_from(layout, data, at)
        return repr(number) if layout == "<d" and math.isfinite(number) else _scalar(pa.scalar(number, arrow_type))
    if kind in (_BINARY, _TEXT):
        content = _part(data, at + 4, *_numbers(data, at, 4, 1))
        return _quoted(content.decode(errors="replace")) if kind == _TEXT else _scalar(pa.scalar(content))
    if kind == _UUID:
        return _scalar(pa.scalar(_part(data, at, 16), pa.uuid()))
    raise NotImplementedError


def _numbers(data: bytes, at: int, width: int, count: int) -> Sequence[int]:
    part = _part(data, at, width * count)
    return part if width == 1 else [int.from_bytes(part[n : n + width], "little") for n in range(0, len(part), width)]


def _part(data: bytes, at: int, length: int) -> bytes:
    if len(part := data[at : at + length]) != length:
        raise EOFError
    return part
