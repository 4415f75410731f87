"""Airflow's connections, for code that must also run where there is no Airflow."""

import json
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.provider_info import SECRET_PREFIX

HOW_TO_WRITE = "write it as JSON with double quotes, or as a URI with its password percent-encoded"
_SHORTEST_MASKED = 5  # as in Airflow: blanking a shorter one inside other words would give it away
_secrets: set[str] = set()


class ConnectionLike(Protocol):
    """What is read of a connection."""

    conn_id: str
    host: str | None
    login: str | None
    password: str | None

    @property
    def conn_type(self) -> str | None: ...

    @property
    def extra_dejson(self) -> dict[str, Any]: ...


@cache
def backend() -> ModuleType:
    """The module that finds connections and opens S3: `with_airflow` if that imports, or else `without_airflow`."""
    try:
        return import_module(f"{__name__}.with_airflow")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "airflow":
            raise
        return import_module(f"{__name__}.without_airflow")


def read_connection(conn_id: str) -> Any:
    """Airflow's `Connection`, or a `ConnectionLike` where there is no Airflow."""
    connection = backend().find_connection(conn_id)
    _secrets.add(connection.password or "")
    with suppress(ValueError):
        if isinstance(json.loads(connection.extra or "{}"), dict):
            return connection
    # Airflow would go on without them, and so to AWS in place of the endpoint that they name.
    raise ConfigurationError(
        f'The extras of connection "{conn_id}" are not a JSON object; write one, with double quotes.'
    )


def extras_of(connection: ConnectionLike) -> dict[str, Any]:
    """The extras, without the empty ones that the UI stores for blank fields, and with `secret_x` named `x`."""
    given = {name: value for name, value in connection.extra_dejson.items() if value not in (None, "")}
    hidden = {name: value for name, value in given.items() if name.startswith(SECRET_PREFIX)}
    shown = {name: value for name, value in given.items() if name not in hidden}
    return shown | {name.removeprefix(SECRET_PREFIX): value for name, value in hidden.items()}


def variable_of(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"


def mask_secret(secret: str) -> None:
    """Hide a text from here on: in `redacted`, and in the task's log if Airflow keeps one."""
    _secrets.add(secret)
    if sys.modules.get("airflow.sdk"):
        import_module("airflow.sdk.log").mask_secret(secret)


def redacted(text: str) -> str:
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        text = text.replace(secret, "***") if len(secret) >= _SHORTEST_MASKED else text
    return text
