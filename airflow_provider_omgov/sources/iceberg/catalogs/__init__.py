"""Each kind of catalog, behind the few calls that reading needs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.definition import Document
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import Opener


class CatalogEntry(NamedTuple):
    identifier: Identifier
    is_view: bool
    is_iceberg: bool = True
    """False for the other kinds of table and view that Hive and Glue hold."""
    uuid: str | None = None
    """Set if the catalog's listing tells it."""


class IcebergCatalog(Protocol):
    def namespaces(self, parent: Identifier) -> list[Identifier]: ...

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        """Return the namespace's properties, or None if the catalog does not tell."""

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        """Yield the tables, then the views. Some catalogs list a view as both, so a name's last entry counts."""

    def load(self, entry: CatalogEntry, *, files: bool = False, history: bool = False) -> tuple[Document, Opener]:
        """Return the metadata of a table or view, and an opener of its files, which need work only with `files`.

        Without `history`, a table may have only its current snapshot.
        """


def connect(settings: Settings) -> IcebergCatalog:
    """Return a client for the connection's kind of catalog. Only that kind's drivers are imported."""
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
    from airflow_provider_omgov.sources.iceberg.catalogs.generic import GlueClient, HiveClient, PyIcebergClient

    kinds: dict[str, type[PyIcebergClient]] = {"glue": GlueClient, "hive": HiveClient}
    return kinds.get(settings.type, PyIcebergClient)(settings)
