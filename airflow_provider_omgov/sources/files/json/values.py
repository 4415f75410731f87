"""Rows as Python's values, and those as Arrow's. This reads all that JSON's writers write, and changes no value."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.json.blocks import Block

OTHER_KEYS = "(other keys)"
"""The map that holds those of an object's entries whose keys are not fit to be columns."""
EXACT = 2**53
"""A double holds every whole number up to this."""
NULL = type(None)
_KINDS = {str: "a text", int: "a number", float: "a number", bool: "true or false", list: "a list", dict: "an object"}


class MisfitError(Exception):
    """A value that its column's type cannot hold. The message says what kind it is."""


@dataclass(frozen=True)
class Unfit:
    """Stands for a value that no type can hold."""

    kind: str


def rows_of(block: Block) -> Iterator[dict[str, Any]]:
    for index, (start, end) in enumerate(zip(block.starts.tolist(), block.ends.tolist(), strict=True)):
        try:
            yield _DECODER.decode(block.data[start:end].decode())
        except UnicodeDecodeError:
            raise ContentError(f"{block.place(index)} is not UTF-8 text; save the file as UTF-8") from None
        except json.JSONDecodeError:
            raise ContentError(f"{block.place(index)} is not valid JSON; repair the file, or exclude it") from None
        except (RecursionError, ValueError):
            raise ContentError(
                f"{block.place(index)} nests too deeply, or has a number of thousands of digits; exclude the file"
            ) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        earlier = [(key, value) for key, value in pairs if value is not found[key]]
        last = {key: repr(found[key]) for key in dict(earlier)}  # as text, since 1 == True
        found |= {key: Unfit("a key twice, with different values") for key, it in earlier if repr(it) != last[key]}
    return found


def _fraction(text: str) -> float | Unfit:
    return Unfit("a number too large for a double") if math.isinf(number := float(text)) else number


# Not strict: a tab or a line end inside a text can mean only itself.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_fraction, strict=False)


def to_arrow(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """The values in a type that was inferred. Fields that a struct lacks are left out: see `has_new_key`."""
    if types.is_string(kind):
        return _texts([it if it is None or type(it) is str else _json_text(it) for it in values])
    if types.is_boolean(kind):
        return pa.array(_only(values, bool), kind)
    if types.is_floating(kind):
        return pa.array([_double(it) if type(it) is int else it for it in _only(values, int, float)], kind)
    if not types.is_nested(kind):
        try:
            return pa.array([_whole(it) if type(it) is float else it for it in _only(values, int, float)], kind)
        except (OverflowError, pa.ArrowInvalid, TypeError):
            raise MisfitError("a number with more digits") from None
    nulls = pa.array([it is None for it in _only(values, list if types.is_list(kind) else dict)], pa.bool_())
    if types.is_struct(kind):
        fields = [to_arrow(field_values(values, kind, it.name), it.type) for it in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    offsets = pa.array(accumulate((len(it or ()) for it in values), initial=0), pa.int32())
    if types.is_list(kind):
        return pa.ListArray.from_arrays(offsets, to_arrow(_members(values), kind.value_type), mask=nulls)
    keys, items = _texts(_members(values)), to_arrow(_members(values, dict.values), kind.item_type)
    return pa.MapArray.from_arrays(offsets, keys, items, mask=nulls)


def field_values(objects: Sequence[dict[str, Any] | None], kind: pa.StructType, name: str) -> list[Any]:
    """What each object has for one of a struct's fields."""
    if name != OTHER_KEYS:
        return [it.get(name) if it else None for it in objects]
    named = {it.name for it in kind} - {OTHER_KEYS}
    return [{key: value for key, value in (it or {}).items() if key not in named} or None for it in objects]


def _has_new_field(values: Sequence[Any], kind: pa.DataType) -> bool:
    if types.is_list(kind):
        return _has_new_field(_members(_those(values, list)), kind.value_type)
    objects = _those(values, dict) if types.is_nested(kind) else []
    if types.is_map(kind):
        return _has_new_field(_members(objects, dict.values), kind.item_type)
    if not objects:
        return False
    return has_new_key(objects, kind) or has_new_inner_key(objects, kind)


def has_new_key(objects: Sequence[dict[str, Any]], kind: pa.StructType) -> bool:
    """Whether an object has a value under a key for which its type has no place."""
    names = set(kind.names)
    return OTHER_KEYS not in names and any(it[key] is not None for it in objects for key in it.keys() - names)


def has_new_inner_key(objects: Sequence[dict[str, Any]], kind: pa.StructType) -> bool:
    """The same for the objects inside these, at any depth."""
    return any(_has_new_field(field_values(objects, kind, it.name), it.type) for it in kind if types.is_nested(it.type))


def with_fractions(values: Sequence[Any], kind: pa.DataType) -> pa.DataType:
    """The type with a double, at any depth, for each long that these values give a fraction."""
    if kind == pa.int64():
        return kind if all(_is_whole(it) for it in values if type(it) is float) else pa.float64()
    if types.is_list(kind):
        return pa.list_(with_fractions(_members(_those(values, list)), kind.value_type))
    if types.is_map(kind):
        return pa.map_(kind.key_type, with_fractions(_members(_those(values, dict), dict.values), kind.item_type))
    if types.is_struct(kind):
        objects = _those(values, dict)
        return pa.struct(it.with_type(with_fractions(field_values(objects, kind, it.name), it.type)) for it in kind)
    return kind


def _those(values: Sequence[Any], kind: type) -> list[Any]:
    return [it for it in values if type(it) is kind]


def _members(containers: Sequence[Any], of: Callable[[Any], Any] = iter) -> list[Any]:
    return [member for it in containers if it for member in of(it)]


def _only(values: Sequence[Any], *kinds: type) -> Sequence[Any]:
    if others := set(map(type, values)) - {*kinds, NULL}:
        _refuse(next(it for it in values if type(it) in others))
    return values


def _refuse(value: Any) -> None:
    raise MisfitError(value.kind if isinstance(value, Unfit) else _KINDS[type(value)])


def _json_text(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_refuse)
    except RecursionError:
        raise MisfitError("a value that nests too deeply") from None


def _texts(texts: list[str | None]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # half an emoji, where a writer cut a text, stays the escape that the file has
        return pa.array([it and it.encode(errors="backslashreplace") for it in texts], pa.string())


def _double(number: int) -> float:
    if abs(number) > EXACT:
        raise MisfitError("a whole number that a double would round")
    return float(number)


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < EXACT


def _whole(number: float) -> int:
    if not _is_whole(number):
        raise MisfitError("a number that is not written as a whole one")
    return int(number)
