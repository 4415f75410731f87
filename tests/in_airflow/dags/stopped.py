"""Tasks that get signals while they plan."""

import os
from datetime import timedelta
from signal import SIGALRM, SIGKILL, SIGTERM, raise_signal

from airflow.sdk import DAG

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.operators import IngestTablesOperator


class Stopped(IngestTablesOperator):
    def plan(self, *_):
        # Airflow times a task out with an alarm, and follows SIGTERM with SIGKILL.
        for signal in {"timed_out": [SIGALRM], "terminated": [SIGTERM, SIGKILL], "killed": [SIGKILL]}[self.task_id]:
            raise_signal(signal)


with DAG("stopped", is_paused_upon_creation=False, default_args={"execution_timeout": timedelta(hours=1)}):
    for task_id in ("timed_out", "terminated", "killed"):
        Stopped(task_id=task_id, source=IcebergSource(service=os.environ["OMGOV_TEST_SERVICE"], conn_id="lakekeeper"))
