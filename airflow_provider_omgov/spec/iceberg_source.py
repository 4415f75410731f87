from dataclasses import dataclass

from airflow_provider_omgov.spec.source import Source


@dataclass(frozen=True, kw_only=True)
class IcebergSource(Source):
    """The tables and views of an Iceberg catalog. `include` and `exclude` are globs on `namespace.table`."""

    conn_id: str
    owner_property: str = "owner"
