"""SQL (JDBC) catalogs, read directly: pyiceberg's class creates what is missing, skips views and needs SQLAlchemy 2."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyiceberg.typedef import Identifier
from sqlalchemy import create_engine, inspect, text
from sqlalchemy.engine import Engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.pool import NullPool

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.catalogs import CatalogEntry
from airflow_provider_omgov.sources.iceberg.definition import Document
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.metadata import read_document
from airflow_provider_omgov.sources.iceberg.settings import Settings
from airflow_provider_omgov.sources.iceberg.storage import FileOpener, Opener
from airflow_provider_omgov.sources.iceberg.transport import retried

_FROM = "FROM iceberg_tables WHERE catalog_name = :catalog"


class SqlClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engine = _engine(settings)
        self._files = FileOpener(settings, settings.properties)
        if not self._has_table("iceberg_tables"):
            raise ConfigurationError(f"{settings.address} holds no Iceberg catalog; check the connection's host")
        self._name = self._choose_name()

    def namespaces(self, parent: Identifier) -> list[Identifier]:
        rows = [] if parent else self._query(f"SELECT DISTINCT table_namespace {_FROM}", catalog=self._name)
        return [tuple(row["table_namespace"].split(".")) for row in rows]  # every depth at once

    def namespace_properties(self, namespace: Identifier) -> Mapping[str, str] | None:
        if not self._has_table("iceberg_namespace_properties"):
            return None
        statement = "SELECT * FROM iceberg_namespace_properties WHERE catalog_name = :catalog AND namespace = :name"
        rows = self._query(statement, catalog=self._name, name=".".join(namespace))
        return {row["property_key"]: row["property_value"] for row in rows}

    def entries(self, namespace: Identifier) -> Iterator[CatalogEntry]:
        for row in self._rows(namespace):
            yield CatalogEntry((*namespace, row["table_name"]), row.get("iceberg_type") == "VIEW")

    def load(self, entry: CatalogEntry, *, files: bool = False, history: bool = False) -> tuple[Document, Opener]:
        rows = self._rows(entry.identifier[:-1], " AND table_name = :name", name=entry.identifier[-1])
        if not rows:
            raise ReadError("it is no longer in the catalog")
        return read_document(self._files, rows[0]["metadata_location"]), self._files

    def _has_table(self, name: str) -> bool:
        return retried(lambda: inspect(self._engine).has_table(name), self._settings, on=DBAPIError)

    def _choose_name(self) -> str:
        """Return the name of the catalog to read. A database can hold several, and a wrong one would look empty."""
        held = sorted(row["catalog_name"] for row in self._query("SELECT DISTINCT catalog_name FROM iceberg_tables"))
        name = self._settings.properties.get("name", held[0] if len(held) == 1 else "default")
        if held and name not in held:
            raise ConfigurationError(
                f'{self._settings.address} has no tables in a catalog named "{name}"; '
                f'set the connection\'s "name" to one of {", ".join(held)}'
            )
        return name

    def _rows(self, namespace: Identifier, condition: str = "", **values: str) -> list[dict[str, Any]]:
        statement = f"SELECT * {_FROM} AND table_namespace = :namespace{condition}"  # older ones lack iceberg_type
        return self._query(statement, catalog=self._name, namespace=".".join(namespace), **values)

    def _query(self, statement: str, **values: str) -> list[dict[str, Any]]:
        def run() -> list[dict[str, Any]]:
            with self._engine.connect() as connection:
                return [dict(row) for row in connection.execute(text(statement), values).mappings()]

        return retried(run, self._settings, on=DBAPIError)


def _engine(settings: Settings) -> Engine:
    seconds = math.ceil(settings.timeout)
    limits: dict[str, dict[str, Any]] = {
        "sqlite": {"timeout": seconds},
        "postgresql": {"connect_timeout": seconds},
        "mysql": {"connect_timeout": seconds, "read_timeout": seconds},
    }
    try:
        url = make_url(settings.uri)
        if url.password:
            settings.secrets.add(str(url.password))
        path = Path((url.database or "").removeprefix("file:"))
        if url.get_backend_name() == "sqlite" and not path.is_file():  # connecting would create it
            raise ConfigurationError(f"There is no SQLite catalog at {path.absolute()}; check the connection's host")
        return create_engine(url, poolclass=NullPool, connect_args=limits.get(url.get_backend_name(), {}))
    except ImportError as error:
        raise ConfigurationError(f"The SQL catalog needs the driver {error.name}; install it on the workers") from None
    except (ArgumentError, ValueError):
        raise ConfigurationError("The Iceberg connection's host is not a SQLAlchemy URL of a known database") from None
