"""Where files live: a local folder or an S3 bucket."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.stores.base import File, Store
from airflow_provider_omgov.sources.stores.local import LocalFolder

__all__ = ["File", "Folder", "locate", "read_whole"]


def locate(uri: str, s3_client: Callable[[], Any], is_file: Callable[[str], bool]) -> tuple[Store, str]:
    """The store of a URI, and the path inside it. `is_file` tells by its name whether a last part could be a file."""
    # Not urlsplit: "?" and "#" are ordinary characters in a key.
    scheme, _, rest = str(uri).partition("://")
    if scheme.lower() in ("s3", "s3a"):
        bucket, _, key = rest.partition("/")
        if bucket and not {"@", ":"} & set(bucket):
            from airflow_provider_omgov.sources.stores.s3 import S3Bucket  # botocore is slow to import

            return S3Bucket(bucket, s3_client), key
    elif scheme.lower() == "file" and rest.startswith("/"):
        path = Path(os.path.normpath(rest if os.path.lexists(rest) else unquote(rest)))
        single = not os.path.isdir(path) and not rest.endswith("/") and is_file(path.name)  # noqa: PTH112 (never raises)
        folder = path.parent if single else path
        if folder.name:
            return LocalFolder(folder), path.name if single else ""
    # The value is not repeated: a mistaken URI may hold a password.
    raise ConfigurationError("uri must be s3://bucket/prefix or file:///absolute/folder")


def read_whole(uri: str, s3_client: Callable[[], Any], limit: int) -> bytes:
    store, key = locate(uri, s3_client, is_file=lambda name: True)
    if (file := next((it for it in store.files(key)[0] if it.key == key), None) if key else None) is None:
        raise ConfigurationError(f"{uri} is not a file that this worker can see.")
    if file.size > limit:
        raise ConfigurationError(f"{uri} is larger than the limit of {limit >> 20} MiB; split it.")
    with store.open(file) as stream:
        return stream.read()


class Folder:
    """A folder that a task writes to. It need not exist yet."""

    def __init__(self, uri: str, s3_client: Callable[[], Any]) -> None:
        self._store, path = locate(uri, s3_client, is_file=lambda name: False)
        self._prefix = path.rstrip("/") + "/" if path else ""

    def uri(self, name: str) -> str:
        return self._store.uri(self._prefix + name)

    def names(self) -> set[str]:
        if isinstance(self._store, LocalFolder) and not os.path.lexists(self._store.root):
            return set()
        files, failures = self._store.files(self._prefix)
        if failures:
            raise SourceError(min(failures.values()))
        return {file.key.removeprefix(self._prefix) for file in files}

    def write(self, name: str, text: str, media_type: str = "text/plain") -> None:
        self._store.write(self._prefix + name, text.encode(errors="replace"), f"{media_type}; charset=utf-8")
