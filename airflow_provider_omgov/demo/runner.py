"""The process in which Airflow runs DAGs. It stays up, so that Airflow and the SDK are imported only once."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any

from airflow.cli.cli_parser import get_parser
from airflow.models.xcom import XComModel
from airflow.sdk.execution_time import supervisor
from airflow.utils.cli import get_bagged_dag
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_provider_omgov.demo.deployment import TaskOutcome


def run(dag_id: str, conf: dict[str, Any]) -> Iterator[TaskOutcome]:
    dag_run = get_bagged_dag(None, dag_id).test(run_conf=conf)
    with create_session() as session:
        xcoms = session.scalars(select(XComModel).filter_by(dag_run_id=dag_run.id)).all()
        for ti in dag_run.get_task_instances(session=session):
            own = (it for it in xcoms if (it.task_id, it.map_index) == (ti.task_id, ti.map_index))
            yield TaskOutcome(ti.task_id, str(ti.state), ti.try_number, {it.key: it.value for it in own})


def main() -> None:
    parent = Connection(os.dup(0))
    # Airflow 3.1 builds this anew for each task, which takes seconds.
    supervisor.in_process_api_server = cache(supervisor.in_process_api_server)
    for command in ("db migrate", "dags reserialize"):
        arguments = get_parser().parse_args(command.split())
        arguments.func(arguments)
    parent.send("ready")
    with suppress(EOFError):
        while True:
            environment, dag_id, conf = parent.recv()
            os.environ.update(environment)
            parent.send(list(run(dag_id, conf)))


if __name__ == "__main__":
    main()
