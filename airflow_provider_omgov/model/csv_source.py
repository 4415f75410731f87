from dataclasses import dataclass

from airflow_provider_omgov.model.source import Source


@dataclass(frozen=True, kw_only=True)
class CsvSource(Source):
    """The CSV files under `s3://bucket/prefix` or `file:///folder`. `include` and `exclude` are globs on the key."""

    uri: str
    conn_id: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
