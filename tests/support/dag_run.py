"""A DAG's tasks, run one by one in this process, with a stand-in for what Airflow would give them."""

import json
import runpy
from contextlib import suppress
from dataclasses import dataclass, field

from airflow.sdk.execution_time.context import OutletEventAccessors

from airflow_provider_omgov.operators import CHANGED_TABLES
from airflow_provider_omgov.operators.approval import ApprovePlanOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException, GovernanceOperator
from tests.in_airflow.support import EXAMPLES


@dataclass
class Outcome:
    """One task's part in the run. To the task, it is the task instance."""

    others: dict = field(repr=False)
    xcoms: dict = field(default_factory=dict, repr=False)
    plan: list = field(default_factory=list)
    error: Exception | None = None
    try_number: int = 1

    def xcom_push(self, key, value):
        self.xcoms[key] = json.loads(json.dumps(value))

    def xcom_pull(self, task_ids, key="return_value"):
        if isinstance(task_ids, str):
            return self.others[task_ids].xcoms.get(key)
        return [self.others[it].xcoms.get(key) for it in task_ids]

    @property
    def report(self):
        return self.xcoms["return_value"]

    @property
    def is_retried(self):
        return not isinstance(self.error, AirflowFailException)


def example(dag_id):
    return runpy.run_path(str(EXAMPLES / f"{dag_id}.py"))["dag"]


def run_dag(dag, **conf):
    """The outcomes of this provider's tasks, by id. None starts after one that it depends on has failed."""
    outcomes = {}
    for declared in dag.topological_sort():
        upstream = declared.get_flat_relative_ids(upstream=True)
        is_ours = isinstance(declared, GovernanceOperator | ApprovePlanOperator)
        if is_ours and not any(outcomes[it].error for it in upstream & set(outcomes)):
            run_task(declared, outcomes, **conf)
    return outcomes


def run_task(task, outcomes, /, **conf):
    """Run one task of the run that has these outcomes. If it has run before, this is its next try."""
    tries = outcomes[task.task_id].try_number if task.task_id in outcomes else 0
    outcomes[task.task_id] = outcome = Outcome(outcomes, try_number=tries + 1)
    context = {"dag": task.dag, "params": task.dag.params.dump() | conf, "ti": outcome}
    with suppress(AirflowException, AirflowFailException):
        _execute(task.prepare_for_execution(), context, outcome)
    return outcome


def _execute(task, context, outcome):
    plan = getattr(task, "plan", None)

    def planning(*arguments):
        made = plan(*arguments)
        outcome.plan = sorted(map(str, made.changes))
        return made

    task.render_template_fields(context)
    task.plan = planning
    try:
        outcome.xcom_push("return_value", task.execute(context))
    except Exception as error:
        outcome.error = error
        raise


def green(outcomes):
    errors = {task_id: str(it.error) for task_id, it in outcomes.items() if it.error}
    assert not errors, errors
    return outcomes


def plans(outcomes):
    return {task_id: it.plan for task_id, it in green(outcomes).items()}


def events_of(task, *, succeed=True):
    """Execute a task, and give the extras of the asset events that Airflow would record."""
    context = {"outlet_events": OutletEventAccessors()}
    task.execute(context)
    for callback in task.on_success_callback if succeed else ():
        callback(context)
    return [event.extra for event in context["outlet_events"][CHANGED_TABLES].asset_alias_events]
