"""Each kind of catalog, behind the few calls that reading needs."""

from typing import Protocol

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.readers.iceberg.metadata import Table, View
from airflow_provider_omgov.readers.iceberg.settings import Settings
from airflow_provider_omgov.readers.iceberg.storage import Opener


class Catalog(Protocol):
    def namespaces(self, parent: Identifier) -> list[Identifier]: ...

    def tables(self, namespace: Identifier) -> list[Identifier]: ...

    def views(self, namespace: Identifier) -> list[Identifier]: ...

    def table(self, identifier: Identifier) -> Table: ...

    def table_with_files(self, identifier: Identifier, *, history: bool) -> tuple[Table, Opener]:
        """Without `history`, which may be thousands of snapshots, the table may have only its current one."""

    def view(self, identifier: Identifier) -> View: ...


def connect(settings: Settings) -> Catalog:
    """Each kind imports its own drivers, so only the one in use is loaded."""
    if settings.type is None or (settings.type in ("rest", "sql", "hive") and not settings.uri):
        raise ConfigurationError(
            'The Iceberg connection needs the catalog URI as its host (such as https://host/catalog), or a "type"'
        )
    if settings.type == "rest":
        from airflow_provider_omgov.readers.iceberg.catalogs.rest import Rest

        return Rest(settings)
    if settings.type == "sql":
        from airflow_provider_omgov.readers.iceberg.catalogs.sql import Sql

        return Sql(settings)
    from airflow_provider_omgov.readers.iceberg.catalogs.other import Other

    return Other(settings)
