"""Ingest and sample a large Iceberg catalog in shards. Under the KubernetesExecutor each gets a pod."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import IcebergSource, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import CHANGED_TABLES, IngestTablesOperator, SampleDataOperator

SHARDS = 4

with DAG(
    "ingest_iceberg_sharded",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@hourly"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        "conn_id": Param("lakekeeper", type="string", title="Iceberg connection"),
        **safety_params("allow_empty", "allow_mass_deletion", "force"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    pod = worker_pod(cpu=1, memory="1Gi")
    lake = IcebergSource(
        service="{{ params.service }}", database="{{ params.database }}", conn_id="{{ params.conn_id }}"
    )
    shards = [(index, SHARDS) for index in range(SHARDS)]
    # A mapped task is declared without running the operator's constructor, so its outlet is named here.
    ingest = IngestTablesOperator.partial(
        task_id="ingest",
        executor_config=pod,
        source=lake,
        outlets=[CHANGED_TABLES],
        allow_mass_deletion="{{ params.allow_mass_deletion }}",
        force="{{ params.force }}",
    ).expand(shard=shards)
    ingest >> SampleDataOperator.partial(task_id="sample", executor_config=pod, source=lake).expand(shard=shards)
