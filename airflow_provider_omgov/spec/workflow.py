"""A DAG and its runs, in terms that need no Airflow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from airflow_provider_omgov.spec.names import RECORDS_SERVICE


@dataclass(frozen=True, kw_only=True)
class WorkflowTask:
    name: str
    operator: str | None = None
    downstream: tuple[str, ...] = ()
    url: str | None = None


@dataclass(frozen=True, kw_only=True)
class Workflow:
    service: str
    """The pipeline service of OpenMetadata that it belongs in."""
    name: str
    url: str | None = None
    description: str | None = None
    tasks: tuple[WorkflowTask, ...] = ()
    complete: bool = True
    """False where only some of the tasks are known."""


def record_of(mark: str) -> Workflow:
    """The pipeline that stands for a rule set, and holds its notes. It is the same wherever the set is applied from."""
    description = f"Notes that airflow-provider-omgov keeps for {mark}. Please do not edit or delete."
    return Workflow(service=RECORDS_SERVICE, name=mark, description=description, complete=False)


@dataclass(frozen=True, kw_only=True)
class WorkflowRun:
    id: str
    started: datetime
    succeeded: bool
    task_states: Mapping[str, str] = field(default_factory=dict)
    """Airflow's state of each task."""
