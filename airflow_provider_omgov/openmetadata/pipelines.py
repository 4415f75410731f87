"""Pipelines' tasks and runs."""

from functools import partial
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, difference, patch_carefully, remove
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.spec.workflow import Workflow, WorkflowRun, WorkflowTask

_STATUSES = {"success": "Successful", "failed": "Failed", "upstream_failed": "Failed", "skipped": "Skipped"}
_CURATION = ("description", "tags", "owners")


class Pipeline(Asset):
    source_url: str | None = None
    tasks: list[dict[str, Any]] | None = None


class Pipelines:
    def __init__(self, http: Http, properties: Properties) -> None:
        self._http, self._properties = http, properties

    def is_current(self, workflow: Workflow) -> bool:
        return not _difference(self._read(workflow), workflow)

    def update(self, workflow: Workflow) -> None:
        def plan(stored: Pipeline) -> list[Operation]:
            operations = _difference(stored, workflow)
            if not any(operation["path"].endswith("/downstreamTasks") for operation in operations):
                return operations
            draft = stored.clone()
            draft.state.reorderings += 1
            self._properties.make_room_for_state(draft)
            return operations + difference(stored, draft)

        read = partial(self._read, workflow)
        patch_carefully(self._http, "/pipelines", read(), plan, read)

    def report(self, workflow: Workflow, run: WorkflowRun) -> None:
        """Record a run. The same start time overwrites, so a run that is cleared and ends again is still one run."""
        known = {task.name for task in workflow.tasks}
        body = {
            "timestamp": int(run.started.timestamp() * 1000),
            "executionId": run.id,
            "executionStatus": "Successful" if run.succeeded else "Failed",
            "taskStatus": [
                {"name": name, "executionStatus": _STATUSES.get(state, "Pending")}
                for name, state in run.task_states.items()
                if name in known
            ],
        }
        self._http.put(f"/pipelines/{segment(fqn_of(workflow))}/status", body)

    def _read(self, workflow: Workflow) -> Pipeline:
        reply = self._http.get(f"/pipelines/name/{segment(fqn_of(workflow))}", fields="tasks,tags,owners,extension")
        return Pipeline.from_reply("pipeline", reply)


def fqn_of(workflow: Workflow) -> str:
    return names.join(workflow.service, names.entity_name(workflow.name))


def task_json(task: WorkflowTask) -> dict[str, Any]:
    given = {"name": task.name, "taskType": task.operator, "sourceUrl": task.url}
    return {field: value for field, value in given.items() if value} | {"downstreamTasks": sorted(task.downstream)}


def _difference(stored: Pipeline, workflow: Workflow) -> list[Operation]:
    """Return the patch that updates a pipeline. Its links and types stay: OpenMetadata's connector may keep it too."""
    operations = [add("/sourceUrl", workflow.url)] if workflow.url and not stored.source_url else []
    wanted = {task.name: task_json(task) for task in workflow.tasks}
    for index, task in reversed(list(enumerate(stored.tasks or ()))):
        new = wanted.pop(task["name"], None)
        if not workflow.complete:
            continue
        if new is None and not any(task.get(field) for field in _CURATION):
            operations.append(remove(f"/tasks/{index}"))
        elif sorted(task.get("downstreamTasks") or ()) != (downstream := new["downstreamTasks"] if new else []):
            operations.append(add(f"/tasks/{index}/downstreamTasks", downstream))
    if wanted and stored.tasks is None:
        return [*operations, add("/tasks", list(wanted.values()))]
    return operations + [add("/tasks/-", task) for task in wanted.values()]
