"""Custom properties: the values in an entity's `extension`."""

from collections.abc import Callable
from typing import Any

from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityStore


def _is_reference(value: Any, kinds: Any) -> bool:
    return isinstance(value, dict) and "id" in value and value.get("type") in kinds


def _is_choice(value: Any, config: Any) -> bool:
    chosen = isinstance(value, list) and all(item in config["values"] for item in value)
    return chosen and (config.get("multiSelect", False) or len(value) <= 1)


_TEXTS = ("string", "markdown", "sqlQuery", "duration", "date-cp", "dateTime-cp", "time-cp")

# Each value type, with its test of a value and the property's configuration.
VALUE_TYPES: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(_TEXTS, lambda value, _: isinstance(value, str)),
    **dict.fromkeys(("integer", "timestamp"), lambda value, _: type(value) is int),
    **dict.fromkeys(("timeInterval", "table-cp", "hyperlink-cp"), lambda value, _: isinstance(value, dict)),
    "number": lambda value, _: type(value) in (int, float),
    "email": lambda value, _: isinstance(value, str) and "@" in value,
    "enum": _is_choice,
    "entityReference": _is_reference,
    "entityReferenceList": lambda value, kinds: isinstance(value, list) and all(_is_reference(v, kinds) for v in value),
}
NEED_CONFIG = ("enum", "date-cp", "dateTime-cp", "time-cp", "entityReference", "entityReferenceList", "table-cp")


def check(store: EntityStore, kind: EntityType, old: Json, new: Any) -> None:
    """Check the values that a write adds or changes."""
    if not isinstance(new, dict):
        raise BadRequest("extension must be an object")
    for name, value in new.items():
        if name in old and old[name] == value:
            continue
        defined = {p["name"]: p for p in store.get_by_name("type", kind.name).doc["customProperties"]}
        if name not in defined:
            raise BadRequest(f"Unknown custom field {name}")
        value_type = defined[name]["propertyType"]["name"]
        if not VALUE_TYPES[value_type](value, defined[name].get("customPropertyConfig", {}).get("config")):
            raise BadRequest(f"Custom field {name} has invalid JSON: expected {value_type}")
