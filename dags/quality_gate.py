"""Publish a file only if it passes its tests. A failed test fails `check`, so `publish` never starts."""

from airflow.sdk import DAG, Param, task

from airflow_provider_omgov import CsvSource, QualityTest, worker_pod
from airflow_provider_omgov.forms import csv_params, csv_templates, safety_params
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator

files = CsvSource(
    service="{{ params.service }}",
    database="{{ params.database }}",
    uri="{{ params.uri }}",
    conn_id="{{ params.conn_id }}",
    **csv_templates(),
)
TABLE, COLUMN = "{{ params.table }}", "{{ params.column }}"

with DAG(
    "quality_gate",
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
        "table": Param("*trips.csv", type="string", title="File to test"),
        "column": Param("승차", type="string", title="Column that must not be negative"),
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
    pod = worker_pod(cpu=1, memory="2Gi")
    check = QualityTestsOperator(
        task_id="check",
        executor_config=pod,
        source=files,
        tests=[
            QualityTest(TABLE, "tableRowCountToBeBetween", parameters={"minValue": 1}),
            QualityTest(TABLE, "columnValuesToBeBetween", COLUMN, {"minValue": 0}),
            QualityTest(TABLE, "columnValuesToBeNotNull", COLUMN, warn=True),
        ],
    )

    @task.short_circuit
    def is_real_run(params: dict) -> bool:
        """A dry run tests nothing, so it must not open the gate."""
        return not params["dry_run"]

    @task
    def publish() -> None:
        print("Put here whatever must never see bad data.")

    ingest = IngestTablesOperator(
        task_id="ingest",
        executor_config=pod,
        source=files,
        allow_mass_deletion="{{ params.allow_mass_deletion }}",
        force="{{ params.force }}",
    )
    ingest >> check >> is_real_run() >> publish()
