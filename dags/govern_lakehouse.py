"""Restrict a lakehouse, ingest it and a bucket of files, link them, and sample both.

The order is the safe one: the restriction exists before its tables do, and samples come after all that adds tags.
Try it with Dry run on: each task then plans against what those before it would have written.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Edge, FileSource, IcebergSource, Selector, worker_pod
from airflow_provider_omgov.forms import csv_params, csv_templates, safety_params
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)


def has_ingested(ti) -> bool:
    """Whether either ingestion of this run matched a table."""
    return any(any(report["counts"].values()) for report in ti.xcom_pull(task_ids=["ingest_lake", "ingest_files"]))


with DAG(
    "govern_lakehouse",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@hourly"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as transit.*"),
        "lake_service": Param("lake", type="string", title="Service", section="Iceberg"),
        "lake_conn_id": Param("lakekeeper", type="string", title="Connection", section="Iceberg"),
        "lake_exclude": Param(["scratch.*"], type=["array", "null"], title="Leave out", section="Iceberg"),
        "files_service": Param("files", type="string", title="Service", section="Files"),
        "files_uri": Param("s3://open-data/datasource/", type="string", title="Location", section="Files"),
        "files_conn_id": Param("minio", type="string", title="Connection", section="Files"),
        "tag": Param("DataAccess.Lake", type="string", title="Tag", section="Restriction"),
        "teams": Param(["contractors"], type="array", title="Hide the lakehouse from", section="Restriction"),
        "admin_conn_id": Param(
            None,
            type=["string", "null"],
            title="Admin's connection",
            description="admin_conn_id. It checks that search obeys policies. From 2.1, teams need it to get the role.",
            section="Restriction",
        ),
        "search_access_control_is_on": Param(
            False,
            type="boolean",
            title="I have turned on search access control",
            description="search_access_control_is_on. Say so if you give no admin's connection.",
            section="Restriction",
        ),
        "enable_search_access_control": Param(
            False,
            type="boolean",
            title="Turn on search access control",
            description="enable_search_access_control. It needs the admin's connection.",
            section="Restriction",
        ),
        "edge_from": Param(
            'files.default.open-data."datasource/trips.csv"', type="string", title="From", section="Lineage"
        ),
        "edge_to": Param("lake.default.transit.trips", type="string", title="To", section="Lineage"),
        "edge_columns": Param({"riders": ["승차"]}, type="object", title="Columns", section="Lineage"),
        **safety_params("allow_empty", "allow_mass_deletion", "force"),
        **csv_params(),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "only": "{{ params.only }}"},
    user_defined_macros={"has_ingested": has_ingested},
) as dag:
    pod = worker_pod(cpu=1, memory="1Gi")
    sources = {
        "lake": IcebergSource(
            service="{{ params.lake_service }}",
            conn_id="{{ params.lake_conn_id }}",
            exclude="{{ params.lake_exclude or [] }}",
        ),
        "files": FileSource(
            service="{{ params.files_service }}",
            uri="{{ params.files_uri }}",
            conn_id="{{ params.files_conn_id }}",
            **csv_templates(),
        ),
    }
    # A run narrowed to one source's tables leaves the other's tasks nothing to do.
    narrowed = "{{ true if params.only or params.allow_empty else false }}"

    restrict = RestrictAccessOperator(
        task_id="restrict",
        executor_config=pod,
        select=Selector(service="{{ params.lake_service }}"),
        tag="{{ params.tag }}",
        teams="{{ params.teams }}",
        admin_conn_id="{{ params.admin_conn_id }}",
        search_access_control_is_on="{{ params.search_access_control_is_on }}",
        enable_search_access_control="{{ params.enable_search_access_control }}",
        allow_empty=True,
    )
    ingest = [
        IngestTablesOperator(
            task_id=f"ingest_{name}",
            executor_config=pod,
            source=source,
            allow_empty=narrowed,
            allow_mass_deletion="{{ params.allow_mass_deletion }}",
            force="{{ params.force }}",
        )
        for name, source in sources.items()
    ]
    lineage = EmitLineageOperator(
        task_id="lineage",
        executor_config=pod,
        edges=[Edge("{{ params.edge_from }}", "{{ params.edge_to }}", columns="{{ params.edge_columns }}")],
        # If Only matched no table of either source, it is mistyped, and the run fails here.
        allow_empty="{{ true if params.allow_empty or (params.only and has_ingested(ti)) else false }}",
    )
    samples = [
        SampleDataOperator(task_id=f"sample_{name}", executor_config=pod, source=source, allow_empty=narrowed)
        for name, source in sources.items()
    ]
    restrict >> ingest >> lineage >> samples
