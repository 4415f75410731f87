"""Requests to Google Cloud Storage."""

import os
from collections.abc import Iterator
from http.client import responses

from google.api_core.exceptions import GoogleAPICallError, RetryError
from google.auth.credentials import Credentials
from google.auth.exceptions import InvalidOperation, RefreshError, TransportError
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Bucket, Client
from google.cloud.storage.retry import DEFAULT_RETRY

from airflow_provider_omgov.sources.stores.base import File
from airflow_provider_omgov.sources.stores.cloud import CONNECT_SECONDS, READ_SECONDS, Refusal
from airflow_provider_omgov.sources.stores.pooling import pooled

RETRY = DEFAULT_RETRY.with_delay(initial=0.5, maximum=8).with_timeout(30)


class GcsClient:
    account = None

    def __init__(self, credentials: Credentials, endpoint: str | None = None, payer: str | None = None) -> None:
        """`payer` is the project that pays for requests to a bucket whose owner does not."""
        # Or it asks for each bucket's settings, only to label its traces. A reader need have no right to those.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        session = pooled(AuthorizedSession(credentials, refresh_timeout=READ_SECONDS))
        self._client = Client(None, credentials, session, client_options={"api_endpoint": endpoint})
        self._payer, self._patience = payer, {"timeout": (CONNECT_SECONDS, READ_SECONDS), "retry": RETRY}
        self.endpoint = self._client.api_endpoint.lower()

    def list(self, bucket: str, prefix: str) -> Iterator[File]:
        fields = "kind,nextPageToken,items(name,size,generation,updated)"
        for page in self._client.list_blobs(self._bucket(bucket), prefix=prefix, fields=fields, **self._patience).pages:
            if page.raw_page.get("kind") != "storage#objects":  # any other JSON would pass for an empty bucket
                raise _NoListingError
            for blob in page:
                modified = int(blob.updated.timestamp() * 1000) if blob.updated else 0
                yield File(blob.name, int(blob.size), str(int(blob.generation)), blob.name, modified)

    def get(self, bucket: str, file: File, start: int, size: int) -> bytes:
        blob = self._bucket(bucket).blob(file.address)
        return blob.download_as_bytes(
            start=start,
            end=start + size - 1,
            if_generation_match=int(file.stamp),
            raw_download=True,  # GCS would unpack a file that was uploaded with an encoding, and ignore the range
            checksum=None,  # it is of the whole file
            **self._patience,
        )

    def put(self, bucket: str, key: str, content: bytes, media_type: str) -> None:
        self._bucket(bucket).blob(key).upload_from_string(content, media_type, **self._patience)

    def refusal(self, error: Exception) -> Refusal:
        if isinstance(error, RetryError) and error.cause:
            return self.refusal(error.cause)
        if isinstance(error, GoogleAPICallError) and error.code:
            return Refusal(responses.get(error.code, f"HTTP {error.code}"), error.code)
        if isinstance(error, RefreshError):
            is_passing = error.retryable or isinstance(error.__cause__, TransportError)
            return Refusal("Google gave no token for the credentials", None if is_passing else 401)
        if isinstance(error, InvalidOperation):  # after a 401, it tried to renew anonymous credentials
            return Refusal(responses[401], 401)
        return Refusal("the reply is no listing" if isinstance(error, _NoListingError) else type(error).__name__)

    def _bucket(self, name: str) -> Bucket:
        return self._client.bucket(name, user_project=self._payer)


class _NoListingError(Exception):
    pass
