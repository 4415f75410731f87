"""Govern a whole estate from the folder `governance/`, which lies beside this file: see docs/rules.md.

An ApplyRulesOperator applies the rules. Then each source is sampled, profiled and tested, as its entry asks.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import governance_tasks, worker_pod
from airflow_provider_omgov.forms import safety_params

# With "never", a plan that takes much away fails, and names the fingerprint to put in the form.
# With "when_needed", a person is asked about such a plan in Airflow. With "always", about every plan.
APPROVAL = "never"

with DAG(
    "govern_by_rules",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@hourly"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "approved_plan": Param(
            None,
            type=["string", "null"],
            title="Approved plan",
            description="approved_plan. The fingerprint from omgov plan or a dry run; any other plan is refused.",
        ),
        **safety_params("allow_mass_deletion", "force"),
    },
) as dag:
    governance_tasks(
        rules="governance/",
        approval=APPROVAL,
        approved_plan="{{ params.approved_plan or '' }}",
        dry_run="{{ params.dry_run }}",
        allow_mass_deletion="{{ params.allow_mass_deletion }}",
        force="{{ params.force }}",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        retries=2,
    )
