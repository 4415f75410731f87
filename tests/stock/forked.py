"""Starts the workflow's process as a fork of one that has loaded the SDK, which saves seconds in each run."""

import multiprocessing
import os
import sys

from airflow_provider_omgov.openmetadata.stock.main import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [__name__, "metadata.ingestion.source.database.postgres.service_spec"]
    + [f"metadata.workflow.{name}" for name in ("metadata", "usage", "profiler", "data_quality")]
)


class Forked:
    """As much of `Popen` as `WorkflowProcess` uses."""

    def __init__(self, _, cwd, **__):
        (its_input, requests), (output, its_output) = FORKS.Pipe(False), FORKS.Pipe(False)
        self._process = FORKS.Process(target=_main, args=(its_input, its_output, cwd))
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


def _main(its_input, its_output, cwd):
    for pipe, descriptor in ((its_input, 0), (its_output, 1), (its_output, 2)):
        os.dup2(pipe.fileno(), descriptor)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, encoding="utf-8")
    os.chdir(cwd or ".")
    main()
