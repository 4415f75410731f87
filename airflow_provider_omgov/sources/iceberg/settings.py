"""A connection's catalog properties, checked. Nothing is merged in from the environment or `.pyiceberg.yaml`."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.errors import Secrets

DELEGATION = "X-Iceberg-Access-Delegation"
PAGE_SIZE = "rest-page-size"
_SCOPING_HEADERS = ("header.x-project-id", "header.x-assume-role")  # Lakekeeper's
_LATER_SCOPES = re.compile(r"header\.(polaris-realm|x-goog-user-project)|gcp\.bigquery\.(project-id|location)", re.I)
_AWS_SCOPES = re.compile(r"(client|glue|dynamodb)\.(region|profile-name|endpoint|access-key-id)|table-name")
_SQL_SCOPES = ("host", "port", "dbname", "unix_socket", "service", "options")
_TYPE_BY_SCHEME = {"http": "rest", "thrift": "hive", "sqlite": "sql", "postgresql": "sql", "mysql": "sql"}


class Settings:
    def __init__(self, properties: Mapping[str, Any]) -> None:
        self.properties = {key: _as_text(value) for key, value in properties.items() if value not in (None, "")}
        self.secrets = Secrets(self.properties)
        self.uri: str = self.properties.get("uri", "")
        self.address = public(self.uri)
        self.timeout = self.number("timeout", default=60, least=0.001)
        self.retries = int(self.number("retries", default=3, least=0))
        self.page_size = int(self.number(PAGE_SIZE, default=0, least=0))
        self.auth = self._object("auth")
        self.ssl = self._object("ssl")

    @property
    def type(self) -> str | None:
        """The catalog's type, as the connection gives it or else as its URI shows."""
        if "py-catalog-impl" in self.properties:
            return "custom"
        inferred = (kind for scheme, kind in _TYPE_BY_SCHEME.items() if self.uri.startswith(scheme))
        return self.properties.get("type", "").lower() or next(inferred, None)

    @property
    def origin(self) -> str:
        """A digest of all that decides which tables the catalog shows: its address, the client, and their scopes."""
        return digest(*self._first_scopes(), *self._later_scopes())

    @property
    def former_origin(self) -> str:
        """The origin that the first release stored. It is the same, unless the connection has any later scope."""
        return digest(*self._first_scopes())

    def _first_scopes(self) -> list[Any]:
        client, colon, _ = self.properties.get("credential", "").partition(":")
        login = self.auth.get(str(self.auth.get("type")), {})
        who = login.get("client_id") or login.get("username") or (client if colon else None)
        where = (self.properties.get(key) for key in ("warehouse", "prefix", "name", "glue.id", "glue.region"))
        scopes = sorted((key.lower(), it) for key, it in self.properties.items() if key.lower() in _SCOPING_HEADERS)
        return ["iceberg", self.address, who, *where, *scopes]

    def _later_scopes(self) -> list[tuple[str, str]]:
        found = {key.lower(): it for key, it in self.properties.items() if _LATER_SCOPES.fullmatch(key)}
        if self.type in ("glue", "dynamodb", "custom"):
            # A key stands for its account. A temporary one is new at each run, and would make each run a new source.
            temporary = {f"{key.partition('.')[0]}.access-key-id" for key in self.properties if "session-token" in key}
            ignored = {"glue.region", *temporary}
            found |= {
                key: it for key, it in self.properties.items() if _AWS_SCOPES.fullmatch(key) and key not in ignored
            }
        if self.type == "sql":
            found |= {key: it for key, it in parse_qsl(self.uri.partition("?")[2]) if key in _SQL_SCOPES}
        return sorted(found.items())

    def number(self, key: str, default: float, least: float) -> float:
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
    """Return a URI without its login and query, either of which can hold a password."""
    return re.sub(r"(?<=://)[^/].*@", "", uri).partition("?")[0].rstrip("/")


def _as_text(value: Any) -> Any:
    """Turn the numbers and booleans of a connection's JSON into the text that pyiceberg expects."""
    return str(value).lower() if isinstance(value, bool | int | float) else value
