"""Publish a file only if it passes its tests. A failed test fails `check`, so `publish` never starts."""

from airflow.sdk import DAG, Param, task

from airflow_provider_omgov import CsvSource, QualityTest, worker_pod
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator

files = CsvSource(service="{{ params.service }}", uri="{{ params.uri }}", conn_id="{{ params.conn_id }}")
TABLE, COLUMN = "{{ params.table }}", "{{ params.column }}"

with DAG(
    "quality_gate",
    doc_md=__doc__,
    schedule=None,
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as */2024_*.csv"),
        "service": Param("files", type="string", title="Service in OpenMetadata"),
        "uri": Param("s3://open-data/datasource/", type="string", title="Location"),
        "conn_id": Param("minio", type="string", title="AWS connection"),
        "table": Param("*trips.csv", type="string", title="File to test"),
        "column": Param("승차", type="string", title="Column that must not be negative"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "only": "{{ params.only }}"},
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

    IngestTablesOperator(task_id="ingest", executor_config=pod, source=files) >> check >> is_real_run() >> publish()
