"""Opening a table's files."""

import io
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

from pyiceberg.io import FileIO, InputStream, load_file_io

from airflow_provider_omgov.common.buckets import SCHEMES
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.sources.iceberg.errors import MissingFileError, PermanentReadError, ReadError
from airflow_provider_omgov.sources.iceberg.settings import Settings

T = TypeVar("T")
_AWS_KEY_PREFIXES = ("AKIA", "ASIA")
AZURE_KEYS = tuple(f"adls.{it}" for it in ("account-key", "connection-string", "sas-token", "client-secret", "token"))
_WORKERS_AZURE_KEYS = tuple(f"AZURE_STORAGE_{it}" for it in ("CONNECTION_STRING", "ACCOUNT_KEY", "SAS_TOKEN"))
_CACHED_BYTES = 16 << 20
_ENVIRONMENT = Lock()


class Opener(ABC):
    @abstractmethod
    def open(self, location: str) -> InputStream: ...

    @abstractmethod
    def reason(self, error: Exception) -> str:
        """Why a read failed, with none of the keys that it used."""

    def renew(self) -> bool:
        """Get new keys, if there are any to get."""
        return False

    def new_input(self, location: str) -> "StoredFile":
        return StoredFile(self, location)

    def read_whole(self, location: str) -> bytes:
        with self.new_input(location) as stored:
            return stored.read()


class CachingOpener(Opener):
    """Keeps the first files that it reads whole, as a snapshot's facts and its scans go through the same manifests."""

    def __init__(self, opener: Opener) -> None:
        self._opener, self._room = opener, _CACHED_BYTES
        self._kept: dict[str, bytes] = {}

    def open(self, location: str) -> InputStream:
        return self._opener.open(location)

    def reason(self, error: Exception) -> str:
        return self._opener.reason(error)

    def renew(self) -> bool:
        return self._opener.renew()

    def read_whole(self, location: str) -> bytes:
        if location in self._kept:
            return self._kept[location]
        if len(content := super().read_whole(location)) <= self._room:
            self._kept[location] = content
            self._room -= len(content)
        return content


class FileOpener(Opener):
    """Opens files with pyiceberg's `FileIO`. It ignores a table's own properties, which any writer can set."""

    def __init__(self, settings: Settings, properties: Mapping[str, Any]) -> None:
        self._secrets = settings.secrets
        self._properties = storage_properties(settings, properties)
        self._by_scheme: dict[str, FileIO] = {}

    def open(self, location: str) -> InputStream:
        scheme = location.partition(":")[0] if ":/" in location else "file"
        if scheme not in self._by_scheme:
            if scheme.startswith("s3"):
                _refuse_foreign_keys_at_aws(self._properties)
            files = self._by_scheme[scheme] = load_file_io(self._properties, location)
            # It refers to itself, so its connections would stay open until a garbage collection, which is seldom.
            weakref.finalize(self, vars(files).clear)
        try:
            with _given_azure_keys_first(self._properties) if SCHEMES.get(scheme) == "abfss" else nullcontext():
                file = self._by_scheme[scheme].new_input(location)
            return file.open()
        except ModuleNotFoundError as error:
            step = "airflow-provider-omgov[azure]" if SCHEMES.get(scheme) == "abfss" else "it"
            raise PermanentReadError(
                f"{scheme}:// needs {error.name}, which this worker lacks; install {step}"
            ) from None

    def reason(self, error: Exception) -> str:
        return self._secrets.reason(error)


class FileOpeners:
    """Gives tables that are reached with the same keys one opener, so that they share its client and connections."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last: tuple[Mapping[str, Any], FileOpener] | None = None

    def of(self, properties: Mapping[str, Any]) -> FileOpener:
        """Only the last is kept, as vended keys are for one table."""
        if not ((last := self._last) and last[0] == properties):
            self._last = last = properties, FileOpener(self._settings, properties)
        return last[1]


@contextmanager
def _given_azure_keys_first(properties: Mapping[str, Any]) -> Iterator[None]:
    """Hide the worker's keys while adlfs makes a client. It would prefer them, and even read their account instead."""
    has_keys = any(value and key.startswith(AZURE_KEYS) for key, value in properties.items())
    with _ENVIRONMENT:
        hidden = {name: os.environ.pop(name) for name in _WORKERS_AZURE_KEYS if has_keys and name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)


def _refuse_foreign_keys_at_aws(properties: Mapping[str, Any]) -> None:
    """Refuse another store's key with no endpoint: its id and the bucket's name would be sent to AWS."""
    key = properties.get("s3.access-key-id") or properties.get("client.access-key-id")
    has_endpoint = properties.get("s3.endpoint") or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    if key and not key.startswith(_AWS_KEY_PREFIXES) and not has_endpoint:
        raise PermanentReadError(
            "the S3 key is not one of AWS, and no other storage is named; set s3.endpoint on the connection"
        )


def storage_properties(settings: Settings, properties: Mapping[str, Any]) -> dict[str, Any]:
    defaults = dict.fromkeys(("s3.connect-timeout", "s3.request-timeout"), str(settings.timeout))
    if "s3.endpoint" in properties and "client.region" not in properties:
        defaults["s3.region"] = "us-east-1"  # or PyArrow asks AWS about a bucket that is not there
    return defaults | {key: value for key, value in properties.items() if value is not None}


class StoredFile(io.RawIOBase):
    """A file that names itself in errors, and carries on with new keys where the old ones stop working."""

    def __init__(self, opener: Opener, location: str) -> None:
        self._opener, self.location = opener, location
        self._stream: Any = None
        self._position = 0
        self._failure: ReadError | None = None

    def check(self) -> None:
        """Raises the fault of any read that has failed. A decoder may have swallowed it, or made it one of its own."""
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._position = self._size
        self._position = offset if whence == os.SEEK_SET else self._position + offset
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        def fetch(stream: Any) -> bytes:
            stream.seek(self._position)
            return stream.read() if size is None or size < 0 else stream.read(size)

        data = self._do(fetch)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(max(0, min(len(buffer), self._size - self._position)))  # S3 refuses a range past the end
        buffer[: len(data)] = data
        return len(data)

    @cached_property
    def _size(self) -> int:
        return self._do(lambda stream: stream.seek(0, os.SEEK_END))

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        super().close()

    def _do(self, action: Callable[[Any], T]) -> T:
        self.check()
        try:
            return self._attempt(action)
        except ReadError as fault:
            self._failure = fault
            raise

    def _attempt(self, action: Callable[[Any], T], *, again: bool = True) -> T:
        try:
            if self._stream is None:
                self._stream = self._opener.open(self.location)
            return action(self._stream)
        except FileNotFoundError:
            raise MissingFileError(f"its file {self.location} does not exist") from None
        except (OmgovError, PermanentReadError, MemoryError):
            raise
        except Exception as error:
            reason = self._opener.reason(error)
            if not (again and isinstance(error, OSError) and self._opener.renew()):
                raise ReadError(f"reading {self.location} failed: {reason}") from None
        self._stream = None
        return self._attempt(action, again=False)
