"""Keep a table in OpenMetadata for each table under a prefix, in any format, and store its masked sample."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import FileSource, worker_pod
from airflow_provider_omgov.forms import csv_params, csv_templates, safety_params
from airflow_provider_omgov.operators import IngestTablesOperator, SampleDataOperator

with DAG(
    "ingest_files",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales/*"),
        "service": Param("files", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        "uri": Param("s3://open-data/datasource/", type="string", title="Location"),
        "conn_id": Param("minio", type="string", title="Connection"),
        "formats": Param(
            None,
            type=["array", "null"],
            title="Formats",
            description="One a line: csv, parquet, orc, avro, json, excel or delta. Leave it empty for all.",
        ),
        **safety_params("allow_empty", "allow_mass_deletion", "force"),
        **csv_params(),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
        "force": "{{ params.force }}",
    },
) as dag:
    files = FileSource(
        service="{{ params.service }}",
        database="{{ params.database }}",
        uri="{{ params.uri }}",
        conn_id="{{ params.conn_id }}",
        formats="{{ (params.formats or []) | join(',') }}",
        **csv_templates(),
    )
    pod = worker_pod(cpu=1, memory="1Gi")
    ingest = IngestTablesOperator(
        task_id="ingest", executor_config=pod, source=files, allow_mass_deletion="{{ params.allow_mass_deletion }}"
    )
    ingest >> SampleDataOperator(task_id="sample", executor_config=pod, source=files)
