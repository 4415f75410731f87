"""Starts the workflow's process as a fork of one that has loaded the SDK, which saves seconds in each run."""

import gc
import multiprocessing
import os
import sys
from http.client import HTTPResponse

from airflow_provider_omgov.addons.sdk_workflows.child import main
from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.openmetadata.sdk_process import traffic
from tests.support.proxy import Reply

TIME_OUT = Reply(599)
"""The process takes it for a reply that never came, without the wait."""

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [__name__, "airflow_provider_omgov.openmetadata.sdk_process.validation", "metadata.ingestion.sink.metadata_rest"]
    + [f"metadata.ingestion.source.{name}_service" for name in ("database.dbt.dbt", "storage.storage", "api.api")]
    + [f"metadata.ingestion.source.database.{name}.service_spec" for name in ("postgres", "sqlite")]
    + [f"metadata.workflow.{name}" for name in ("metadata", "usage", "profiler", "data_quality")]
)


class Forked:
    """As much of `Popen` as `WorkflowProcess` uses."""

    def __init__(self, _, cwd, without=None, **__):
        """`without` is a module that the process is to lack."""
        (its_input, requests), (output, its_output) = FORKS.Pipe(False), FORKS.Pipe(False)
        self._process = FORKS.Process(target=_main, args=(its_input, its_output, cwd, without))
        with its_input, requests, output, its_output:
            self._process.start()
            self.stdin = os.fdopen(os.dup(requests.fileno()), "w", encoding="utf-8")
            self.stdout = os.fdopen(os.dup(output.fileno()), encoding="utf-8")
        self.kill = self._process.kill

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdin.close()
        self.stdout.close()
        self._process.join()
        self.returncode = self._process.exitcode


def _main(its_input, its_output, cwd, without):
    gc.freeze()  # or the first collection walks, and so copies, all that was loaded
    for pipe, descriptor in ((its_input, 0), (its_output, 1), (its_output, 2)):
        os.dup2(pipe.fileno(), descriptor)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, encoding="utf-8")
    os.chdir(cwd or ".")
    if without:
        sys.modules[without] = None
    HTTPResponse.begin = _begin_or_time_out
    traffic.READ_PAUSES = [0 for _ in traffic.READ_PAUSES]
    http.FIRST_PAUSE = 0.001
    main()


def _begin_or_time_out(response, begin=HTTPResponse.begin):
    begin(response)
    if response.status == TIME_OUT.status:
        raise TimeoutError
