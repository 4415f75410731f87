"""Each kind of catalog, behind the few calls that reading needs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable, IcebergView
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import Opener


class CatalogEntry(NamedTuple):
    identifier: Identifier
    is_view: bool
    is_iceberg: bool = True
    """Hive and Glue also hold other kinds of table and view."""


class IcebergCatalog(Protocol):
    def namespaces(self, parent: Identifier) -> list[Identifier]: ...

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        """None if the catalog does not tell."""

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        """Tables first. Some catalogs list a view among those too, so the last entry of a name counts."""

    def table(self, identifier: Identifier) -> IcebergTable: ...

    def table_with_files(self, identifier: Identifier, *, history: bool) -> tuple[IcebergTable, Opener]:
        """Without `history`, which may be thousands of snapshots, the table may have only its current one."""

    def view(self, identifier: Identifier) -> IcebergView: ...


def connect(settings: Settings) -> IcebergCatalog:
    """Each kind imports its own drivers, so only the one in use is loaded."""
    if settings.type is None or (settings.type in ("rest", "sql", "hive") and not settings.uri):
        raise ConfigurationError(
            'The Iceberg connection needs the catalog URI as its host (such as https://host/catalog), or a "type"'
        )
    if settings.type == "rest":
        from airflow_provider_omgov.sources.iceberg.catalogs.rest import RestClient

        return RestClient(settings)
    if settings.type == "sql":
        from airflow_provider_omgov.sources.iceberg.catalogs.sql import SqlClient

        return SqlClient(settings)
    from airflow_provider_omgov.sources.iceberg.catalogs.generic import PyIcebergClient
    from airflow_provider_omgov.sources.iceberg.catalogs.metastore import GlueClient, HiveClient

    kinds: dict[str, type[PyIcebergClient]] = {"glue": GlueClient, "hive": HiveClient}
    return kinds.get(settings.type, PyIcebergClient)(settings)
