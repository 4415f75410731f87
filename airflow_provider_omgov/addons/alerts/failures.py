"""What failed, from the context that Airflow gives a failure callback."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from airflow_provider_omgov.addons.alerts.message import Failure
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.runtime.dag import is_dry_run, states_in_run

log = logging.getLogger(__name__)

MAX_TASKS = 50
_AFTER_A_REPORT = ("AirflowException", "AirflowFailException")
_VERDICT = re.compile(r"Failed(?=:)|Aborted(?=:)|its contract [\w ]+(?=:)|posting that failed|not posted")


def is_of_a_run(context: Mapping[str, Any]) -> bool:
    """Whether the callback is a DAG's, and not a task's. A DAG's gets a task instance too, but only the last."""
    return "reason" in context or "ti" not in context


def place_of(context: Mapping[str, Any]) -> str:
    """The DAG or task that failed, as an alert names it."""
    remark = " (dry run)" if is_dry_run(context) else ""
    if is_of_a_run(context):
        return getattr(context.get("dag"), "dag_id", "a DAG") + remark
    ti = context["ti"]
    return f"{ti.dag_id}.{_name(ti.task_id, ti.map_index)}{remark}"


def read_failures(context: Mapping[str, Any]) -> list[Failure]:
    """List what failed, with at least one entry. What Airflow does not tell is a failure of unknown tier."""
    try:
        if failures := list(_of_run(context) if is_of_a_run(context) else _of_task(context)):
            return failures
    except Exception as error:
        log.warning("Airflow did not say what failed (%s).", type(error).__name__)
    return [Failure(place_of(context), "it failed, and no report says on what")]


def _of_task(context: Mapping[str, Any]) -> Iterator[Failure]:
    ti, error = context["ti"], context.get("exception")
    ran_to_its_end = type(error).__name__ in _AFTER_A_REPORT
    task = getattr(ti, "task", None)
    # In the task's own process the whole report is at hand, and not only the start that fits an XCom.
    if isinstance(report := getattr(task, "report", None), Report) and report.failures:
        failures = [_failure(task, it.entity, it.detail) for it in report.failures]
        ran_to_its_end |= error is None  # dag.test() on Airflow 3.1 gives no exception
    else:
        failures = _pushed(ti, task, ti.task_id, ti.map_index)
    yield from failures
    if not failures or not ran_to_its_end:
        # Another's error may quote a secret, so only its type is given.
        how = f"it raised {type(error).__name__}" if isinstance(error, BaseException) else "it did not finish"
        yield Failure(_name(ti.task_id, ti.map_index), f"{how}; see its log", _outlets(task))


def _of_run(context: Mapping[str, Any]) -> Iterator[Failure]:
    dag, ti = context["dag"], context["ti"]
    failed = sorted(key for key, state in states_in_run(context).items() if state == "failed")
    for task_id, index in failed[:MAX_TASKS]:
        task = dag.task_dict.get(task_id)
        yield from _pushed(ti, task, task_id, index) or [
            Failure(_name(task_id, index), "it left no report; see its log", _outlets(task))
        ]
    if more := len(failed[MAX_TASKS:]):
        yield Failure(f"{more} more tasks", "their reports were not read", count=more)
    if failed and context["reason"] != "task_failure":
        yield Failure(dag.dag_id, f"the run ended with {context['reason']}")


def _pushed(ti: Any, task: Any, task_id: str, map_index: int | None) -> list[Failure]:
    match ti.xcom_pull(task_ids=task_id, map_indexes=-1 if map_index is None else map_index):
        case {"counts": {"failed": int(count)}, "failures": list(listed)}:
            failures = [_failure(task, it["entity"], it["reason"]) for it in listed]
            if (more := count - len(listed)) > 0:
                failures.insert(0, Failure(f"{more} more in {task_id}", "its report lists only the first", count=more))
            return failures
    return []


def _failure(task: Any, entity: str, reason: str) -> Failure:
    if verdict := _VERDICT.search(reason):  # the rest of a test's message may quote values
        reason = f"{verdict[0]}; see the result in OpenMetadata, or the log"
    is_the_task = entity == getattr(task, "task_id", None)
    return Failure(entity, reason, _outlets(task) if is_the_task else tuple(entity.split(" -> ")))


def _outlets(task: Any) -> tuple[str, ...]:
    return tuple(it.uri for it in getattr(task, "outlets", None) or () if isinstance(getattr(it, "uri", None), str))


def _name(task_id: str, map_index: int | None) -> str:
    return task_id if map_index in (None, -1) else f"{task_id}[{map_index}]"
