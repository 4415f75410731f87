from airflow_provider_omgov.readers.iceberg.reader import IcebergReader

__all__ = ["IcebergReader"]
