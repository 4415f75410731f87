"""A connection's catalog properties, checked. Nothing is merged in from the environment or `.pyiceberg.yaml`."""

import re
from collections.abc import Mapping
from typing import Any

from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.readers.iceberg.faults import Secrets

DELEGATION = "X-Iceberg-Access-Delegation"
PAGE_SIZE = "rest-page-size"
_SCOPING_HEADERS = ("header.x-project-id", "header.x-assume-role")  # Lakekeeper's
_TYPE_BY_SCHEME = {"http": "rest", "thrift": "hive", "sqlite": "sql", "postgresql": "sql", "mysql": "sql"}


class Settings:
    def __init__(self, properties: Mapping[str, Any]) -> None:
        self.properties = {key: _as_text(value) for key, value in properties.items() if value not in (None, "")}
        self.secrets = Secrets(self.properties)
        self.uri: str = self.properties.get("uri", "")
        self.timeout = self._number("timeout", default=60, least=0.001)
        self.retries = int(self._number("retries", default=3, least=0))
        self.page_size = int(self._number(PAGE_SIZE, default=0, least=0))
        self.auth = self._object("auth")
        self.ssl = self._object("ssl")

    @property
    def type(self) -> str | None:
        if "py-catalog-impl" in self.properties:
            return "custom"
        inferred = (kind for scheme, kind in _TYPE_BY_SCHEME.items() if self.uri.startswith(scheme))
        return self.properties.get("type", "").lower() or next(inferred, None)

    @property
    def address(self) -> str:
        return public(self.uri)

    @property
    def origin(self) -> str:
        """The client, its project and its role count: a catalog shows each one other tables."""
        client, colon, _ = self.properties.get("credential", "").partition(":")
        login = self.auth.get(str(self.auth.get("type")), {})
        who = login.get("client_id") or login.get("username") or (client if colon else None)
        where = (self.properties.get(key) for key in ("warehouse", "prefix", "name", "glue.id", "glue.region"))
        scopes = sorted((key.lower(), it) for key, it in self.properties.items() if key.lower() in _SCOPING_HEADERS)
        return digest("iceberg", self.address, who, *where, *scopes)

    def _number(self, key: str, default: float, least: float) -> float:
        text = self.properties.get(key, str(default))
        if not re.fullmatch(r"\d+(\.\d+)?", str(text)) or float(text) < least:
            raise ConfigurationError(f'The Iceberg connection\'s "{key}" must be a number, {least} or more')
        return float(text)

    def _object(self, key: str) -> Mapping[str, Any]:
        value = self.properties.get(key, {})
        if not isinstance(value, Mapping):
            raise ConfigurationError(f'The Iceberg connection\'s "{key}" must be a JSON object')
        return value


def public(uri: str) -> str:
    """Without the login and the query, either of which can hold a password."""
    return re.sub(r"(?<=://)[^/].*@", "", uri).partition("?")[0].rstrip("/")


def _as_text(value: Any) -> Any:
    """Extras are JSON, where pyiceberg expects text."""
    return str(value).lower() if isinstance(value, bool | int | float) else value
