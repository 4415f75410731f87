from airflow_provider_omgov.hooks.iceberg import IcebergCatalogHook
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook

__all__ = ["IcebergCatalogHook", "OpenMetadataHook"]
