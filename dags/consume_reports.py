"""Apply the tables, trends and lineage that other systems have sent to Kafka with `Reporter`."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.operators import ConsumeReportsOperator

# Not on the form: whoever may trigger the DAG must not be able to widen an application's rights.
APPLICATIONS = {"billing": {"key_conn_id": "billing_key", "services": ["billing", "billing_jobs"], "sources": ["lake"]}}

with DAG(
    "consume_reports",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "*/10 * * * *"
    catchup=False,
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan; write and commit nothing."),
        "topic": Param("metadata.reports", type="string", title="Topic", description="Bad records go to <topic>.dead"),
        "max_backlog": Param(10_000, type="integer", minimum=0, title="Fail if more records than this are left"),
        "reject_held": Param(
            False,
            type="boolean",
            title="Send held records that still fail to the dead letters",
            description="reject_held",
        ),
        "force": Param(False, type="boolean", title="Skip safety checks", description="force"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}"},
) as dag:
    ConsumeReportsOperator(
        task_id="consume",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        topic="{{ params.topic }}",
        applications=APPLICATIONS,
        max_backlog="{{ params.max_backlog }}",
        reject_held="{{ params.reject_held }}",
        force="{{ params.force }}",
    )
