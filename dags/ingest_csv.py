"""Keep a table in OpenMetadata for each CSV file under a prefix."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import CsvSource, worker_pod
from airflow_provider_omgov.forms import csv_params, csv_templates, safety_params
from airflow_provider_omgov.operators import IngestTablesOperator

with DAG(
    "ingest_csv",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as */2024_*.csv"),
        "service": Param("files", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        "uri": Param("s3://open-data/datasource/", type="string", title="Location"),
        "conn_id": Param("minio", type="string", title="AWS connection"),
        **safety_params("allow_empty", "allow_mass_deletion", "force"),
        **csv_params(),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    IngestTablesOperator(
        task_id="ingest",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        source=CsvSource(
            service="{{ params.service }}",
            database="{{ params.database }}",
            uri="{{ params.uri }}",
            conn_id="{{ params.conn_id }}",
            **csv_templates(),
        ),
        allow_mass_deletion="{{ params.allow_mass_deletion }}",
        force="{{ params.force }}",
    )
