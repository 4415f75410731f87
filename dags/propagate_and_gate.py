"""Carry sensitive tags downstream, then publish only if none has reached the tables to be published."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param, task

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import GovernanceGateOperator, PropagateTagsOperator

with DAG(
    "propagate_and_gate",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "tags": Param(["PII.Sensitive"], type="array", title="Tags to carry, and to forbid"),
        "published": Param("public", type="string", title="Schemas to be published"),
        "warn_only": Param(False, type="boolean", title="Only warn"),
        "prune": Param(
            False, type="boolean", title="Also withdraw sensitive tags that no longer arrive", description="prune"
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
    propagate = PropagateTagsOperator(
        task_id="propagate",
        executor_config=pod,
        select=Selector(service="{{ params.service }}"),
        tags="{{ params.tags }}",
        prune="{{ params.prune }}",
    )
    gate = GovernanceGateOperator(
        task_id="gate",
        executor_config=pod,
        select=Selector(service="{{ params.service }}", schema="{{ params.published }}"),
        tags="{{ params.tags }}",
        warn_only="{{ params.warn_only }}",
        only=None,  # a narrowed run must not wave the other tables through
    )

    @task.short_circuit
    def is_real_run(params: dict) -> bool:
        """A dry run must not publish."""
        return not params["dry_run"]

    propagate >> gate >> is_real_run() >> EmptyOperator(task_id="publish", executor_config=pod)
