"""Turns whatever libraries and servers raise into one sentence that is safe to log."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.model.quoting import however_quoted

_SECRET_KEY = re.compile(r"secret|token$|sas-token|credential$|password|key(-id)?$|connection-string|^header\.", re.I)
_SECRET_SHAPE = re.compile(r"(?<=://)[^/\s]+(?=@)|eyJ[\w-]+\.[\w.-]+|(?<=Bearer )\S{16,}|(?<=password=)[^&\s]+")


class Fault(Exception):
    """A reason, in words that are safe to show. `explained` adds what was being done."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Secrets:
    """Servers and drivers quote what they were sent, so their words pass through here."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._values = set(_secret_values(properties))

    def add(self, value: str) -> None:
        self._values.add(value)

    def scrub(self, text: str) -> str:
        for value in sorted(self._values.copy(), key=len, reverse=True):
            # Blanking a very short one inside other words would give it away.
            text = re.sub(however_quoted(value) if len(value) > 5 else rf"\b{however_quoted(value)}\b", "***", text)
        return " ".join(_SECRET_SHAPE.sub("***", text).split())[:400].rstrip(".")

    def reason(self, error: Exception) -> str:
        if isinstance(error, Fault):
            return str(error)
        if isinstance(error, ValidationError):  # its own text quotes the input, which can hold vended keys
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return self.scrub(f"pyiceberg does not accept the metadata ({place}: {first['msg']})")
        return self.scrub(f"{type(error).__name__}: {error}")

    @contextmanager
    def explained(self, doing: str, *, setup: bool = False) -> Iterator[None]:
        """With `setup`, a refusal concerns the whole connection and not one table."""
        try:
            yield
        except OmgovError:
            raise
        except Exception as error:
            if setup and isinstance(error, Fault) and error.status in (401, 403, 419):
                advice = "check the connection's login, scope and headers, and that client's permissions"
                raise ConfigurationError(f"Cannot {doing}: {error}; {advice}") from None
            raise SourceError(f"Cannot {doing}: {self.reason(error)}") from None


def _secret_values(properties: Mapping[str, Any]) -> Iterator[str]:
    for key, value in properties.items():
        if isinstance(value, Mapping):
            yield from _secret_values(value)
        elif isinstance(value, str) and _SECRET_KEY.search(key) and "delegation" not in key.lower():
            secret = value.partition(":")[2] if key == "credential" else value.partition(" ")[2]
            yield from filter(None, (value, secret))
