"""Each morning, write a report for every owner and one for the platform, mail them, and keep the KPIs."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import OwnerReportOperator

with DAG(
    "owner_reports",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "0 7 * * *"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan; write and mail nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One owner a line, or platform"),
        "folder": Param("s3://reports/owners", type="string", title="Folder", description="A path or a bucket's URI"),
        "mail_to": Param(None, type=["array", "null"], title="Mail the platform's report to"),
        "mail_owners": Param(False, type="boolean", title="Mail each owner their report"),
        "mail_again": Param(False, type="boolean", title="Also mail those who got today's"),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    OwnerReportOperator(
        task_id="report",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        folder="{{ params.folder }}",
        aws_conn_id="minio",
        targets={"owner": 95, "description": 80, "tier": 80, "sample": 60},
        mail_to="{{ params.mail_to }}",
        mail_owners="{{ params.mail_owners }}",
        mail_again="{{ params.mail_again }}",
    )
