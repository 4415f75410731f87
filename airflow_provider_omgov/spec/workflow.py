"""A DAG and its runs, in terms that need no Airflow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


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


@dataclass(frozen=True, kw_only=True)
class WorkflowRun:
    id: str
    started: datetime
    succeeded: bool
    task_states: Mapping[str, str] = field(default_factory=dict)
    """Airflow's state of each task."""
