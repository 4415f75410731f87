"""Refresh a table and its sample in OpenMetadata on each commit to it.

This needs apache-airflow-providers-apache-iceberg and a running triggerer. A watcher cannot be templated, so the
watched table and its connection are set in this file.

Use it on Airflow 3.3. On 3.1.5 that provider's trigger crashes the triggerer ("Response read out of order").
"""

from airflow.providers.apache.iceberg.triggers.iceberg import IcebergTableSnapshotTrigger
from airflow.sdk import DAG, Asset, AssetWatcher, Param

from airflow_provider_omgov import IcebergSource, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import IngestTablesOperator, SampleDataOperator

TABLE = "transit.trips"
CONN_ID = "lakekeeper"

trigger = IcebergTableSnapshotTrigger(table=TABLE, iceberg_conn_id=CONN_ID, poll_interval=30)
commits = Asset("omgov_watched_commits", watchers=[AssetWatcher(name="omgov_watched_commits", trigger=trigger)])

with DAG(
    "ingest_on_commit",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: [commits]
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        **safety_params("allow_empty", "force"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "allow_empty": "{{ params.allow_empty }}"},
) as dag:
    pod = worker_pod(cpu=1, memory="1Gi")
    lake = IcebergSource(service="{{ params.service }}", database="{{ params.database }}", conn_id=CONN_ID)
    only = f"{{{{ params.only or {[TABLE]} }}}}"
    ingest = IngestTablesOperator(
        task_id="ingest", executor_config=pod, source=lake, only=only, force="{{ params.force }}"
    )
    ingest >> SampleDataOperator(task_id="sample", executor_config=pod, source=lake, only=only)
