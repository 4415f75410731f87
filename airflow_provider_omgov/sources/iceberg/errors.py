"""Turns whatever libraries and servers raise into one sentence that is safe to log."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError, SourceError
from airflow_provider_omgov.common.quoting import escaped_forms_pattern
from airflow_provider_omgov.sources.decoding import errors

_SECRET_KEY = re.compile(
    r"secret|token$|sas-token|credential$|credentials-info|password|key$|connection-string|authorization|cookie", re.I
)
_PRIVATE_KEY = re.compile(r"key-id$|^header\.(?!.*delegation)", re.I)
"""Matches properties that are kept out of errors, but are not secret enough to mask all over a log."""
_URL_SECRET = re.compile(r"://[^/:@]*:(.+)@|[?&](?:ssl)?(?:password|passwd|pwd)=([^&]+)", re.I)
_AZURE_SECRET = re.compile(r"(?:AccountKey|SharedAccessSignature)=([^;]+)", re.I)
_SECRET_SHAPE = re.compile(r"(?<=://)[^/\s]+(?=@)|eyJ[\w-]+\.[\w.-]+|(?<=Bearer )\S{16,}|(?<=password=)[^&\s]+")


class ReadError(errors.ExplainedError):
    """A failed read, in words that are safe to show. `explained` adds what was being done."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class PermanentReadError(ReadError):
    """A failed read that another try cannot fix."""


class MissingFileError(ReadError):
    """The storage says that there is no such file."""


decoding = partial(errors.decoding, permanent=PermanentReadError, transient=ReadError)
"""Turns a decoder's error into a `ReadError` that names the file."""


class Secrets:
    """Removes a connection's secrets from messages. Servers and drivers quote what they were sent."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._values = {*secret_values(properties), *secret_values(properties, _PRIVATE_KEY)}

    def add(self, value: str) -> None:
        self._values.add(value)

    def scrub(self, text: str) -> str:
        for value in sorted(self._values.copy(), key=len, reverse=True):
            edge = r"\b" if len(value) <= 5 else ""  # blanking a very short one inside other words would give it away
            text = re.sub(edge + escaped_forms_pattern(value) + edge, "***", text)
        return " ".join(_SECRET_SHAPE.sub("***", text).split())[:400].rstrip(".")

    def reason(self, error: Exception) -> str:
        if isinstance(error, ReadError):
            return str(error)
        if isinstance(error, ValidationError):  # its own text quotes the input, which can hold vended keys
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return self.scrub(f"the metadata is not valid ({place}: {first['msg']})")
        return self.scrub(f"{type(error).__name__}: {error}")

    @contextmanager
    def explained(self, doing: str, *, setup: bool = False) -> Iterator[None]:
        """Re-raise any error as a safe `Cannot <doing>: …`. With `setup`, a refusal concerns the whole connection."""
        try:
            yield
        except OmgovError:
            raise
        except Exception as error:
            is_refusal = isinstance(error, ReadError) and error.status in (401, 403, 419)
            if setup and is_refusal:
                advice = "check the connection's login, scope and headers, and that client's permissions"
                raise ConfigurationError(f"Cannot {doing}: {error}; {advice}") from None
            is_permanent = is_refusal or isinstance(error, PermanentReadError | ValidationError)
            raise (ContentError if is_permanent else SourceError)(f"Cannot {doing}: {self.reason(error)}") from None


def secret_values(properties: Mapping[str, Any], names: re.Pattern[str] = _SECRET_KEY) -> Iterator[str]:
    """The values of the properties that these names mark, the secret parts of those, and the passwords in URLs."""
    for key, value in properties.items():
        if isinstance(value, Mapping):
            yield from secret_values(value, names)
        elif isinstance(value, str):
            in_urls = [login or query for login, query in _URL_SECRET.findall(value)]
            yield from (*in_urls, *map(unquote, in_urls))
            if names.search(key):
                part = value.partition(":" if key == "credential" else " ")[2]  # "client:secret", "Bearer token"
                yield from filter(None, (value, part, *_AZURE_SECRET.findall(value)))
