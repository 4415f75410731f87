"""Each kind of catalog, behind the few calls that reading needs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.metadata import Table, View
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import Opener


class Entry(NamedTuple):
    identifier: Identifier
    is_view: bool
    is_iceberg: bool = True
    """Hive and Glue also hold other kinds of table and view."""


class Catalog(Protocol):
    def namespaces(self, parent: Identifier) -> list[Identifier]: ...

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        """None if the catalog does not tell."""

    def entries(self, namespace: Identifier) -> Iterator[Entry]:
        """Tables first. Some catalogs list a view among those too, so the last entry of a name counts."""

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
        from airflow_provider_omgov.sources.iceberg.catalogs.rest import Rest

        return Rest(settings)
    if settings.type == "sql":
        from airflow_provider_omgov.sources.iceberg.catalogs.sql import Sql

        return Sql(settings)
    from airflow_provider_omgov.sources.iceberg.catalogs.metastore import Glue, Hive
    from airflow_provider_omgov.sources.iceberg.catalogs.other import Other

    kinds: dict[str, type[Other]] = {"glue": Glue, "hive": Hive}
    return kinds.get(settings.type, Other)(settings)
