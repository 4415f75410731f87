"""An S3 bucket, as a store."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import BufferedReader, BytesIO
from threading import Lock
from typing import IO, Any

from botocore import exceptions as boto
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.stores.base import CheckedStream, File

_TRANSIENT = ("RequestTimeout", "RequestTimeTooSkewed", "ExpiredToken", "TokenRefreshRequired")
"""Error codes that come with 400 or 403, though another try, on another pod or with new keys, can succeed."""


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
        files: list[File] = []
        is_whole, problem = False, f"{self.uri(prefix)} cannot be listed"
        try:
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix):
                files += map(_file, page.get("Contents", ()))
                is_whole = page.get("IsTruncated") is False
        except (boto.BotoCoreError, boto.ClientError, ResponseParserError) as error:
            if _is_permanent(error, 301, 400, 401, 403, 404):
                advice = "check the bucket's name, and the connection's endpoint, region, keys and right to list it"
                raise ConfigurationError(f"{problem} ({_cause(error)}); {advice}") from None
            raise SourceError(f"{problem} ({_cause(error)}); check that the connection's endpoint is up") from None
        if not is_whole:  # boto3 stops without a word, and the rest of the files would count as deleted
            raise SourceError(f"{problem} to its end; check that the connection's endpoint serves S3's ListObjectsV2")
        return files, {}

    @contextmanager
    def open(self, file: File, limit: int | None = None) -> Iterator[IO[bytes]]:
        if not file.size:  # S3 refuses any range of an empty object
            yield BytesIO()
            return
        span = {"Range": f"bytes=0-{limit - 1}"} if limit else {}
        with self._body(file, **span) as body:
            yield BufferedReader(CheckedStream(body, file, limit, self.uri(file.key)))

    def read(self, file: File, start: int, size: int) -> bytes:
        if (size := min(size, file.size - start)) <= 0:
            return b""
        with self._body(file, Range=f"bytes={start}-{start + size - 1}", IfMatch=file.stamp) as body:
            if len(data := body.read()) != size:
                raise SourceError(f"{self.uri(file.key)} did not give the range that was asked for; run again")
            return data

    @contextmanager
    def _body(self, file: File, **conditions: str) -> Iterator[IO[bytes]]:
        try:
            with closing(self._client.get_object(Bucket=self.bucket, Key=file.address, **conditions)["Body"]) as body:
                yield body
        except (boto.BotoCoreError, boto.ClientError, HTTPError, OSError) as error:
            problem = f"{self.uri(file.key)} cannot be read ({_cause(error)})"
            if _cause(error) == "PreconditionFailed":
                raise SourceError(f"{self.uri(file.key)} changed while it was read; run again") from None
            if _cause(error) == "InvalidObjectState":
                raise ConfigurationError(f"{problem}, as it is archived; restore it, or exclude it") from None
            if _is_permanent(error, 401, 403):
                raise ConfigurationError(f"{problem}; check the connection's right to read and decrypt it") from None
            raise SourceError(problem) from None

    def write(self, key: str, content: bytes, media_type: str) -> None:
        try:
            self._client.put_object(Bucket=self.bucket, Key=key, Body=content, ContentType=media_type)
        except (boto.BotoCoreError, boto.ClientError) as error:
            raise (ConfigurationError if _is_permanent(error, 301, 401, 403, 404) else SourceError)(
                f"{self.uri(key)} cannot be written ({_cause(error)}); check the connection's right to write there"
            ) from None


def _file(entry: dict[str, Any]) -> File:
    modified = int(entry["LastModified"].timestamp() * 1000) if "LastModified" in entry else 0
    return File(entry["Key"], entry["Size"], entry["ETag"], entry["Key"], modified)


def _is_permanent(error: Exception, *statuses: int) -> bool:
    if isinstance(error, boto.ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"] in statuses and _cause(error) not in _TRANSIENT
    return isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError | boto.ParamValidationError)


def _cause(error: Exception) -> str:
    """Return S3's error code alone. The full text of a reply can repeat keys and signatures."""
    reply = getattr(error, "response", None)
    return (reply.get("Error", {}).get("Code") if isinstance(reply, dict) else None) or type(error).__name__
