"""What a running task lends to its job."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timezone
from functools import partial
from typing import Any

from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.runtime.dag import workflow_around, workflow_of
from airflow_provider_omgov.runtime.engines import open_engine
from airflow_provider_omgov.runtime.sources import open_reader, read_file
from airflow_provider_omgov.sources.sql_engine import SqlEngine
from airflow_provider_omgov.spec.workflow import Workflow


@contextmanager
def environment_of(task: Any, context: Mapping[str, Any]) -> Iterator[Environment]:
    """The environment of one of our operators. Connections that its job opens are closed at the end."""

    def workflow() -> Workflow:
        service = task.hook.pipeline_service
        return workflow_of(task.dag, service) if task.has_dag() else workflow_around(task.dag_id, task.task_id, service)

    def stoppable_engine(conn_id: str) -> SqlEngine:
        task.when_stopped((engine := open_engine(conn_id)).stop)
        return engine

    ti = context.get("ti")
    with ExitStack() as connections:
        yield Environment(
            open_source=open_reader,
            open_engine=stoppable_engine,
            read_file=partial(read_file, folder=task.dag_folder),
            connect=lambda conn_id: connections.enter_context(OpenMetadataHook(conn_id).server()),
            namespaces=lambda: task.hook.namespaces,
            workflow=workflow,
            public_url=task.hook.public_url,
            zone=task.dag.timezone if task.has_dag() else timezone.utc,
            started=getattr(context.get("dag_run"), "start_date", None),
            will_retry=getattr(ti, "try_number", 1) <= getattr(ti, "max_tries", 0),
            shares_claimant=_shares_claimant(task, ti),
        )


def _shares_claimant(task: Any, ti: Any) -> bool:
    """Whether other instances of the task, or like tasks of its DAG, write under its ownership mark."""
    tasks = task.dag.task_dict if task.has_dag() else {}
    declared = tasks.get(task.task_id, task)  # as it is in the DAG: not rendered, and not expanded
    if getattr(ti, "map_index", None) not in (None, -1):
        defaults = (getattr(it, "default_args", ()) for it in (declared.get_dag(), declared.task_group))
        for_all = (getattr(declared, "partial_kwargs", ()), *defaults)
        return not task.ownership_mark or any("ownership_mark" in it for it in for_all)
    writing = (it for it in tasks.values() if type(it) is type(task) and it.dry_run is not True)
    return sum(bool(it.ownership_mark) and it.ownership_mark == declared.ownership_mark for it in writing) > 1
