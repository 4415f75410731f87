"""What profiles and tests share: a table is read once, into a local copy that DuckDB then queries in bounded memory."""

from airflow_provider_omgov.common.clock import now


def latest() -> int:
    """The last time that can have passed. A local time that is read as UTC can be up to a day ahead."""
    return now() + 86_400_000
