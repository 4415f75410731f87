"""Every other kind of catalog, through pyiceberg's own classes."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from pyiceberg.catalog import AVAILABLE_CATALOGS, Catalog, CatalogType
from pyiceberg.exceptions import NoSuchNamespaceError, NotInstalledError
from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry
from airflow_provider_omgov.sources.iceberg.metadata import Document
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener, Opener, storage_properties
from airflow_provider_omgov.sources.iceberg.transport import retried

T = TypeVar("T")
_GLUE_RETRIES = "glue.max-retries"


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

    def _call(self, action: Callable[[Catalog], T]) -> T:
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
