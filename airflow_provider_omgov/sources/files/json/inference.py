"""Works out a table's types from its first rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_provider_omgov.sources.files.json.keys import field_names
from airflow_provider_omgov.sources.files.json.texts import GIVEN_TYPES, moment_type
from airflow_provider_omgov.sources.files.json.values import EXACT, NULL, OTHER_KEYS, Unfit

_WRITTEN_AS: dict[pa.DataType, set[type]] = {pa.int64(): {int, float}, pa.float64(): {int, float}, pa.bool_(): {bool}}
_DEEPEST = 12
"""Objects and lists below this level are JSON text."""


class Types(NamedTuple):
    written: pa.DataType
    """The type that JSON gives the values, in which samples show them."""
    meant: pa.DataType
    """The same, but for texts that stand for something else, such as dates."""


_TEXT = Types(pa.string(), pa.string())


class Inference:
    """The types of some rows, as structs. `given` is the option `column_types`; a field goes by its dotted path."""

    def __init__(self, rows: Sequence[dict[str, Any]], given: Mapping[str, str]) -> None:
        self._given = {name.strip().casefold(): GIVEN_TYPES[kind] for name, kind in given.items()}
        self.mixed: list[str] = []
        """The paths of the fields that are text because no other type holds all their values."""
        self.types = self._objects(rows, ())

    def _infer(self, values: Sequence[Any], path: tuple[str, ...]) -> Types:
        values = [it for it in values if type(it) not in (NULL, Unfit)]
        kinds = set(map(type, values))
        given = self._given.get(_dotted(path).strip().casefold())
        if given is not None and (kinds != {list} or given == pa.string()):  # any other is the type of a list's items
            return Types(given if given in _WRITTEN_AS and kinds <= _WRITTEN_AS[given] else pa.string(), given)
        if not values or (kinds & {dict, list} and len(path) > _DEEPEST):
            return _TEXT
        if kinds == {str}:
            return Types(pa.string(), moment_type(values) or pa.string())
        if kinds == {dict}:
            return self._objects(values, path)
        if kinds == {list}:
            return Types(*map(pa.list_, self._infer([item for it in values for item in it], (*path, ""))))
        if kind := pa.bool_() if kinds == {bool} else _number_type(values) if kinds <= {int, float} else None:
            return Types(kind, kind)
        self.mixed.append(_dotted(path))
        return _TEXT

    def _objects(self, objects: Sequence[dict[str, Any]], path: tuple[str, ...]) -> Types:
        names = field_names(objects, are_rows=not path)
        values: dict[str, list[Any]] = {name: [] for name in names}
        others: list[Any] = []
        for it in objects:
            for key, value in it.items():
                values.get(key, others).append(value)
        fields = {name: self._infer(values[name], (*path, name)) for name in names}
        if others or not names:
            items = self._infer(others, (*path, OTHER_KEYS if names or not path else ""))
            fields[OTHER_KEYS] = Types(*(pa.map_(pa.string(), it) for it in items))
        if path and not names:
            return fields[OTHER_KEYS]
        return Types(*(pa.struct(zip(fields, kinds, strict=True)) for kinds in zip(*fields.values(), strict=True)))


def _number_type(numbers: Sequence[float]) -> pa.DataType | None:
    wholes = [it for it in numbers if type(it) is int]
    least, greatest = min(wholes, default=0), max(wholes, default=0)
    if len(wholes) < len(numbers):
        return pa.float64() if max(-least, greatest) <= EXACT else None
    if max(-least - 1, greatest) < 2**63:
        return pa.int64()
    return pa.decimal128(38, 0) if max(-least, greatest) < 10**38 else None


def _dotted(path: tuple[str, ...]) -> str:
    return ".".join(filter(None, path))
