"""An S3 bucket, as a store."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from threading import Lock
from typing import IO, Any

from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.errors import ConfigurationError, SourceError
from airflow_provider_omgov.readers.stores.base import File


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
