"""Profile the Iceberg tables that have changed, and record the size of all of them."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import IcebergSource, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import ProfileTablesOperator

with DAG(
    "profile_iceberg",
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
        "quick": Param(False, type="boolean", title="Quick", description="Read only metadata, where that is exact."),
        "force": Param(False, type="boolean", title="Profile unchanged tables too", description="force"),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    ProfileTablesOperator(
        task_id="profile",
        executor_config=worker_pod(cpu=1, memory="2Gi"),
        source=IcebergSource(
            service="{{ params.service }}", database="{{ params.database }}", conn_id="{{ params.conn_id }}"
        ),
        quick="{{ params.quick }}",
        force="{{ params.force }}",
    )
