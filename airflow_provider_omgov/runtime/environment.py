"""What a running task lends to its job."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timezone
from functools import partial
from typing import Any

from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.runtime.dag import workflow_around, workflow_of
from airflow_provider_omgov.runtime.sources import open_reader, read_file
from airflow_provider_omgov.spec.workflow import Workflow


@contextmanager
def environment_of(task: Any, context: Mapping[str, Any]) -> Iterator[Environment]:
    """The environment of one of our operators. Connections that its job opens are closed at the end."""

    def workflow() -> Workflow:
        service = task.hook.pipeline_service
        return workflow_of(task.dag, service) if task.has_dag() else workflow_around(task.dag_id, task.task_id, service)

    ti = context.get("ti")
    with ExitStack() as connections:
        yield Environment(
            open_source=open_reader,
            read_file=partial(read_file, folder=task.dag_folder),
            connect=lambda conn_id: connections.enter_context(OpenMetadataHook(conn_id).server()),
            namespaces=lambda: task.hook.namespaces,
            workflow=workflow,
            public_url=task.hook.public_url,
            zone=task.dag.timezone if task.has_dag() else timezone.utc,
            started=getattr(context.get("dag_run"), "start_date", None),
            will_retry=getattr(ti, "try_number", 1) <= getattr(ti, "max_tries", 0),
            shares_claimant=getattr(ti, "map_index", None) not in (None, -1) and not task.ownership_mark,
        )
