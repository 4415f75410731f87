"""Catalogue Superset's dashboards from its Postgres backend, with lineage to the tables that they read."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import IngestionWorkflowOperator

with DAG(
    "stock_superset",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Check and connect, and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, on dashboard names"),
        "service": Param("superset", type="string", title="Service in OpenMetadata"),
        "conn_id": Param("superset_db", type="string", title="Superset's Postgres connection"),
        "url": Param("http://superset:8088", type="string", title="Superset's URL"),
        "databases": Param(["starrocks", "postgres"], type="array", title="Database services that it reads"),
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
              type: superset
              serviceName: {{ params.service | tojson }}
              serviceConnection:
                config:
                  type: Superset
                  hostPort: {{ params.url | tojson }}
                  connection:
                    type: Postgres
                    hostPort: ${conn.{{ params.conn_id }}.host}:${conn.{{ params.conn_id }}.port}
                    database: ${conn.{{ params.conn_id }}.schema}
                    username: ${conn.{{ params.conn_id }}.login}
                    authType:
                      password: ${conn.{{ params.conn_id }}.password}
                    sslMode: prefer
              sourceConfig:
                config:
                  type: DashboardMetadata
                  lineageInformation:
                    dbServicePrefixes: {{ params.databases | tojson }}
        """,
    )
