"""S3 reads that the catalog signs. pyiceberg's signer has no time-out and gives up when its token has run out."""

import io
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import requests
from pyiceberg.utils.properties import get_first_property_value, property_as_bool

from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.transport import Transport


class SignedObject(io.RawIOBase):
    def __init__(self, location: str, properties: Mapping[str, Any], signer: Transport, http: Transport) -> None:
        def setting(*keys: str) -> str:
            return get_first_property_value(dict(properties), *keys) or ""

        self._signer, self._http, self._position = signer, http, 0
        self._region = setting("s3.region", "client.region") or "us-east-1"
        service = setting("signer.uri", "s3.signer.uri", "uri").rstrip("/")
        route = setting("signer.endpoint", "s3.signer.endpoint") or "v1/aws/s3/sign"
        self._sign_at = route if "://" in route else f"{service}/{route.lstrip('/')}"

        bucket, _, key = location.partition("://")[2].partition("/")
        endpoint = setting("s3.endpoint").rstrip("/") or f"https://s3.{self._region}.amazonaws.com"
        virtual = property_as_bool(dict(properties), "s3.force-virtual-addressing", not setting("s3.endpoint"))
        root = endpoint.replace("://", f"://{bucket}.", 1) if virtual else f"{endpoint}/{bucket}"
        self._url = f"{root}/{quote(key)}"

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._position = int(self._call("HEAD", {}).headers["Content-Length"])
        self._position = offset if whence == os.SEEK_SET else self._position + offset
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        if size == 0:
            return b""
        last = "" if size is None or size < 0 else self._position + size - 1
        data = self._call("GET", {"Range": f"bytes={self._position}-{last}"}).content
        self._position += len(data)
        return data

    def _call(self, method: str, unsigned: dict[str, str]) -> requests.Response:
        request = {"method": method, "region": self._region, "uri": self._url, "headers": {}}
        try:
            signed = self._signer.json("POST", self._sign_at, json=request)
        except ReadError as fault:
            raise ReadError(f"remote signing failed, as {fault}") from None
        headers = {name: ",".join(values) for name, values in signed["headers"].items()}
        try:
            return self._http.request(
                method, signed["uri"], headers={"Accept-Encoding": "identity"} | headers | unsigned
            )
        except ReadError as fault:
            if fault.status == 404:
                raise FileNotFoundError from None
            raise ReadError(f"with remote signing, {fault}") from None
