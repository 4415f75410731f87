"""Hive Metastore and Glue. Both only point at metadata files, which are read here so that newer types get through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry
from airflow_provider_omgov.sources.iceberg.catalogs.generic import PyIcebergClient
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.metadata import Document, read_document
from airflow_provider_omgov.sources.iceberg.storage import Opener

Parameters = Mapping[str, str]


class MetastoreClient(PyIcebergClient, ABC):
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
        def load(catalog: Any) -> dict[str, Any]:
            return catalog.glue.get_database(Name=namespace[0])["Database"]

        database = self._call(load)
        return {"comment": database.get("Description", ""), **database.get("Parameters", {})}

    def _contents(self, catalog: Any, database: str) -> list[tuple[str, str | None, Parameters | None]]:
        pages = catalog.glue.get_paginator("get_tables").paginate(DatabaseName=database)
        return [(it["Name"], it.get("TableType"), it.get("Parameters")) for page in pages for it in page["TableList"]]

    def _parameters(self, catalog: Any, database: str, name: str) -> Parameters | None:
        return catalog.glue.get_table(DatabaseName=database, Name=name)["Table"].get("Parameters")
