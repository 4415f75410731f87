"""The entry point of the workflow's own process."""

from airflow_provider_omgov.addons.sdk_workflows.protection import protections
from airflow_provider_omgov.openmetadata.sdk_process.main import serve


def main() -> None:
    serve(protections)
