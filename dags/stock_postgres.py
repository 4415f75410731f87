"""Catalogue a Postgres database with OpenMetadata's own connector, then trace, count and profile it.

Usage and query lineage read the pg_stat_statements extension, which the database must have.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import IngestionWorkflowOperator

CONNECTION = {
    "type": "Postgres",
    "hostPort": "${conn.{{ params.conn_id }}.host}:${conn.{{ params.conn_id }}.port}",
    "database": "${conn.{{ params.conn_id }}.schema}",
    "username": "${conn.{{ params.conn_id }}.login}",
    "authType": {"password": "${conn.{{ params.conn_id }}.password}"},
    "sslMode": "prefer",
    "queryStatementSource": "{{ params.statements }}",
}
NO_SYSTEM_SCHEMA = {"schemaFilterPattern": {"excludes": ["information_schema$"]}}


def workflow(task_id, kind, settings=(), **arguments):
    source = {
        "type": "postgres",
        "serviceName": "{{ params.service }}",
        "serviceConnection": {"config": CONNECTION},
        "sourceConfig": {"config": {"type": kind, **dict(settings)}},
    }
    return IngestionWorkflowOperator(
        task_id=task_id, executor_config=worker_pod(cpu=1, memory="1Gi"), config={"source": source}, **arguments
    )


with DAG(
    "stock_postgres",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Check and connect, and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, on table names"),
        "service": Param("postgres", type="string", title="Service in OpenMetadata"),
        "conn_id": Param("postgres_default", type="string", title="Postgres connection"),
        "statements": Param("pg_stat_statements", type="string", title="View of past queries"),
        **safety_params("allow_empty"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "allow_empty": "{{ params.allow_empty }}"},
) as dag:
    workflow("metadata", "DatabaseMetadata", NO_SYSTEM_SCHEMA, only="{{ params.only }}") >> [
        workflow("lineage", "DatabaseLineage", allow_empty=True),  # a quiet day has no queries
        workflow("usage", "DatabaseUsage", allow_empty=True),
        workflow("profiler", "Profiler", only="{{ params.only }}"),
    ]
