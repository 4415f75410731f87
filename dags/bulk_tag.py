"""Keep tags on the tables of a service, or on their columns. As it stands it marks e-mail columns as sensitive."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import BulkTagOperator

with DAG(
    "bulk_tag",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "table": Param("*", type="string", title="Tables"),
        "column": Param("*email*", type=["string", "null"], title="Columns", description="Empty tags the tables."),
        "tags": Param(["PII.Sensitive"], type="array", title="Tags or glossary terms"),
        "prune": Param(False, type="boolean", title="Remove this DAG's other labels from the service"),
        "replace": Param(
            False, type="boolean", title="Remove a mutually exclusive tag that is in the way", description="replace"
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
    BulkTagOperator(
        task_id="tag",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        select=Selector(service="{{ params.service }}", table="{{ params.table }}", column="{{ params.column or '' }}"),
        tags="{{ params.tags }}",
        prune="{{ params.prune }}",
        replace="{{ params.replace }}",
    )
