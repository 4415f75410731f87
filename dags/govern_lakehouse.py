"""Restrict a lakehouse, ingest it and a bucket of CSV files, link them, and sample both.

The order is the safe one: the restriction exists before its tables do, and samples come after all that adds tags.

Each task of a dry run plans against OpenMetadata as it is, so `lineage` and the samples fail on tables that only a
real run would create.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import CsvSource, Edge, IcebergSource, Selector, worker_pod
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)

with DAG(
    "govern_lakehouse",
    doc_md=__doc__,
    schedule="@hourly",
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as transit.*"),
        "lake_service": Param("lake", type="string", title="Service", section="Iceberg"),
        "lake_conn_id": Param("lakekeeper", type="string", title="Connection", section="Iceberg"),
        "lake_exclude": Param(["scratch.*"], type=["array", "null"], title="Leave out", section="Iceberg"),
        "files_service": Param("files", type="string", title="Service", section="CSV files"),
        "files_uri": Param("s3://open-data/datasource/", type="string", title="Location", section="CSV files"),
        "files_conn_id": Param("minio", type="string", title="Connection", section="CSV files"),
        "tag": Param("DataAccess.Lake", type="string", title="Tag", section="Restriction"),
        "teams": Param(["contractors"], type="array", title="Hide the lakehouse from", section="Restriction"),
        "edge_from": Param(
            'files.default.open-data."datasource/trips.csv"', type="string", title="From", section="Lineage"
        ),
        "edge_to": Param("lake.default.transit.trips", type="string", title="To", section="Lineage"),
        "edge_columns": Param({"riders": ["승차"]}, type="object", title="Columns", section="Lineage"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "only": "{{ params.only }}"},
) as dag:
    pod = worker_pod(cpu=1, memory="1Gi")
    sources = {
        "lake": IcebergSource(
            service="{{ params.lake_service }}",
            conn_id="{{ params.lake_conn_id }}",
            exclude="{{ params.lake_exclude or [] }}",
        ),
        "files": CsvSource(
            service="{{ params.files_service }}", uri="{{ params.files_uri }}", conn_id="{{ params.files_conn_id }}"
        ),
    }
    # A run narrowed to one source's tables leaves the other's tasks nothing to do.
    narrowed = "{{ true if params.only else false }}"

    restrict = RestrictAccessOperator(
        task_id="restrict",
        executor_config=pod,
        select=Selector(service="{{ params.lake_service }}"),
        tag="{{ params.tag }}",
        teams="{{ params.teams }}",
        allow_empty=True,
    )
    ingest = [
        IngestTablesOperator(task_id=f"ingest_{name}", executor_config=pod, source=source, allow_empty=narrowed)
        for name, source in sources.items()
    ]
    lineage = EmitLineageOperator(
        task_id="lineage",
        executor_config=pod,
        edges=[Edge("{{ params.edge_from }}", "{{ params.edge_to }}", columns="{{ params.edge_columns }}")],
        allow_empty=narrowed,
    )
    samples = [
        SampleDataOperator(task_id=f"sample_{name}", executor_config=pod, source=source, allow_empty=narrowed)
        for name, source in sources.items()
    ]
    restrict >> ingest >> lineage >> samples
