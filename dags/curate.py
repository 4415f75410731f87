"""Give a service's assets an owner, a domain, a tier and custom properties where they have none."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import CurateOperator

with DAG(
    "curate",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "owners": Param(None, type=["array", "null"], title="Owners", description="Users, or one team."),
        "domain": Param(None, type=["string", "null"], title="Domain"),
        "tier": Param("Tier3", type=["string", "null"], title="Tier"),
        "properties": Param({}, type=["object", "null"], title="Custom properties"),
        "overwrite": Param(False, type="boolean", title="Replace values that people set", description="overwrite"),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    CurateOperator(
        task_id="curate",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        select=Selector(service="{{ params.service }}"),
        owners="{{ params.owners }}",
        domain="{{ params.domain }}",
        tier="{{ params.tier }}",
        properties="{{ params.properties }}",
        overwrite="{{ params.overwrite }}",
    )
