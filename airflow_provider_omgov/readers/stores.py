"""Where files live: a local folder or an S3 bucket."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import IO, Any, Protocol
from urllib.parse import unquote

from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.errors import ConfigurationError, SourceError


@dataclass(frozen=True)
class File:
    key: str
    size: int
    stamp: str
    """Changes with the content."""
    address: str
    """What its store opens."""
    modified: int = 0
    """Milliseconds since 1970."""


class Store(Protocol):
    bucket: str

    @property
    def origin(self) -> str: ...

    def uri(self, key: str) -> str: ...

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        """The files whose keys start so, and what could not be listed, with the reason. A folder ends in a slash."""

    def open(self, file: File, limit: int | None = None) -> AbstractContextManager[IO[bytes]]:
        """A stream of the file. With a limit, it need not hold more than that many bytes."""

    def write(self, key: str, content: bytes, media_type: str) -> None:
        """Readers see the old file or the new one, never a part."""


def locate(uri: str, s3_client: Callable[[], Any], is_file: Callable[[str], bool]) -> tuple[Store, str]:
    """The store of a URI, and the path inside it. `is_file` tells by its name whether a last part could be a file."""
    # Not urlsplit: "?" and "#" are ordinary characters in a key.
    scheme, _, rest = uri.partition("://")
    if scheme.lower() in ("s3", "s3a"):
        bucket, _, key = rest.partition("/")
        if bucket and not {"@", ":"} & set(bucket):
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
    """Where a task writes. It need not exist yet."""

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


class LocalFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.bucket = root.name

    @property
    def origin(self) -> str:
        return digest("file", str(self.root))

    def uri(self, key: str) -> str:
        return f"file://{self.root / key}"

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        failures: dict[str, str] = {}
        try:
            return list(self._walk(self.root, "", prefix, frozenset(), failures)), failures
        except OSError as error:
            raise ConfigurationError(
                f"file://{self.root} cannot be listed ({error.strerror}); check uri, and that the worker can read it"
            ) from None

    def _walk(
        self, folder: Path, base: str, prefix: str, ancestors: frozenset[Path], failures: dict[str, str]
    ) -> Iterator[File]:
        if (real := folder.resolve()) in ancestors:  # a link that leads back up
            return
        for path in sorted(folder.iterdir()):
            key = base + os.fsencode(path.name).decode(errors="backslashreplace")  # a name need not be UTF-8
            if not key.startswith(prefix):
                continue
            try:
                status = path.stat()
                if path.is_dir():
                    key += "/"
                    yield from self._walk(path, key, prefix, ancestors | {real}, failures)
                elif path.is_file():
                    stamp = f"{status.st_size}-{status.st_mtime_ns}"
                    yield File(key, status.st_size, stamp, str(path), status.st_mtime_ns // 1_000_000)
            except OSError as error:
                failures[key] = f"file://{self.root}/{key} cannot be read ({error.strerror})"

    @contextmanager
    def open(self, file: File, limit: int | None = None) -> Iterator[IO[bytes]]:
        try:
            with Path(file.address).open("rb") as stream:
                yield stream
        except OSError as error:
            raise SourceError(f"{self.uri(file.key)} cannot be read ({error.strerror})") from None

    def write(self, key: str, content: bytes, media_type: str) -> None:
        path = self.root / key
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise SourceError(f"{self.uri(key)} cannot be written ({error.strerror}); check its folder") from None


class S3Bucket:
    def __init__(self, bucket: str, connect: Callable[[], Any]) -> None:
        self.bucket = bucket
        self._connect = connect
        self._connected: Any = None
        self._lock = Lock()

    @property
    def _client(self) -> Any:
        with self._lock:  # threads may share a boto3 client, but not the making of one
            if self._connected is None:
                self._connected = self._connect()
            return self._connected

    @property
    def origin(self) -> str:
        return digest("s3", self._client.meta.endpoint_url.rstrip("/"), self.bucket)

    def uri(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}"

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        from botocore import exceptions as boto

        try:
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
            found = (entry for page in pages for entry in page.get("Contents", ()))
            return [
                File(entry["Key"], entry["Size"], entry["ETag"], entry["Key"], _modified(entry)) for entry in found
            ], {}
        except (boto.ClientError, boto.BotoCoreError) as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(error, boto.ClientError) else 0
            problem = f"{self.uri(prefix)} cannot be listed ({_cause(error)})"
            unset = boto.NoCredentialsError, boto.PartialCredentialsError, boto.ParamValidationError
            if status in (301, 400, 401, 403, 404) or isinstance(error, unset):
                raise ConfigurationError(
                    f"{problem}; check the bucket's name, and the connection's endpoint, keys and right to list it"
                ) from None
            raise SourceError(f"{problem}; check that the connection's endpoint is up") from None

    @contextmanager
    def open(self, file: File, limit: int | None = None) -> Iterator[IO[bytes]]:
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import HTTPError

        if not file.size:  # S3 refuses any range of an empty object
            yield BytesIO()
            return
        span = {"Range": f"bytes=0-{limit - 1}"} if limit else {}
        try:
            with closing(self._client.get_object(Bucket=self.bucket, Key=file.address, **span)["Body"]) as body:
                yield body
        except (BotoCoreError, ClientError, HTTPError, OSError) as error:
            raise SourceError(f"{self.uri(file.key)} cannot be read ({_cause(error)})") from None

    def write(self, key: str, content: bytes, media_type: str) -> None:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            self._client.put_object(Bucket=self.bucket, Key=key, Body=content, ContentType=media_type)
        except (BotoCoreError, ClientError) as error:
            raise SourceError(
                f"{self.uri(key)} cannot be written ({_cause(error)}); check the connection's right to write there"
            ) from None


def _modified(entry: dict[str, Any]) -> int:
    return int(entry["LastModified"].timestamp() * 1000) if "LastModified" in entry else 0


def _cause(error: Exception) -> str:
    """S3's code alone: the full text of a reply can repeat keys and signatures."""
    reply = getattr(error, "response", None)
    return (reply.get("Error", {}).get("Code") if isinstance(reply, dict) else None) or type(error).__name__
