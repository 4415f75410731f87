"""How a REST catalog's table is reached in storage: with the user's own keys, vended keys, or remote signing."""

import io
import os
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import requests
from pyiceberg.io import InputStream
from pyiceberg.utils.properties import get_first_property_value, property_as_bool

from airflow_provider_omgov.sources.iceberg.definition import Document
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, ReadError, Secrets
from airflow_provider_omgov.sources.iceberg.settings import DELEGATION, Settings
from airflow_provider_omgov.sources.iceberg.storage import AZURE_KEYS, FileOpeners, Opener
from airflow_provider_omgov.sources.iceberg.transport import Transport

_OWN_KEYS = ("s3.access-key-id", "client.access-key-id", "s3.role-arn", "client.role-arn", "s3.anonymous")
_OWN_KEYS_ELSEWHERE = (*AZURE_KEYS, "gcs.oauth2.token")
_ADDRESS = ("s3.endpoint", "s3.region", "client.region", "gcs.service.host", "adls.account-host")
_NO_DELEGATION = "client-managed"  # Lakekeeper's word, which other catalogs may refuse
_WAREHOUSE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_lakekeeper(configuration: Mapping[str, Any]) -> bool:
    """Recognise Lakekeeper, which does not name itself, by the configuration that it gives."""
    return "rest-page-size" in configuration and bool(_WAREHOUSE_ID.fullmatch(configuration.get("prefix", "")))


def delegation(settings: Settings, catalog: Mapping[str, Any], *, files: bool) -> str | None:
    """Return the access delegation to ask for with a table: none, unless files are needed and the user has no keys."""
    properties = settings.properties
    chosen = {key.lower(): value for key, value in properties.items()}.get(f"header.{DELEGATION}".lower())
    if chosen == _NO_DELEGATION or (chosen and files):
        return chosen
    has_keys = any(properties.get(key, "false") != "false" for key in (*_OWN_KEYS, *_OWN_KEYS_ELSEWHERE))
    if files and not has_keys:
        return "vended-credentials,remote-signing"
    return _NO_DELEGATION if is_lakekeeper(catalog) else None  # unless told not to, it calls STS for every table


class RestOpener(Opener):
    """Opens the files of one table, in the way that the catalog's reply offers."""

    def __init__(
        self,
        settings: Settings,
        catalog: dict[str, Any],
        load: Callable[[], Any],
        signer: Transport,
        http: Transport,
        files: FileOpeners,
    ) -> None:
        self._files = files
        self._settings, self._catalog, self._load, self._signer, self._http = settings, catalog, load, signer, http
        self._delegated = delegation(settings, catalog, files=True) not in (None, _NO_DELEGATION)

    def load(self) -> Document:
        """Load the table, and keep the access that the reply grants. Call it before any file is opened."""
        reply = self._load()
        config = reply.get("config") or {}
        vended = {grant["prefix"]: config | grant["config"] for grant in reply.get("storage-credentials") or ()}
        self._grants: dict[str, dict[str, Any]] = {"": config} | vended
        self._openers: dict[str, Opener] = {}
        return reply["metadata"]

    def open(self, location: str) -> InputStream:
        if is_lakekeeper(self._catalog) and not any(self._grants.values()):
            self._check_own_access(location)
        prefix = max((prefix for prefix in self._grants if location.startswith(prefix)), key=len)
        granted = self._grants[prefix]
        properties = {**self._catalog, **granted}
        if not self._delegated:  # some catalogs delegate unasked; the user's keys must not be mixed with theirs
            properties = {key: properties[key] for key in _ADDRESS if key in properties} | self._settings.properties
        elif _signs(properties) and location.startswith("s3") and "s3.access-key-id" not in granted:
            return _SignedObject(location, properties, self._signer, self._http)
        if prefix not in self._openers:
            properties["py-io-impl"] = self._settings.properties.get("py-io-impl")  # a server's may not be installed
            self._openers[prefix] = self._files.of(properties)
        return self._openers[prefix].open(location)

    def renew(self) -> bool:
        """Load the table again for new vended keys, as the old ones run out."""
        if self._delegated:
            self.load()
        return self._delegated

    def reason(self, error: Exception) -> str:
        reason = self._settings.secrets.scrub(Secrets({**self._catalog, **self._grants}).reason(error))
        if self._delegated and any("s3.access-key-id" in granted for granted in self._grants.values()):
            reason += " (the keys were vended by the catalog; keys on the connection would replace them)"
        return reason

    def _check_own_access(self, location: str) -> None:
        """Fail unless the user's own keys can work where Lakekeeper withheld its keys and the storage's address."""
        cause = "Lakekeeper lets this client describe the table, but not read it"
        if self._delegated:
            raise PermanentReadError(f"{cause}; grant the client select")
        if location.startswith("s3") and "s3.endpoint" not in self._settings.properties:
            raise PermanentReadError(
                f"{cause}, so it names no storage; set s3.endpoint on the connection, or grant select"
            )


def _signs(properties: dict[str, Any]) -> bool:
    return property_as_bool(properties, "s3.remote-signing-enabled", "s3.signer" in properties)


class _SignedObject(io.RawIOBase):
    """S3 reads that the catalog signs. pyiceberg's signer has no time-out and gives up when its token has run out."""

    def __init__(self, location: str, properties: dict[str, Any], signer: Transport, http: Transport) -> None:
        def setting(*keys: str) -> str:
            return get_first_property_value(properties, *keys) or ""

        self._signer, self._http, self._position = signer, http, 0
        self._region = setting("s3.region", "client.region") or "us-east-1"
        service = setting("signer.uri", "s3.signer.uri", "uri").rstrip("/")
        route = setting("signer.endpoint", "s3.signer.endpoint") or "v1/aws/s3/sign"
        self._sign_at = route if "://" in route else f"{service}/{route.lstrip('/')}"

        bucket, _, key = location.partition("://")[2].partition("/")
        endpoint = setting("s3.endpoint").rstrip("/") or f"https://s3.{self._region}.amazonaws.com"
        virtual = property_as_bool(properties, "s3.force-virtual-addressing", not setting("s3.endpoint"))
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
        headers = {"Accept-Encoding": "identity"} | {name: ",".join(it) for name, it in signed["headers"].items()}
        try:
            return self._http.request(method, signed["uri"], headers=headers | unsigned)
        except ReadError as fault:
            if fault.status == 404:
                raise FileNotFoundError from None
            raise ReadError(f"with remote signing, {fault}") from None
