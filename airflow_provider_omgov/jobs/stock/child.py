"""The entry point of the workflow's own process."""

from airflow_provider_omgov.jobs.stock.protection import Protection
from airflow_provider_omgov.openmetadata.stock.main import serve


def main() -> None:
    serve(Protection)
