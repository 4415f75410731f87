"""Callbacks for DAGs."""

import logging
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.runtime.dag import is_dry_run, states_in_run, workflow_of
from airflow_provider_omgov.spec.workflow import WorkflowRun

log = logging.getLogger(__name__)

SECONDS = 15
"""DAG callbacks run in the process that parses DAGs, which has a time limit of its own."""
_WORST_FIRST = ("failed", "upstream_failed", "success", "skipped")


def report_run(context: Mapping[str, Any], openmetadata_conn_id: str = OpenMetadataHook.default_conn_name) -> None:
    """Show this run on the DAG's pipeline. Set it as `on_success_callback` and `on_failure_callback`."""
    from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord

    if is_dry_run(context):
        log.info("This is a dry run, so it is not shown in OpenMetadata.")
        return
    dag, dag_run = context["dag"], context.get("dag_run")
    run = WorkflowRun(
        id=context["run_id"],
        started=getattr(dag_run, "start_date", None) or datetime.now(timezone.utc),
        succeeded=context["reason"] == "success",
        task_states=_task_states(context),
    )
    hook = OpenMetadataHook(openmetadata_conn_id)
    try:
        with hook.server(within=SECONDS) as server:
            PipelineRecord(server, workflow_of(dag, hook.pipeline_service)).report(run)
    except OmgovError as error:
        log.error("The run %s of %s was not reported to OpenMetadata: %s", run.id, dag.dag_id, error)


def _task_states(context: Mapping[str, Any]) -> dict[str, str]:
    """The state of each task. A mapped task gets the worst state of its instances."""
    try:
        instances = states_in_run(context)
    except Exception:  # under dag.test() there is no API server to ask
        log.warning("Airflow did not give the states of the tasks, so only the run's is reported.")
        return {}
    states: dict[str, set[str]] = {}
    for (task_id, _), state in instances.items():
        states.setdefault(task_id, set()).add(state)
    return {task: next((it for it in _WORST_FIRST if it in seen), "") for task, seen in states.items()}
