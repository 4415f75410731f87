"""The definitions of custom properties."""

import math
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.packing import OVERFLOW_COLUMN
from airflow_provider_omgov.openmetadata.patch import expect, remove
from airflow_provider_omgov.openmetadata.state import PROPERTY
from airflow_provider_omgov.openmetadata.wire import Wire
from airflow_provider_omgov.spec.names import OVERFLOW_PROPERTY

_TEXTS = ("string", "markdown", "email", "sqlQuery", "duration", "date-cp", "dateTime-cp", "time-cp")
_NUMBERS = {"integer": int, "timestamp": int, "number": float}


class Property(Wire):
    name: str
    type: str
    choices: list[str] = []

    @property
    def is_plain(self) -> bool:
        """Whether a value can be written as text. References, tables and intervals cannot."""
        return self.type in (*_TEXTS, *_NUMBERS, "enum")

    def convert(self, value: Any) -> Any:
        """Return a value, or its text from a template or a file, in the form that the server wants."""
        if self.type == "enum":
            chosen = value.split("|") if isinstance(value, str) else value
            if isinstance(chosen, list | tuple) and all(choice in self.choices for choice in chosen):
                return sorted(chosen)
            raise ConfigurationError(f'The custom property "{self.name}" takes one of {self.choices}, not {value!r}.')
        if self.type not in _NUMBERS:
            return str(value) if self.type in _TEXTS else value
        with suppress(ValueError):
            if abs(number := _NUMBERS[self.type](str(value))) < math.inf:  # JSON has no infinity or NaN
                return number
        raise ConfigurationError(f'The custom property "{self.name}" is of type {self.type}, not {value!r}.')


class Properties:
    def __init__(self, http: Http) -> None:
        self._http = http
        self._types: dict[str, tuple[str, dict[str, Property]]] = {}
        self._lock = threading.RLock()  # the server loses one of two definitions that arrive together

    def of(self, kind: str) -> dict[str, Property]:
        with self._lock:
            if kind not in self._types:
                reply = self._http.get(f"/metadata/types/name/{kind}", fields="customProperties")
                self._types[kind] = reply["id"], {it["name"]: _read(it) for it in reply.get("customProperties") or ()}
            return self._types[kind][1]

    def define(self, kind: str, wanted: Property, description: str, config: Any = None) -> None:
        """Define a custom property, unless one has that name already."""
        with self._lock:
            if wanted.name not in self.of(kind):
                value_type = {"id": self._http.get(f"/metadata/types/name/{wanted.type}")["id"], "type": "type"}
                body = {"name": wanted.name, "description": description, "propertyType": value_type}
                body |= {"customPropertyConfig": {"config": config}} if config else {}
                self._http.put(f"/metadata/types/{self._types[kind][0]}", body)
                self.of(kind)[wanted.name] = wanted

    def delete(self, kind: str, names: Collection[str]) -> None:
        """Delete custom properties, with their values on every asset of this kind."""
        with self._lock:
            reply = self._http.get(f"/metadata/types/name/{kind}", fields="customProperties")
            operations = []
            for index, it in reversed(list(enumerate(reply.get("customProperties") or ()))):
                at = f"/customProperties/{index}"
                operations += [expect(f"{at}/name", it["name"]), remove(at)] if it["name"] in names else []
            if operations:
                self._http.patch(f"/metadata/types/{reply['id']}", operations)
            self._types.pop(kind, None)

    def make_room_for_state(self, asset: Asset) -> None:
        """Define the custom properties that hold our state, if the asset is about to get them."""
        needed = asset.properties
        description = "Notes that airflow-provider-omgov keeps between runs. Please do not edit."
        if PROPERTY in needed and PROPERTY not in asset.extension:
            self.define(asset.kind, Property(name=PROPERTY, type="string"), description)
        if OVERFLOW_PROPERTY in needed:
            overflow = Property(name=OVERFLOW_PROPERTY, type="table-cp")
            self.define(asset.kind, overflow, description, {"columns": [OVERFLOW_COLUMN]})

    def of_columns(self) -> Collection[str]:
        """The names of those that a table's columns can have. No listing shows their values."""
        try:
            return self.of("tableColumn").keys()
        except NotFoundError:
            return ()


def _read(reply: dict[str, Any]) -> Property:
    config = (reply.get("customPropertyConfig") or {}).get("config")
    choices = config.get("values", []) if isinstance(config, dict) else []
    return Property(name=reply["name"], type=reply["propertyType"]["name"], choices=choices)
