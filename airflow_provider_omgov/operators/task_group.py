"""`governance_tasks`: a rule set as a group of tasks."""

import logging
import re
from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Literal, get_args

from airflow.sdk import TaskGroup

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.operators.base import pulled
from airflow_provider_omgov.operators.rules import (
    ROW_JOBS,
    ApplyArguments,
    ApplyRulesOperator,
    ListRowTasksOperator,
    ListShardsOperator,
    PlanRulesOperator,
    RulesLocation,
    SourceRowsOperator,
    locate,
)

if TYPE_CHECKING:
    from airflow_provider_omgov.rules.outline import SourceOutline

log = logging.getLogger(__name__)

Approval = Literal["never", "when_needed", "always"]

_PLANNING = {*ApplyArguments.arguments(), "approved_plan"} - {*RulesLocation.arguments()}
"""The arguments that only the planning and the applying task take."""
_NOT_FOR_APPROVAL = {*RulesLocation.arguments(), "openmetadata_conn_id", "execution_timeout"}
_AFTER_SUCCESS: dict[str, Any] = {"trigger_rule": "all_success"}
"""Whatever the DAG's `default_args` say: rows that are read after a failed apply may lack the tags that mask them."""


def governance_tasks(
    *,
    rules: str | PathLike[str],
    group_id: str = "governance",
    approval: Approval = "never",
    approval_args: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> TaskGroup:
    """Make a group that applies a rule set, and then samples, profiles and tests each source as the rules ask.

    :param rules: A folder of rules files or one such file, relative to the DAG's folder; or a prefix in a bucket.
    :param group_id: The start of each task's id.
    :param approval: When a person is asked before the plan is applied: `never`, `when_needed` or `always`.
    :param approval_args: Further arguments of Airflow's `ApprovalOperator`, such as `assigned_users`.
    :param arguments: Those of `ApplyRulesOperator`, and any task's. Each reaches every task that takes it.
    """
    if approval not in get_args(Approval):
        raise ValueError(f"approval must be one of {', '.join(get_args(Approval))}, not {approval!r}.")
    if approval_args and approval == "never":
        raise ValueError('approval_args has no effect with approval="never"; choose when_needed or always.')
    arguments["rules"] = rules = fspath(rules)
    planning = _take(arguments, *_PLANNING)
    first, lets = _take(arguments, "trigger_rule"), _take(arguments, "inlets", "outlets")
    dag = arguments.pop("dag", None)
    later = arguments | _AFTER_SUCCESS

    with dag or nullcontext(), TaskGroup(group_id) as group:
        if approval == "never":
            apply = ApplyRulesOperator(task_id="apply", **arguments | planning | lets | first)
        else:
            from airflow_provider_omgov.operators.approval import ApprovePlanOperator

            plan = PlanRulesOperator(task_id="plan", **arguments | planning | first | {"dry_run": True})
            asking = {name: it for name, it in later.items() if name not in _NOT_FOR_APPROVAL}
            approve = ApprovePlanOperator(
                task_id="approve",
                planned_by=plan.task_id,
                always=approval == "always",
                approved_plan=plan.approved_plan,
                **{**asking, **(approval_args or {})},
            )
            planning["approved_plan"] = approve.fingerprint
            apply = ApplyRulesOperator(task_id="apply", **later | planning | lets)
            plan >> approve >> apply

        if (sources := _outline(rules, apply.dag_folder)) is None:
            _add_mapped_rows(apply, later)
        else:
            _add_rows(apply, sources, later)
    return group


def _take(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in names if name in arguments}


def _outline(rules: str, dag_folder: str) -> "Mapping[str, SourceOutline] | None":
    """The sources by key, or None if they can be known only when the DAG runs."""
    from airflow_provider_omgov.rules.outline import outline_sources

    if "://" in rules or "{{" in rules or "{%" in rules:
        return None
    try:
        return outline_sources(locate(rules, dag_folder))
    except OmgovError as error:  # an import error would hide the DAG, and nobody would get an alert
        log.warning("The rules in %s are wrong, so the task that applies them will fail:\n%s", rules, error)
        return None


def _add_rows(apply: ApplyRulesOperator, sources: Mapping[str, "SourceOutline"], arguments: Mapping[str, Any]) -> None:
    """Add a task for each job of each source. They run side by side, so that none fails because another has."""
    for key, source in sources.items():
        jobs = [it for it in ROW_JOBS if getattr(source, it)]
        shards = _add_shards(apply, key, arguments) if jobs and source.shards > 1 else None
        for job in jobs:
            own = {"task_id": f"{job}_{_in_task_id(key)}", "source": key, "job": job, **_same_rules(apply), **arguments}
            if shards:
                SourceRowsOperator.partial(**own).expand(shard=shards.output)
            else:
                apply >> SourceRowsOperator(**own)


def _add_shards(apply: ApplyRulesOperator, key: str, arguments: Mapping[str, Any]) -> ListShardsOperator:
    """Add the task that fixes a source's shards for the run.

    The scheduler and each worker parse the DAG at other times. If they took the number from the files, they could
    disagree, and some shards would have no task.
    """
    own = {"task_id": f"shards_{_in_task_id(key)}", "source": key, "do_xcom_push": True}
    apply >> (shards := ListShardsOperator(**{**arguments, **own}))
    return shards


def _add_mapped_rows(apply: ApplyRulesOperator, arguments: Mapping[str, Any]) -> None:
    """Add one task that is mapped, when the DAG runs, over every job, source and shard."""
    from airflow.providers.standard.operators.empty import EmptyOperator

    listing = ListRowTasksOperator(task_id="list_rows", **{**arguments, "do_xcom_push": True})
    label = "{{ task.job }} {{ task.source }} {{ task.shard[0] + 1 }}/{{ task.shard[1] }}"
    rows = SourceRowsOperator.partial(task_id="rows", map_index_template=label, **_same_rules(apply), **arguments)
    # Airflow skips a task that is mapped over nothing, and would skip all that follows the group.
    done = EmptyOperator(task_id="done", trigger_rule="none_failed_min_one_success")
    apply >> listing >> done
    rows.expand_kwargs(listing.output) >> done


def _same_rules(apply: ApplyRulesOperator) -> dict[str, Any]:
    """The argument with which a row task refuses other rules than those that were applied."""
    return {"applied_rules": pulled(apply.task_id, "rules_digest")}


def _in_task_id(key: str) -> str:
    """The key, if a task's id may hold it. Otherwise what is left of it, with a digest that keeps it unique."""
    return key if (plain := re.sub(r"[^\w-]", "_", key)[:100]) == key else f"{plain}_{digest(key, length=6)}"
