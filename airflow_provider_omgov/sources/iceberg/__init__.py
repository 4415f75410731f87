"""Reads Iceberg catalogs and their tables."""

from airflow_provider_omgov.sources.iceberg.reader import IcebergReader

__all__ = ["IcebergReader"]
