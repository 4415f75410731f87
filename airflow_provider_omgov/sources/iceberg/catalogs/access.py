"""How a REST catalog's table is reached in storage: with the user's own keys, vended keys, or remote signing."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pyiceberg.io import InputStream
from pyiceberg.utils.properties import property_as_bool

from airflow_provider_omgov.sources.iceberg.catalogs.signing import SignedObject
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, Secrets
from airflow_provider_omgov.sources.iceberg.settings import DELEGATION, Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener, Opener
from airflow_provider_omgov.sources.iceberg.transport import Transport

_OWN_KEYS = ("s3.access-key-id", "client.access-key-id", "s3.role-arn", "client.role-arn", "s3.anonymous")
_OWN_KEYS_ELSEWHERE = ("adls.account-key", "adls.sas-token", "adls.client-secret", "gcs.oauth2.token")
_ADDRESS = ("s3.endpoint", "s3.region", "client.region")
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
        catalog: Mapping[str, Any],
        reply: dict[str, Any],
        reload: Callable[[], dict[str, Any]],
        *,
        signer: Transport,
        http: Transport,
    ) -> None:
        self._settings, self._catalog, self._reload, self._signer, self._http = settings, catalog, reload, signer, http
        self._delegated = delegation(settings, catalog, files=True) not in (None, _NO_DELEGATION)
        self._accept(reply)

    def open(self, location: str) -> InputStream:
        if is_lakekeeper(self._catalog) and not any(self._grants.values()):
            self._check_own_access(location)
        prefix = max((prefix for prefix in self._grants if location.startswith(prefix)), key=len)
        granted = self._grants[prefix]
        properties = {**self._catalog, **granted}
        if not self._delegated:  # some catalogs delegate unasked; the user's keys must not be mixed with theirs
            properties = {key: properties[key] for key in _ADDRESS if key in properties} | self._settings.properties
        elif _signs(properties) and location.startswith("s3") and "s3.access-key-id" not in granted:
            return SignedObject(location, properties, self._signer, self._http)
        if prefix not in self._openers:
            properties["py-io-impl"] = self._settings.properties.get("py-io-impl")  # a server's may not be installed
            self._openers[prefix] = FileOpener(self._settings, properties)
        return self._openers[prefix].open(location)

    def renew(self) -> bool:
        """Load the table again for new vended keys, as the old ones run out."""
        if self._delegated:
            self._accept(self._reload())
        return self._delegated

    def reason(self, error: Exception) -> str:
        reason = self._settings.secrets.scrub(Secrets({**self._catalog, **self._grants}).reason(error))
        vended = self._delegated and any("s3.access-key-id" in granted for granted in self._grants.values())
        return (
            f"{reason} (the keys were vended by the catalog; keys on the connection would replace them)"
            if vended
            else reason
        )

    def _check_own_access(self, location: str) -> None:
        """Fail unless the user's own keys can work where Lakekeeper withheld its keys and the storage's address."""
        cause = "Lakekeeper lets this client describe the table, but not read it"
        if self._delegated:
            raise PermanentReadError(f"{cause}; grant the client select")
        if location.startswith("s3") and "s3.endpoint" not in self._settings.properties:
            raise PermanentReadError(
                f"{cause}, so it names no storage; set s3.endpoint on the connection, or grant select"
            )

    def _accept(self, reply: dict[str, Any]) -> None:
        config = reply.get("config") or {}
        vended = {grant["prefix"]: config | grant["config"] for grant in reply.get("storage-credentials") or ()}
        self._grants: dict[str, dict[str, Any]] = {"": config} | vended
        self._openers: dict[str, Opener] = {}


def _signs(properties: dict[str, Any]) -> bool:
    return property_as_bool(properties, "s3.remote-signing-enabled", "s3.signer" in properties)
