"""Requests to Azure Blob Storage, which also serves the accounts of Data Lake Storage Gen2."""

import logging
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from azure.core import MatchConditions
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.storage.blob import BlobServiceClient, ContentSettings, ExponentialRetry

from airflow_provider_omgov.common.buckets import AzureAccount
from airflow_provider_omgov.common.http_session import HttpSession
from airflow_provider_omgov.sources.stores.base import File
from airflow_provider_omgov.sources.stores.cloud import CONNECT_SECONDS, READ_SECONDS, Refusal
from airflow_provider_omgov.sources.stores.pooling import pooled

RETRY: dict[str, Any] = {"initial_backoff": 0, "increment_base": 2, "retry_total": 3, "random_jitter_range": 1}


def client_settings() -> dict[str, Any]:
    """What a `BlobServiceClient` is made with."""
    logging.getLogger("azure.core.pipeline.policies.http_logging_policy").setLevel(logging.WARNING)  # or every request
    return {
        "session": pooled(HttpSession()),
        "connection_timeout": CONNECT_SECONDS,
        "read_timeout": READ_SECONDS,
        "retry_policy": ExponentialRetry(**RETRY),
        "max_single_get_size": 2**31,
    }


class AzureClient:
    def __init__(self, service: BlobServiceClient) -> None:
        self._service, url = service, urlsplit(service.url)
        at_azure = AzureAccount.at(url.hostname or "")
        self.account = at_azure or (AzureAccount(service.account_name.lower()) if service.account_name else None)
        self.endpoint = at_azure.host("blob") if at_azure else f"{url.netloc.lower()}{url.path.rstrip('/')}"

    def list(self, bucket: str, prefix: str) -> Iterator[File]:
        container = self._service.get_container_client(bucket)
        for blob in container.list_blobs(prefix or None, include=["metadata"]):
            marks = {name.lower(): str(value).lower() for name, value in (blob.metadata or {}).items()}
            if blob.size or "true" not in (marks.get("hdi_isfolder"), marks.get("is_directory")):
                modified = int(blob.last_modified.timestamp() * 1000)
                yield File(blob.name, blob.size, blob.etag.strip('"'), blob.name, modified)

    def get(self, bucket: str, file: File, start: int, size: int) -> bytes:
        blob = self._service.get_blob_client(bucket, file.address)
        unchanged: dict[str, Any] = {"etag": f'"{file.stamp}"', "match_condition": MatchConditions.IfNotModified}
        return blob.download_blob(start, size, decompress=False, **unchanged).readall()

    def put(self, bucket: str, key: str, content: bytes, media_type: str) -> None:
        blob = self._service.get_blob_client(bucket, key)
        blob.upload_blob(content, overwrite=True, content_settings=ContentSettings(media_type))

    def refusal(self, error: Exception) -> Refusal:
        status = error.status_code if isinstance(error, HttpResponseError) else None
        if code := getattr(error, "error_code", None):
            return Refusal(getattr(code, "value", code), status)
        if isinstance(error, ClientAuthenticationError):
            # With no reply, the login may only have been out of reach.
            return Refusal("Azure gave no token for the credentials", 401 if status in (400, 401, 403) else None)
        return Refusal(f"HTTP {status}" if status and status >= 300 else type(error).__name__, status)
