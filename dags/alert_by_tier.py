"""Check the published tables. A failure on Tier 1 goes to the pager, and any other to the table's owners."""

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.notifiers import TierNotifier
from airflow_provider_omgov.operators import GovernanceGateOperator

alert = TierNotifier(
    # Any notifier fits here, such as PagerdutyNotifier(summary="{{ alert.title }}", severity="critical").
    levels={"Tier1": SmtpNotifier(to="{{ params.pager }}")},
    default=SmtpNotifier(to="{{ alert.owners_or(params.platform) }}"),
    timeout=10,
)

with DAG(
    "alert_by_tier",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@hourly"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="The check writes nothing either way."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "pager": Param("pager@example.com", type="string", title="The pager's address"),
        "platform": Param("data-platform@example.com", type="string", title="Address for tables with no owner"),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
        "on_failure_callback": alert,
    },
) as dag:
    GovernanceGateOperator(
        task_id="check",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        select=Selector(service="{{ params.service }}"),
    )
