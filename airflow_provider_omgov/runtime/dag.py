"""Airflow's DAGs, their runs and their task instances, in the jobs' terms."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from airflow_provider_omgov.spec.agent import TaskInstanceId, TaskTry
from airflow_provider_omgov.spec.workflow import Workflow, WorkflowTask


def workflow_of(dag: Any, service: str) -> Workflow:
    tasks = (
        WorkflowTask(
            name=it.task_id,
            operator=it.operator_name,
            downstream=tuple(it.downstream_task_ids),
            url=airflow_page(dag.dag_id, it.task_id),
        )
        for it in dag.tasks
    )
    return Workflow(
        service=service, name=dag.dag_id, url=airflow_page(dag.dag_id), description=dag.description, tasks=tuple(tasks)
    )


def workflow_around(dag_id: str, task_id: str, service: str) -> Workflow:
    """A workflow of one known task, for where the DAG itself is not at hand."""
    task = WorkflowTask(name=task_id, url=airflow_page(dag_id, task_id))
    return Workflow(service=service, name=dag_id, url=airflow_page(dag_id), tasks=(task,), complete=False)


def airflow_page(dag_id: str, task_id: str | None = None) -> str:
    from airflow.configuration import conf

    root = conf.get("api", "base_url", fallback="").rstrip("/")
    root = root if "://" in root else f"http://localhost:8080{root}"  # as Airflow's own log links do
    return f"{root}/dags/{quote(dag_id)}" + (f"/tasks/{quote(task_id)}" if task_id else "")


def try_of(ti: Any) -> TaskTry | None:
    """The running try of a task instance, or None outside Airflow."""

    def is_running(it: TaskInstanceId) -> bool:
        which = {"task_ids": [it.task_id], "run_ids": [it.run_id], "map_index": it.map_index}
        return bool(ti.get_ti_count(dag_id=it.dag_id, states=["running"], **which))

    if not hasattr(ti, "run_id"):
        return None
    return TaskTry(
        TaskInstanceId(ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index), is_running
    )


def states_in_run(context: Mapping[str, Any]) -> dict[tuple[str, int], str]:
    """The state of each task instance of the run, by task id and map index, which Airflow joins with "_"."""
    dag, run_id, states = context["dag"], context["run_id"], {}
    for key, state in context["ti"].get_task_states(dag_id=dag.dag_id, run_ids=[run_id]).get(run_id, {}).items():
        mapped = None if key in dag.task_dict else re.fullmatch(r"(.+)_(\d+)", key)
        states[(mapped[1], int(mapped[2])) if mapped else (key, -1)] = state
    return states


def is_dry_run(context: Mapping[str, Any]) -> bool:
    """Whether a callback is for a dry run: its task was dry, or the run's param `dry_run` is on."""
    if getattr(getattr(context.get("ti"), "task", None), "was_dry", False):
        return True
    conf = getattr(context.get("dag_run"), "conf", None) or {}
    defaults = context["dag"].params.dump() if hasattr(context.get("dag"), "params") else {}
    return str({**defaults, **conf}.get("dry_run")).lower() == "true"
