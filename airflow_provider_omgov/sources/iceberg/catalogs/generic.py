"""The catalogs that are reached through pyiceberg's own classes: Hive Metastore, Glue and every other kind."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from pyiceberg.catalog import AVAILABLE_CATALOGS, Catalog, CatalogType
from pyiceberg.exceptions import NoSuchNamespaceError, NotInstalledError
from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry
from airflow_provider_omgov.sources.iceberg.definition import Document
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.metadata import read_document
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener, Opener, storage_properties
from airflow_provider_omgov.sources.iceberg.transport import retried

T = TypeVar("T")
_GLUE_RETRIES = "glue.max-retries"
Parameters = Mapping[str, str]


class PyIcebergClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._files = FileOpener(settings, settings.properties)
        self._idle: SimpleQueue[Catalog] = SimpleQueue()  # Hive's client cannot serve two threads at once
        self._call(lambda catalog: None)

    def namespaces(self, parent: Identifier) -> list[Identifier]:
        try:
            return self._call(lambda catalog: catalog.list_namespaces(parent))
        except NoSuchNamespaceError:
            if parent and self._settings.type == "bigquery":  # its way to say that datasets do not nest
                return []
            raise

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        try:
            return self._call(lambda catalog: catalog.load_namespace_properties(namespace))
        except NotImplementedError:
            return None

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        yield from (CatalogEntry(it, False) for it in self._call(lambda catalog: catalog.list_tables(namespace)))
        with suppress(NotImplementedError):
            yield from (CatalogEntry(it, True) for it in self._call(lambda catalog: catalog.list_views(namespace)))

    def load(self, entry: CatalogEntry, *, files: bool = False, history: bool = False) -> tuple[Document, Opener]:
        if entry.is_view:
            view = self._call(lambda catalog: catalog.load_view(entry.identifier))
            return view.metadata.model_dump(mode="json"), self._files
        metadata = self._call(lambda catalog: catalog.load_table(entry.identifier)).metadata
        document = metadata.model_dump(mode="json")
        if "table_uuid" not in metadata.model_fields_set:  # pyiceberg made one up
            del document["table-uuid"]
        return document, self._files

    def _call(self, action: Callable[[Any], T]) -> T:
        def run() -> T:
            try:
                catalog = self._idle.get_nowait()
            except Empty:
                catalog = self._create()
            result = action(catalog)
            self._idle.put(catalog)  # one that failed may be broken, and is not used again
            return result

        return retried(run, self._settings)

    def _create(self, **overrides: str) -> Catalog:
        """Make pyiceberg's catalog directly. `load_catalog` would merge in the environment and `.pyiceberg.yaml`."""
        properties = storage_properties(self._settings, self._settings.properties | overrides)
        name = properties.pop("name", "default")
        if _GLUE_RETRIES in properties:  # the one property that pyiceberg hands on without parsing it
            properties[_GLUE_RETRIES] = int(self._settings.number(_GLUE_RETRIES, default=0, least=0))
        try:
            if path := properties.get("py-catalog-impl"):
                module, _, attribute = path.rpartition(".")
                return getattr(importlib.import_module(module), attribute)(name, **properties)
            return AVAILABLE_CATALOGS[CatalogType(self._settings.type)](name, properties)
        except (NotInstalledError, ImportError, AttributeError, ValueError) as error:
            reason = self._settings.secrets.reason(error)
            raise ConfigurationError(f'The catalog type "{self._settings.type}" cannot be used: {reason}') from None


class MetastoreClient(PyIcebergClient, ABC):
    """Hive Metastore or Glue. Both only point at metadata files, read here so that newer types get through."""

    @abstractmethod
    def _contents(self, catalog: Any, database: str) -> list[tuple[str, str | None, Parameters | None]]:
        """The name, Hive table type and parameters of all that is in a database, Iceberg or not."""

    @abstractmethod
    def _parameters(self, catalog: Any, database: str, name: str) -> Parameters | None: ...

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        for name, hive_type, parameters in self._call(lambda catalog: self._contents(catalog, *namespace)):
            kind = (parameters or {}).get("table_type", "").lower()
            is_view = kind == "iceberg-view" or "VIEW" in (hive_type or "")
            yield CatalogEntry((*namespace, name), is_view, is_iceberg=kind in ("iceberg", "iceberg-view"))

    def load(self, entry: CatalogEntry, *, files: bool = False, history: bool = False) -> tuple[Document, Opener]:
        parameters = self._call(lambda catalog: self._parameters(catalog, *entry.identifier)) or {}
        if not (location := parameters.get("metadata_location")):
            raise ReadError("its entry in the catalog names no metadata file")
        return read_document(self._files, location), self._files


class HiveClient(MetastoreClient):
    """Reads a Hive Metastore. Hive 4.0.1 has only the calls that take a request, and Hive 2.2 only the others."""

    def _create(self, **overrides: str) -> Any:
        """Connect to the first metastore in the list that answers. pyiceberg only ever tries the first."""
        for uri in self._settings.uri.split(","):
            catalog: Any = super()._create(uri=uri.strip())
            with suppress(Exception), catalog._client:  # if none does, the last one's first call says why
                break
        return catalog

    def _contents(self, catalog: Any, database: str) -> list[tuple[str, str | None, Parameters | None]]:
        from hive_metastore.ttypes import GetTablesRequest  # needs thrift, which Glue's users do not have

        with catalog._client as client:
            names = client.get_all_tables(database)
            tables = _call_older_or_newer(
                lambda: client.get_table_objects_by_name(database, names),
                lambda: client.get_table_objects_by_name_req(GetTablesRequest(database, names)).tables,
            )
        return [(table.tableName, table.tableType, table.parameters) for table in tables]

    def _parameters(self, catalog: Any, database: str, name: str) -> Parameters | None:
        from hive_metastore.ttypes import GetTableRequest

        with catalog._client as client:
            return _call_older_or_newer(
                lambda: client.get_table(database, name),
                lambda: client.get_table_req(GetTableRequest(database, name)).table,
            ).parameters


def _call_older_or_newer(older: Callable[[], Any], newer: Callable[[], Any]) -> Any:
    from thrift.Thrift import TApplicationException

    try:
        return older()
    except TApplicationException as error:
        if error.type != TApplicationException.UNKNOWN_METHOD:
            raise
        return newer()


class GlueClient(MetastoreClient):
    def namespace_properties(self, namespace: Identifier) -> Parameters:
        database = self._call(lambda catalog: catalog.glue.get_database(Name=namespace[0])["Database"])
        return {"comment": database.get("Description", ""), **database.get("Parameters", {})}

    def _contents(self, catalog: Any, database: str) -> list[tuple[str, str | None, Parameters | None]]:
        pages = catalog.glue.get_paginator("get_tables").paginate(DatabaseName=database)
        return [(it["Name"], it.get("TableType"), it.get("Parameters")) for page in pages for it in page["TableList"]]

    def _parameters(self, catalog: Any, database: str, name: str) -> Parameters | None:
        return catalog.glue.get_table(DatabaseName=database, Name=name)["Table"].get("Parameters")
