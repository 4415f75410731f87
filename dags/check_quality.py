"""Run the tests that people made in OpenMetadata, and check one table against its contract."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import IcebergSource, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import QualityTestsOperator

with DAG(
    "check_quality",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        "conn_id": Param("lakekeeper", type="string", title="Iceberg connection"),
        "contract": Param(
            "contracts/trips.yaml",
            type=["string", "null"],
            title="Contract",
            description="A path in the DAG's folder, or a URI in a bucket.",
        ),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    QualityTestsOperator(
        task_id="check",
        executor_config=worker_pod(cpu=1, memory="2Gi"),
        source=IcebergSource(
            service="{{ params.service }}", database="{{ params.database }}", conn_id="{{ params.conn_id }}"
        ),
        contract="{{ params.contract }}",
    )
