"""The fields of another provider's connection."""

import json
from collections.abc import Collection
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.connections import ConnectionLike, mask_secret
from airflow_provider_omgov.provider_info import SECRET_PREFIX

_FOR_PREFLIGHT = "service_config"


class ConnectionFields:
    """What is filled in, extras included. With no connection, nothing is.

    An unknown field is refused: if it were a credential, the task would run as the worker in its place.
    """

    def __init__(self, connection: ConnectionLike | None, known: Collection[str]) -> None:
        self.conn_id = connection.conn_id if connection else None
        self.type = connection.conn_type if connection else None
        given = {name: getattr(connection, name, None) for name in ("host", "port", "schema", "login", "password")}
        for name, value in connection.extra_dejson.items() if connection else ():
            if value not in (None, ""):  # the UI stores blank fields too
                given[name.removeprefix(f"extra__{self.type}__").removeprefix(SECRET_PREFIX)] = value
        self._values = {name: value for name, value in given.items() if value}
        for name in sorted(self._values.keys() - {*known, _FOR_PREFLIGHT}):
            raise self.error(f'has "{name}"{did_you_mean(name, known)}, which is not read here', "remove it")

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def text(self, name: str) -> str:
        return str(self._values.get(name, "")).strip()

    def secret(self, name: str) -> str:
        """A text that is masked in the task's log from here on."""
        return masked(self.text(name))

    def flag(self, name: str) -> bool:
        if (value := self.text(name).lower()) not in ("", "true", "false", "1", "0"):
            raise self.error(f"has a value of {name} that is neither true nor false", "correct it")
        return value in ("true", "1")

    def texts(self, name: str) -> list[str]:
        """A list, which may be written with commas."""
        items = value if isinstance(value := self._values.get(name), list) else self.text(name).split(",")
        return [text for item in items if (text := str(item).strip())]

    def mapping(self, name: str) -> dict[str, Any]:
        """A JSON object, which may be written as text."""
        value = self._values.get(name, {})
        try:
            return dict(json.loads(value) if isinstance(value, str) else value)
        except (ValueError, TypeError):
            raise self.error(f"has a value of {name} that is no JSON object", "correct it") from None

    def error(self, problem: str, step: str) -> ConfigurationError:
        subject = f'The connection "{self.conn_id}"' if self.conn_id else "A task with no connection"
        return ConfigurationError(f"{subject} {problem}; {step}.")


def masked(secret: str) -> str:
    if secret:
        mask_secret(secret)
    return secret
