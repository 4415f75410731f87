"""How the tasks of a dry run pass their plans on. Each may run in its own pod, so they use an XCom."""

from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.model.plan import Plan

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.drafts import Drafts

KEY = "plan_drafts"


def pass_on(task: Any, ti: Any, plan: Plan) -> None:
    """Push the plan's drafts, if a later task can use them."""
    from airflow_provider_omgov.openmetadata.drafts import pack

    if ti is not None and plan.steps and _our_relatives(task, upstream=False):
        packed = pack(draft for step in plan.steps for draft in step.drafts())
        ti.xcom_push(key=KEY, value={"ownership_mark": task.claimant, "drafts": packed})


def planned_before(task: Any, ti: Any, *, except_mark: str | None = None) -> "Drafts":
    """The drafts of all the upstream tasks that were dry, however far up, with those of every mapped instance."""
    from airflow_provider_omgov.openmetadata.drafts import Drafts

    drafts = Drafts()
    for task_id in _our_relatives(task, upstream=True) if ti is not None else ():
        for pushed in filter(None, ti.xcom_pull(task_ids=[task_id], key=KEY) or ()):
            if pushed["ownership_mark"] != except_mark:
                drafts.add(pushed["drafts"], task_id)
    return drafts


def _our_relatives(task: Any, *, upstream: bool) -> list[str]:
    """The ids of this provider's tasks on one side of a task, in the order in which they run."""
    if not task.has_dag():
        return []
    ours = [it for it in task.get_flat_relatives(upstream=upstream) if hasattr(it.operator_class, "claimant")]
    # A task has more ancestors than any of its ancestors.
    ours.sort(key=lambda it: (len(it.get_flat_relative_ids(upstream=True)), it.task_id))
    return [it.task_id for it in ours]
