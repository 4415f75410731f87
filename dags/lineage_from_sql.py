"""Draw the column lineage of some SQL, and show this DAG's runs on its pipeline in OpenMetadata."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.callbacks import report_run
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import EmitLineageOperator

with DAG(
    "lineage_from_sql",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as transit.*"),
        "sql": Param(
            "insert into transit.daily select * from transit.trips", type="string", format="multiline", title="SQL"
        ),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Default database"),
        "dialect": Param("spark", type="string", title="Dialect"),
        "prune": Param(False, type="boolean", title="Remove this DAG's earlier edges that the SQL does not give"),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
    on_success_callback=report_run,
    on_failure_callback=report_run,
) as dag:
    EmitLineageOperator(
        task_id="lineage",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        sql="{{ params.sql }}",
        service="{{ params.service }}",
        database="{{ params.database }}",
        dialect="{{ params.dialect }}",
        prune="{{ params.prune }}",
    )
