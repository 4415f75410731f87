"""Catalogue StarRocks with OpenMetadata's own connector. The connection's port is the query port, usually 9030."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import IngestionWorkflowOperator

with DAG(
    "stock_starrocks",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Check and connect, and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, on table names"),
        "service": Param("starrocks", type="string", title="Service in OpenMetadata"),
        "conn_id": Param("starrocks", type="string", title="StarRocks connection"),
        **safety_params("allow_empty"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "allow_empty": "{{ params.allow_empty }}"},
) as dag:
    IngestionWorkflowOperator(
        task_id="metadata",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        only="{{ params.only }}",
        config="""
            source:
              type: starrocks
              serviceName: {{ params.service | tojson }}
              serviceConnection:
                config:
                  type: StarRocks
                  hostPort: ${conn.{{ params.conn_id }}.host}:${conn.{{ params.conn_id }}.port}
                  username: ${conn.{{ params.conn_id }}.login}
                  password: ${conn.{{ params.conn_id }}.password}
              sourceConfig:
                config:
                  type: DatabaseMetadata
                  schemaFilterPattern:
                    excludes: [information_schema$, _statistics_$, sys$]
        """,
    )
