"""Reads arguments after templating. Jinja gives text, and the text "False" must not count as true."""

from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from airflow.sdk.definitions.asset import AssetNameRef

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.globs import trimmed

_T = TypeVar("_T")
_BLANK = (None, "None", "")
"""What a form's empty field renders to."""


def native(value: Any) -> Any:
    """A list, tuple or dict that a template turned into text, as itself again."""
    if isinstance(value, str) and value.strip().startswith(("[", "(", "{")):
        # A glob may start with a bracket too.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(parsed := literal_eval(value.strip()), list | tuple | dict):
                return parsed
    return value


def flag(name: str, value: Any) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "false"):
        raise ConfigurationError(f"{name} must be True or False, not {value!r}.")
    return text == "true"


def texts(name: str, value: Any) -> tuple[str, ...]:
    """One text or several. A form's empty field gives none."""
    value = native(value)
    items = [] if value in _BLANK else [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple | set | frozenset) or not all(isinstance(item, str) for item in items):
        raise ConfigurationError(f"{name} must be a text or a list of texts, not {value!r}.")
    return tuple(filter(None, map(trimmed, items)))


def text(name: str, value: Any) -> str | None:
    return None if value in _BLANK else trimmed(instance(name, value, str)) or None


def several(value: Any) -> list[Any]:
    """One thing, a list of them, or none."""
    value = native(value)
    return [] if value in _BLANK else list(value) if isinstance(value, list | tuple) else [value]


def uris(lets: Sequence[Any]) -> list[str]:
    """Of a task's inlets or outlets. Aliases and other objects name no place."""
    if named := [let.name for let in lets if isinstance(let, AssetNameRef)]:
        raise ConfigurationError(f'Asset.ref(name="{named[0]}") does not say where it is; give the Asset, or its uri.')
    return [let.uri for let in lets if isinstance(getattr(let, "uri", None), str)]


def mapping(name: str, value: Any) -> dict[str, Any]:
    value = {} if value in _BLANK else native(value)
    if not isinstance(value, Mapping):
        raise ConfigurationError(f"{name} must be a dict, not {value!r}.")
    return dict(value)


def whole_number(name: str, value: Any) -> int:
    if not str(value).strip().isdecimal():
        raise ConfigurationError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def shard(value: Any) -> tuple[int, int]:
    match native(value):
        case _ if value in _BLANK:
            return 0, 1
        case [index, count] if whole_number("shard", index) < whole_number("shard", count):
            return int(index), int(count)
    raise ConfigurationError(f"shard must be (index, count), with the index from 0 to count - 1, not {value!r}.")


def instance(name: str, value: Any, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise ConfigurationError(f"{name} takes {kind.__name__} objects, not {type(value).__name__}.")
    return value
