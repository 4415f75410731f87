"""Draw an edge, with its column links, beside whatever people and other tools drew."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Edge, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import EmitLineageOperator

with DAG(
    "emit_lineage",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as transit.trips"),
        "source": Param('files.default.open-data."datasource/trips.csv"', type="string", title="From"),
        "target": Param("lake.default.transit.trips", type="string", title="To"),
        "columns": Param({"riders": ["승차"]}, type="object", title="Target columns, each with its sources"),
        "namespaces": Param(
            {}, type=["object", "null"], title="The service of each URI prefix", description="namespaces"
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
    EmitLineageOperator(
        task_id="lineage",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        edges=[Edge("{{ params.source }}", "{{ params.target }}", columns="{{ params.columns }}")],
        namespaces="{{ params.namespaces }}",
    )
