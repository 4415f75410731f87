"""Airflow's DAGs in the jobs' terms."""

from typing import Any
from urllib.parse import quote

from airflow_provider_omgov.spec.workflow import Workflow, WorkflowTask


def workflow_of(dag: Any, service: str) -> Workflow:
    tasks = (
        WorkflowTask(
            name=it.task_id,
            operator=it.operator_name,
            downstream=tuple(it.downstream_task_ids),
            url=airflow_page(dag.dag_id, it.task_id),
        )
        for it in dag.tasks
    )
    return Workflow(
        service=service, name=dag.dag_id, url=airflow_page(dag.dag_id), description=dag.description, tasks=tuple(tasks)
    )


def workflow_around(dag_id: str, task_id: str, service: str) -> Workflow:
    """A workflow of one known task, for where the DAG itself is not at hand."""
    task = WorkflowTask(name=task_id, url=airflow_page(dag_id, task_id))
    return Workflow(service=service, name=dag_id, url=airflow_page(dag_id), tasks=(task,), complete=False)


def airflow_page(dag_id: str, task_id: str | None = None) -> str:
    from airflow.configuration import conf

    root = conf.get("api", "base_url", fallback="").rstrip("/")
    root = root if "://" in root else f"http://localhost:8080{root}"  # as Airflow's own log links do
    return f"{root}/dags/{quote(dag_id)}" + (f"/tasks/{quote(task_id)}" if task_id else "")
