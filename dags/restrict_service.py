"""Hide a service from some teams, and keep it hidden.

Assets that OpenMetadata's own agents create are visible until the next run, so this is meant to run every five minutes.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import Selector, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import RestrictAccessOperator

with DAG(
    "restrict_service",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "*/5 * * * *"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as sales.*"),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "tag": Param("DataAccess.Lake", type="string", title="Tag"),
        "teams": Param(["contractors"], type=["array", "null"], title="Teams"),
        "users": Param(None, type=["array", "null"], title="Users", description="These need an admin's connection."),
        "prune": Param(False, type="boolean", title="Lift what this DAG restricted before and no longer lists"),
        "admin_conn_id": Param(
            None,
            type=["string", "null"],
            title="Admin's connection",
            description="admin_conn_id. It checks that search obeys policies. From 2.1, teams need it to get the role.",
        ),
        "search_access_control_is_on": Param(
            False,
            type="boolean",
            title="I have turned on search access control",
            description="search_access_control_is_on. Say so if you give no admin's connection.",
        ),
        "enable_search_access_control": Param(
            False,
            type="boolean",
            title="Turn on search access control",
            description="enable_search_access_control. It needs the admin's connection.",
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
    RestrictAccessOperator(
        task_id="restrict",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        select=Selector(service="{{ params.service }}"),
        tag="{{ params.tag }}",
        teams="{{ params.teams }}",
        users="{{ params.users }}",
        prune="{{ params.prune }}",
        admin_conn_id="{{ params.admin_conn_id }}",
        search_access_control_is_on="{{ params.search_access_control_is_on }}",
        enable_search_access_control="{{ params.enable_search_access_control }}",
    )
