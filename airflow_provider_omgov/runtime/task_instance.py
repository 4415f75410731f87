"""What Airflow knows of task instances."""

import re
from collections.abc import Mapping
from typing import Any

from airflow_provider_omgov.spec.agent import TaskInstanceId, TaskTry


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
