"""Plan a bulk tagging, show the plan to a person, and apply it only if it is still the plan that they approved.

Any operator that has a plan can take the place of BulkTagOperator: see docs/operators.md.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import BulkTagOperator
from airflow_provider_omgov.operators.approval import ApprovePlanOperator

with DAG(
    "approve_tags",
    doc_md=__doc__,
    schedule=None,  # meant to be triggered by the person who approves
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "table": Param("*", type="string", title="Tables"),
        "tags": Param(["Tier.Tier3"], type="array", title="Tags or glossary terms"),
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
    pod = worker_pod(cpu=1, memory="1Gi")
    tagging = {
        "select": Selector(service="{{ params.service }}", table="{{ params.table }}"),
        "tags": "{{ params.tags }}",
        "replace": "{{ params.replace }}",
        "ownership_mark": "approve_tags",  # one name for both tasks, since the plan includes who claims each label
    }
    plan = BulkTagOperator(task_id="plan", executor_config=pod, dry_run=True, **tagging)
    approve = ApprovePlanOperator(task_id="approve", executor_config=pod, planned_by="plan")
    apply = BulkTagOperator(task_id="apply", executor_config=pod, approved_plan=approve.fingerprint, **tagging)
    plan >> approve >> apply
