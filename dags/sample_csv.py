"""Store the first rows of CSV files that are already in OpenMetadata, with sensitive values masked."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import CsvSource, worker_pod
from airflow_provider_omgov.forms import csv_params, csv_templates, safety_params
from airflow_provider_omgov.operators import SampleDataOperator

with DAG(
    "sample_csv",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "0 1 * * *"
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
        "rows": Param(50, type="integer", minimum=1, maximum=1000, title="Rows"),
        "force": Param(False, type="boolean", title="Sample unchanged files too", description="force"),
        **safety_params("allow_empty"),
        **csv_params(),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    SampleDataOperator(
        task_id="sample",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        source=CsvSource(
            service="{{ params.service }}",
            database="{{ params.database }}",
            uri="{{ params.uri }}",
            conn_id="{{ params.conn_id }}",
            **csv_templates(),
        ),
        rows="{{ params.rows }}",
        force="{{ params.force }}",
    )
