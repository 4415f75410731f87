"""How dry tasks pass their plans on to later dry tasks. Each may run in its own pod, so they use an XCom."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.drafts import Draft, Drafts

KEY = "plan_drafts"


def pass_on(task: Any, ti: Any, fingerprint: str, drafts: Iterable["Draft"]) -> None:
    """Push what a plan has yet to write, if a later task can use it. This replaces earlier drafts of the same plan."""
    from airflow_provider_omgov.openmetadata.drafts import pack

    if ti is not None and _our_relatives(task, upstream=False):
        ti.xcom_push(key=KEY, value={"fingerprint": fingerprint, "drafts": pack(drafts)})


def planned_before(task: Any, ti: Any, approved_plan: str | None) -> "Drafts":
    """The drafts of all the upstream tasks, however far up, with those of every mapped instance.

    A task that applies an approved plan gets only those that came before that plan, as its planning task did.
    """
    from airflow_provider_omgov.openmetadata.drafts import Drafts

    by_fingerprint = {
        pushed["fingerprint"]: (pushed["drafts"], task_id)
        for task_id in (_our_relatives(task, upstream=True) if ti is not None else ())
        for pushed in filter(None, ti.xcom_pull(task_ids=[task_id], key=KEY) or ())
    }
    drafts = Drafts()
    for fingerprint, (packed, task_id) in by_fingerprint.items():
        if fingerprint == approved_plan:
            break
        drafts.add(packed, task_id)
    return drafts


def _our_relatives(task: Any, *, upstream: bool) -> list[str]:
    """The ids of this provider's tasks on one side of a task, in the order in which they run."""
    if not task.has_dag():
        return []
    ours = [it for it in task.get_flat_relatives(upstream=upstream) if hasattr(it.operator_class, "claimant")]
    # A task has more ancestors than any of its ancestors.
    ours.sort(key=lambda it: (len(it.get_flat_relative_ids(upstream=True)), it.task_id))
    return [it.task_id for it in ours]
