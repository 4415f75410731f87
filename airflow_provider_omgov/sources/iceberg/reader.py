"""The reader of an Iceberg catalog."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.base import Snapshot
from airflow_provider_omgov.sources.iceberg.catalogs import IcebergCatalog, connect
from airflow_provider_omgov.sources.iceberg.describe import describe_table, describe_view
from airflow_provider_omgov.sources.iceberg.listing import list_tables
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.tables import NOT_READ, Facts, Listing, Sample, TableRef, TableSpec
from airflow_provider_omgov.spec.source import IcebergSource

if TYPE_CHECKING:
    import pyarrow as pa


class IcebergReader:
    """The tables and views of one catalog, given pyiceberg's properties for it. It connects at its first use."""

    def __init__(self, source: IcebergSource, properties: Mapping[str, Any]) -> None:
        self.source = source
        self._settings = Settings(properties)
        self._explained = self._settings.secrets.explained
        self._lock = threading.Lock()
        self._connection: IcebergCatalog | ConfigurationError | None = None

    @property
    def origin(self) -> str:
        return self._settings.origin

    def list_tables(self) -> Listing:
        listing = list_tables(self._catalog(), self.source, self._settings.secrets)
        return replace(listing, former_origin=self._settings.former_origin)

    def describe(self, table: TableRef) -> TableSpec:
        with self._explained(f"load {table.key}"):
            document, opener = self._catalog().load(table.handle)
            if table.handle.is_view:
                return describe_view(document, self.source.owner_property)
            loaded = IcebergTable.parse(document, opener)
            return describe_table(table.handle.identifier, loaded, self.source.owner_property)

    def sample(self, table: TableRef, rows: int) -> Sample:
        # PyArrow is slow to import, and a task that only ingests can do without it.
        from airflow_provider_omgov.sources.cells import json_rows
        from airflow_provider_omgov.sources.iceberg.rows.scan import scan

        found: list[list[Any]] = []
        unreadable: dict[str, str] = {}
        with self._explained(f"read the rows of {table.key}"):
            loaded = IcebergTable.parse(*self._catalog().load(table.handle, files=True))
            with closing(scan(loaded, unreadable, wanted=rows)) as batches:
                while len(found) < rows and (batch := next(batches, None)) is not None:
                    found += json_rows(batch, rows - len(found))
            spec = describe_table(table.handle.identifier, loaded, self.source.owner_property)
        for index in (index for index, column in enumerate(spec.columns) if column.name in unreadable):
            for row in found:
                row[index] = NOT_READ
        return Sample(table=spec, rows=found, unreadable=unreadable)

    def snapshot(self, table: TableRef) -> Snapshot:
        from airflow_provider_omgov.sources.iceberg.rows.facts import facts_of
        from airflow_provider_omgov.sources.iceberg.rows.scan import scan

        if table.handle.is_view:
            raise ConfigurationError("a view has no rows of its own")
        with self._explained(f"load {table.key}"):
            loaded = IcebergTable.parse(*self._catalog().load(table.handle, files=True, history=True))
            spec = describe_table(table.handle.identifier, loaded, self.source.owner_property)

        unreadable: dict[str, str] = {}

        def facts() -> Facts:
            with self._explained(f"read the manifests of {table.key}"):
                return facts_of(loaded)

        def batches() -> Iterator["pa.RecordBatch"]:
            with self._explained(f"read the rows of {table.key}"):
                yield from scan(loaded, unreadable)

        def changed_at() -> int | None:
            from airflow_provider_omgov.sources.iceberg.rows.freshness import newest_write

            with self._explained(f"read the history of {table.key}"):
                return newest_write(loaded)

        return Snapshot(spec, facts, batches, unreadable, changed_at)

    def _catalog(self) -> IcebergCatalog:
        with self._lock:
            if self._connection is None:
                try:
                    with self._explained(f"connect to the Iceberg catalog {self._settings.address}".strip()):
                        self._connection = connect(self._settings)
                except ConfigurationError as error:
                    self._connection = error  # trying a wrong secret once for each table could lock the client out
            if isinstance(self._connection, ConfigurationError):
                raise ConfigurationError(str(self._connection))
            return self._connection
