"""Iceberg catalogs for tests: the real stack's, a SQLite one in a temporary folder, and the real-input tables."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from pyiceberg.catalog import Catalog

REAL_INPUTS = Path(__file__).resolve().parents[2].parent / "shared" / "real-inputs"
CATALOG_NAME = "default"


def stack_setting(name: str) -> str:
    if name not in os.environ:
        pytest.fail(f"{name} is not set: start the servers with tests/lakehouse/up.sh and source its env file")
    return os.environ[name]


def stack_properties(**overrides: Any) -> dict[str, Any]:
    """The real REST catalog behind Keycloak, with MinIO's keys. An override of None takes a property away."""
    properties = {
        "uri": stack_setting("CATALOG_URI"),
        "credential": "airflow:airflow-secret",
        "oauth2-server-uri": stack_setting("TOKEN_URL"),
        "scope": "lakekeeper",
        "warehouse": "minio-iceberg",
        "s3.endpoint": stack_setting("S3_ENDPOINT"),
        "s3.region": "us-east-1",
        "s3.access-key-id": stack_setting("AWS_ACCESS_KEY_ID"),
        "s3.secret-access-key": stack_setting("AWS_SECRET_ACCESS_KEY"),
    }
    return {key: value for key, value in (properties | overrides).items() if value is not None}


def kafka_settings() -> dict[str, str]:
    """A client's whole config for the real broker."""
    return {
        "bootstrap.servers": stack_setting("KAFKA_SERVER"),
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "airflow",
        "sasl.password": "kafka-secret",
        "ssl.ca.location": stack_setting("KAFKA_CA"),
    }


def stack_catalog() -> Catalog:
    """To write with. Other tests share it, so use a namespace of your own."""
    from pyiceberg.catalog.rest import RestCatalog

    return RestCatalog("stack", **stack_properties())


def sqlite_properties(folder: Path) -> dict[str, Any]:
    return {"type": "sql", "uri": f"sqlite:///{folder / 'catalog.db'}", "warehouse": f"file://{folder}"}


def sqlite_catalog(folder: Path) -> Catalog:
    """To write with; read it through `sqlite_properties(folder)`. Skips the test on SQLAlchemy 1.4."""
    pytest.importorskip("sqlalchemy", minversion="2", reason="pyiceberg's SQL catalog needs SQLAlchemy 2")
    from pyiceberg.catalog.sql import SqlCatalog

    folder.mkdir(parents=True, exist_ok=True)
    return SqlCatalog(CATALOG_NAME, **sqlite_properties(folder))


def register(
    folder: Path, key: str, metadata_file: Path | str, *, view: bool = False, catalog: str = CATALOG_NAME
) -> None:
    """Point `namespace.table` of the folder's SQLite catalog at a metadata file, unchecked. Works on both lines."""
    namespace, _, name = key.rpartition(".")
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "catalog.db")) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name, table_namespace, table_name, metadata_location,"
            " previous_metadata_location, iceberg_type, PRIMARY KEY (catalog_name, table_namespace, table_name))"
        )
        row = (catalog, namespace, name, str(metadata_file), "VIEW" if view else "TABLE")
        database.execute("INSERT OR REPLACE INTO iceberg_tables VALUES (?, ?, ?, ?, NULL, ?)", row)


def register_real_tables(folder: Path, monkeypatch: pytest.MonkeyPatch, namespace: str = "real") -> dict[str, Any]:
    """Register the six real tables where they lie, and return what is expected of each, by name.

    Their paths are relative, so this changes the working directory for the test. Skips where they are absent.
    """
    root = REAL_INPUTS / "iceberg"
    if not root.is_dir():
        pytest.skip("the real inputs are not beside this checkout")
    monkeypatch.chdir(root)
    expected = json.loads((root / "expected.json").read_text())["tables"]
    for name, table in expected.items():
        register(folder, f"{namespace}.{name}", root / table["metadata_file"])
    return expected
