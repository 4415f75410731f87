"""What Airflow knows of the task instances whose runs OpenMetadata shows."""

from typing import Any

from airflow_provider_omgov.model.agent import Origin


def origin_of(ti: Any) -> Origin | None:
    if not hasattr(ti, "run_id"):  # outside Airflow
        return None
    return Origin(ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index)


def is_running(ti: Any, it: Origin) -> bool:
    which = {"task_ids": [it.task_id], "run_ids": [it.run_id], "map_index": it.map_index}
    return bool(ti.get_ti_count(dag_id=it.dag_id, states=["running"], **which))
