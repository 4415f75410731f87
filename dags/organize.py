"""Keep the teams, domains, data products and classifications that other DAGs refer to."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import OrganizationOperator

SECTIONS = {
    "teams": {"hr": {"description": "People operations"}},
    "domains": {"HR": {"description": "People and pay", "owners": ["hr"]}},
    "data_products": {"Payroll": {"domain": "HR", "description": "What was paid to whom"}},
    "classifications": {"Confidentiality": {"exclusive": True, "tags": {"Public": "Anyone may see it."}}},
}

with DAG(
    "organize",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as HR*"),
        **{name: Param(entries, type="object", title=name) for name, entries in SECTIONS.items()},
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    OrganizationOperator(
        task_id="organize",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        teams="{{ params.teams }}",
        domains="{{ params.domains }}",
        data_products="{{ params.data_products }}",
        classifications="{{ params.classifications }}",
    )
