"""Hide a service from some teams, and keep it hidden.

Assets that OpenMetadata's own agents create are visible until the next run, so this runs every five minutes.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.operators import RestrictAccessOperator

with DAG(
    "restrict_service",
    doc_md=__doc__,
    schedule="*/5 * * * *",
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "tag": Param("DataAccess.Lake", type="string", title="Tag"),
        "teams": Param(["contractors"], type=["array", "null"], title="Teams"),
        "users": Param(None, type=["array", "null"], title="Users", description="These need an admin's token."),
        "prune": Param(False, type="boolean", title="Lift what this DAG restricted before and no longer lists"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "only": "{{ params.only }}"},
) as dag:
    RestrictAccessOperator(
        task_id="restrict",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        select=Selector(service="{{ params.service }}"),
        tag="{{ params.tag }}",
        teams="{{ params.teams }}",
        users="{{ params.users }}",
        prune="{{ params.prune }}",
    )
