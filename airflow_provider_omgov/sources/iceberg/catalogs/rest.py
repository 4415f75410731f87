"""REST catalogs. pyiceberg negotiates the configuration; replies are read here, so that newer types get through."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import repeat
from typing import Any

from pydantic import ValidationError
from pyiceberg.catalog.rest import DEFAULT_ENDPOINTS, Capability, Endpoints, RestCatalog
from pyiceberg.typedef import Identifier
from pyiceberg.utils.properties import get_header_properties, property_as_bool

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry
from airflow_provider_omgov.sources.iceberg.catalogs.access import RestOpener, delegation, is_lakekeeper
from airflow_provider_omgov.sources.iceberg.catalogs.login import ClientCredentials, login_for
from airflow_provider_omgov.sources.iceberg.definition import Document
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.settings import DELEGATION, PAGE_SIZE, Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpeners, Opener
from airflow_provider_omgov.sources.iceberg.transport import Transport

_NOT_IMPLEMENTED = (405, 406, 501)


class RestClient(RestCatalog):
    _session: Transport

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._login = login_for(settings)
        self._storage_http = Transport("the storage", settings)
        self._files = FileOpeners(settings)
        properties = {key: value for key, value in settings.properties.items() if key not in ("name", PAGE_SIZE)}
        try:
            super().__init__("omgov", **{"rest.sigv4.max-retries": "0", **properties})  # the transport retries
        except ValidationError:
            raise ConfigurationError(
                f"{settings.address} does not answer like an Iceberg REST catalog; check the connection's host"
            ) from None
        except ReadError as fault:
            if fault.status not in (400, 401, 403, 404, 405, 419, 422):
                raise
            raise ConfigurationError(self._refusal(fault)) from None

    def namespaces(self, parent: Identifier) -> list[Identifier]:
        # pyiceberg encodes the parent twice, which loses every namespace whose name is not plain ASCII.
        query = {"parent": self._namespace_separator.join(parent)} if parent else {}
        try:
            pages = self._pages(self.url(Endpoints.list_namespaces), "namespaces", query)
            found = [child for page in pages for child in page["namespaces"] or ()]
        except ReadError as fault:
            flat = fault.status in _NOT_IMPLEMENTED or (fault.status == 400 and "support" in str(fault).lower())
            if parent and flat:
                return []
            raise
        # Lakekeeper ignores case, and lists SALES.eu under sales if it was created in that spelling.
        known = parent if is_lakekeeper(self.properties) else ()
        return [(*known, *child[len(known) :]) for child in found]

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        url = self.url(Endpoints.load_namespace_metadata, namespace=self._encode_namespace_path(namespace))
        try:
            return self._session.json("GET", url).get("properties")
        except ReadError as fault:
            if fault.status in (403, 404, *_NOT_IMPLEMENTED):  # a client may be granted tables, but not their namespace
                return None
            raise

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        yield from self._entries(Endpoints.list_tables, namespace, is_view=False)
        silent = self._supported_endpoints == DEFAULT_ENDPOINTS  # older servers name no endpoints, yet may have views
        if silent or Capability.V1_LIST_VIEWS in self._supported_endpoints:
            try:
                yield from self._entries(Endpoints.list_views, namespace, is_view=True)
            except ReadError as fault:
                if not (fault.status in _NOT_IMPLEMENTED or (silent and fault.status in (400, 404))):
                    raise

    def load(self, entry: CatalogEntry, *, files: bool = False, history: bool = False) -> tuple[Document, Opener]:
        path = self._split_identifier_for_path(entry.identifier)
        if entry.is_view:
            url = self.url(Endpoints.load_view, namespace=path["namespace"], view=path["table"])
        else:
            url = f"{self.url(Endpoints.load_table, True, **path)}?snapshots={'all' if history else 'refs'}"
        load = partial(self._load, url, files=files)
        opener = RestOpener(
            self._settings, self.properties, load, signer=self._session, http=self._storage_http, files=self._files
        )
        return opener.load(), opener

    def _fetch_config(self) -> None:
        """Fetch the catalog's configuration, but keep our URI where its own may be out of reach or lack TLS."""
        given = self.uri
        super()._fetch_config()
        self._advertised = self.uri.rstrip("/")
        if is_lakekeeper(self.properties) or (given.startswith("https:") and not self.uri.startswith("https:")):
            self.uri = self.properties["uri"] = given

    def _create_session(self) -> Transport:
        renew = self._login.refused if isinstance(self._login, ClientCredentials) else None
        headers = get_header_properties(self.properties)
        session = Transport("the catalog", self._settings, headers=headers, login=self._login, renew=renew)
        if property_as_bool(self.properties, "rest.sigv4-enabled", False):
            self._init_sigv4(session)
        return session

    def _load(self, url: str, *, files: bool) -> dict[str, Any]:
        delegated = delegation(self._settings, self.properties, files=files)
        try:
            reply = self._get(url, delegated)
        except ReadError as fault:
            if fault.status == 403 and is_lakekeeper(self.properties):  # also its answer for a table that has just gone
                raise ReadError(str(fault)) from None
            raise
        config = reply.get("config") or {}
        for key in config.keys() & {"signer.uri", "s3.signer.uri"}:
            if config[key].rstrip("/") == self._advertised:  # the signer gets the token too
                config[key] = self.uri
        return reply

    def _get(self, url: str, delegated: str | None) -> dict[str, Any]:
        try:
            return self._session.json("GET", url, headers={DELEGATION: delegated})
        except ReadError as fault:
            if not delegated or fault.status not in (400, 403, 422, *_NOT_IMPLEMENTED):
                raise
            return self._session.json("GET", url)  # it cannot delegate, but the worker may have keys of its own

    def _entries(self, endpoint: str, namespace: Identifier, *, is_view: bool) -> list[CatalogEntry]:
        url = self.url(endpoint, namespace=self._encode_namespace_path(namespace))
        query = {"returnUuids": "true"} if is_lakekeeper(self.properties) and not is_view else {}
        entries = []
        for page in self._pages(url, "identifiers", query):
            found, uuids = page["identifiers"] or (), page.get("table-uuids") or ()
            for it, uuid in zip(found, uuids if len(uuids) == len(found) else repeat(None), strict=False):
                entries.append(CatalogEntry((*namespace, it["name"]), is_view, uuid=uuid))
        return entries

    def _pages(self, url: str, field: str, query: dict[str, str]) -> Iterator[dict[str, Any]]:
        token, seen = None, set()
        size, usual = self._settings.page_size, self.properties.get(PAGE_SIZE)
        if size and usual and is_lakekeeper(self.properties):
            size = min(size, int(usual))  # where it hides entries, a larger page can end the listing early
        while True:
            page = self._session.json("GET", url, params=query | {"pageSize": size or usual, "pageToken": token})
            if field not in page:  # must not pass for an empty listing
                raise ReadError(f'the catalog\'s reply has no "{field}"')
            yield page
            if not (token := page.get("next-page-token")):
                return
            if token in seen:
                raise ReadError("the catalog sends the same page again and again")
            seen.add(token)

    def _refusal(self, fault: ReadError) -> str:
        settings = self._settings
        warehouse = settings.properties.get("warehouse")
        asked = f'the warehouse "{warehouse}"' if warehouse else "a call that names no warehouse"
        scope = settings.auth.get("oauth2", settings.properties).get("scope", "catalog")
        if fault.status not in (401, 403, 419):
            advice = "check the connection's host, warehouse and headers"
        elif isinstance(self._login, ClientCredentials):
            advice = f'check that the scope "{scope}" is the one it expects, and that the client may use the warehouse'
        else:
            advice = "give the connection an OAuth client as its login and password, or a token that is still valid"
        return f"{settings.address} refused {asked}: {fault}; {advice}"
