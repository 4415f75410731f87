"""Where files live: a local folder, or a bucket of S3, GCS or Azure. A client is imported when it is first needed."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from airflow_provider_omgov.common.buckets import BucketUri, split_uri
from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.stores.base import CheckedStream, File, Store
from airflow_provider_omgov.sources.stores.cloud import CloudBucket
from airflow_provider_omgov.sources.stores.local import LocalFolder

__all__ = ["CheckedStream", "Connect", "File", "Folder", "LocalFolder", "Store", "locate", "read_whole"]

Connect = Callable[[str], Any]
"""Makes the client for a bucket, given the bucket's URI. One that gives None serves only to name files."""


def locate(uri: str, connect: Connect, is_file: Callable[[str], bool]) -> tuple[Store, str]:
    """The store of a URI, and the path inside it. `is_file` tells by its name whether a last part could be a file."""
    if found := split_uri(str(uri)):
        bucket, key = found
        return _store_of(bucket, partial(connect, str(bucket))), key
    scheme, _, rest = str(uri).partition("://")
    if scheme.lower() == "file" and rest.startswith("/"):
        path = Path(os.path.normpath(rest if os.path.lexists(rest) else unquote(rest)))
        single = not os.path.isdir(path) and not rest.endswith("/") and is_file(path.name)  # noqa: PTH112 (never raises)
        folder = path.parent if single else path
        if folder.name:
            return LocalFolder(folder), path.name if single else ""
    # The value is not repeated: a mistaken URI may hold a password.
    raise ConfigurationError(
        "uri must be s3://bucket/prefix, gs://bucket/prefix, abfs://container/prefix, "
        "abfss://container@account.dfs.core.windows.net/prefix or file:///absolute/folder"
    )


def _store_of(bucket: BucketUri, connect: Callable[[], Any]) -> Store:
    if bucket.scheme != "s3":
        return CloudBucket(bucket, connect)
    from airflow_provider_omgov.sources.stores.s3 import S3Bucket

    return S3Bucket(bucket.name, connect)


def read_whole(uri: str, connect: Connect, limit: int) -> bytes:
    store, key = locate(uri, connect, is_file=lambda name: True)
    if (file := next((it for it in store.files(key)[0] if it.key == key), None) if key else None) is None:
        raise ConfigurationError(f"{uri} is not a file that this worker can see; check the path.")
    if file.size > limit:
        raise ConfigurationError(f"{uri} is larger than the limit of {limit >> 20} MiB; split it.")
    with store.open(file) as stream:
        return stream.read()


class Folder:
    """A folder that a task writes to. It need not exist yet."""

    def __init__(self, uri: str, connect: Connect) -> None:
        self._store, path = locate(uri, connect, is_file=lambda name: False)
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
