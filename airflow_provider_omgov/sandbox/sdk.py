"""What the installed SDK says about the server's schemas."""

import json
import re
import warnings
from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import ValidationError
from pydantic_core import SchemaValidator

from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, Unreadable
from airflow_provider_omgov.sandbox.shapes import for_installed_sdk, members

Json = dict[str, Any]

_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")


@cache
def model(path: str) -> Any:
    """Return a generated class, named as in `entity.data.table.Table`."""
    module, _, name = path.rpartition(".")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return getattr(import_module(f"metadata.generated.schema.{module}"), name)


@cache
def properties(path: str) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model(path).model_fields.items())


def defaults(path: str) -> Json:
    """Return the scalar defaults that the posed release fills in for a schema."""
    has = members(path)
    return {name: value for name, value in _installed_defaults(path).items() if has.get(name, True)}


@cache
def _installed_defaults(path: str) -> Json:
    found = {}
    for name, field in model(path).model_fields.items():
        value = field.default.value if isinstance(field.default, Enum) else field.default
        if isinstance(value, str | int | float):
            found[name] = False if value == "false" else value  # some schemas quote this boolean
    return found


def validated(path: str, body: Any) -> Json:
    """Check a body against a schema and return a copy of it, without nulls."""
    body = without_nulls(body)
    try:
        _validator(path).validate_python(for_installed_sdk(path, body))
    except ValidationError as error:
        faults = error.errors(include_input=False)
        unreadable = any(fault["type"] in ("extra_forbidden", "enum", "model_type") for fault in faults)
        text = ", ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:5])
        raise (Unreadable if unreadable else BadRequest)(f"[{text}]") from None
    return body


@cache
def _validator(path: str) -> SchemaValidator:
    """Return a model's validator without the SDK's name escaping, which the server lacks and which is slow."""

    def strip(node: Any) -> Any:
        if isinstance(node, list):
            return [strip(item) for item in node]
        match node:
            case {"type": "function-after", "function": {"function": object(__name__="parse_name")}}:
                return strip(node["schema"]) | ({"ref": node["ref"]} if "ref" in node else {})
        return {key: strip(value) for key, value in node.items()} if isinstance(node, dict) else node

    model(path).model_rebuild()
    return SchemaValidator(strip(model(path).__pydantic_core_schema__))


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        # Sample rows are data, not members of a schema.
        return {k: v if k == "rows" else without_nulls(v) for k, v in value.items() if v is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def check_storable(value: Any) -> None:
    """Fail as a server on Postgres does, whose JSON columns cannot hold NUL."""
    text = json.dumps(value)
    if "\\u0000" in text and _NUL.search(text):
        raise ApiError("ERROR: unsupported Unicode escape sequence")
