"""The entry point of the workflow's own process."""

from airflow_provider_omgov.jobs.stock.protection import protections
from airflow_provider_omgov.openmetadata.stock.main import serve


def main() -> None:
    serve(protections)
