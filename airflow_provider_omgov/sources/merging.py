"""One schema for a table whose parts have different ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import plain, type_text

_DIGITS = {pa.int32(): 10, pa.int64(): 19}
_MOST_DIGITS = 76


def merged(schemas: Iterable[tuple[str, pa.Schema]]) -> pa.Schema:
    """The columns of all the named parts, in the order in which they appear, with plain types that hold all values.

    Names that differ only in case are one column, as in Spark, unless one part has both. A `ContentError` names the
    two parts whose types conflict. Memory grows with the different columns, not with the parts.
    """
    return pa.schema(_merged_fields(schemas, ""))


def _merged_fields(parts: Iterable[tuple[str, pa.Schema | pa.StructType]], prefix: str) -> list[pa.Field]:
    seen: dict[tuple[str, pa.DataType], str] = {}  # the first part that has each name and type
    metadata: dict[str, dict[bytes, bytes]] = defaultdict(dict)
    required: Counter[str] = Counter()
    cased: set[str] = set()
    count, last = 0, None
    for part, fields in parts:
        if last is not None and fields.equals(last, check_metadata=True):
            continue
        count, last = count + 1, fields
        if twice := [name for name, times in Counter(fields.names).items() if times > 1]:
            raise ContentError(f'{part} has two columns named "{prefix}{twice[0]}"; rename one of them')
        cased.update(name for name, times in Counter(map(str.lower, fields.names)).items() if times > 1)
        for field in fields:
            seen.setdefault((field.name, field.type), part)
            metadata[field.name] |= field.metadata or {}
            required[field.name] += not field.nullable

    columns: dict[str, list[tuple[str, pa.DataType]]] = defaultdict(list)
    for name, kind in seen:
        columns[name if name.lower() in cased else name.lower()].append((name, kind))
    found = []
    for forms in columns.values():
        names = list(dict.fromkeys(name for name, _ in forms))
        kind = _merged_type([(seen[it], plain(it[1])) for it in forms], prefix + names[0])
        notes = {key: value for name in names for key, value in metadata[name].items()}
        found.append(pa.field(names[0], kind, sum(required[name] for name in names) < count, notes or None))
    return found


def _merged_type(found: Sequence[tuple[str, pa.DataType]], column: str) -> pa.DataType:
    """`found` has plain types, each with a part that has it."""
    found = [(part, kind) for part, kind in found if not types.is_null(kind)]
    if not found:
        return pa.null()
    if all(types.is_struct(kind) for _, kind in found):
        return pa.struct(_merged_fields(found, f"{column}."))
    if all(types.is_large_list(kind) for _, kind in found):
        return pa.large_list(_merged_type([(part, kind.value_type) for part, kind in found], column))
    if all(types.is_map(kind) for _, kind in found):
        keys = _merged_type([(part, kind.key_type) for part, kind in found], column)
        return pa.map_(keys, _merged_type([(part, kind.item_type) for part, kind in found], column))
    widest = found[0][1]
    for part, kind in found:
        if (widest := _wider(widest, kind)) is None:
            other, its = next((it for it in found if _wider(it[1], kind) is None), found[0])
            raise ContentError(
                f'the column "{column}" is {type_text(its)} in {other} and {type_text(kind)} in {part}; '
                "rewrite or exclude one of them"
            )
    return widest


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The type that holds the values of both, if there is one.

    A long is taken for a double, since pandas writes integers so wherever one is missing. Likewise microseconds are
    taken for nanoseconds. The rare value that does not fit fails its cast, and is never rounded.
    """
    both = (one, other)
    if one == other or (types.is_nested(one) and one.id == other.id):  # the latter only to find what conflicts
        return one
    if all(map(types.is_integer, both)):
        return pa.int64()
    if all(types.is_integer(it) or types.is_floating(it) for it in both):
        return pa.float64()
    if all(types.is_integer(it) or types.is_decimal(it) for it in both):
        scale = max(getattr(it, "scale", 0) for it in both)
        digits = scale + max(_DIGITS.get(it) or it.precision - it.scale for it in both)
        return plain(pa.decimal256(digits, scale)) if digits <= _MOST_DIGITS else None
    if all(map(types.is_time, both)) or (all(map(types.is_timestamp, both)) and one.tz == other.tz):
        return one if one.unit == "ns" else other
    for narrow, wide in (both, both[::-1]):
        if types.is_date(narrow) and types.is_timestamp(wide) and not wide.tz:
            return wide
        if types.is_large_string(narrow) and types.is_large_binary(wide):
            return wide
    return None
