"""Opens the operators' connections outside Airflow: with no database, no files and none of its logging."""

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.cli.console import Console, interrupt, on_stop
from airflow_provider_omgov.common.gc import rare_gc
from airflow_provider_omgov.common.logs import logging_to

if TYPE_CHECKING:
    from airflow_provider_omgov.engine.runner import Runner


class Session:
    """One command's use of connections. Airflow is imported only when the first one is needed."""

    def __init__(self, console: Console, verbose: bool = False) -> None:
        self._console, self._verbose = console, verbose
        self._stack = ExitStack()

    def __enter__(self) -> "Session":
        for context in (on_stop(interrupt), redirect_stdout(sys.stderr), rare_gc(), self._own_logging()):
            self._stack.enter_context(context)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def runner(self, conn_id: str, **options: Any) -> "Runner":
        """A runner on that connection's server, with all that a task would lend to its jobs."""
        self._import_airflow()
        from airflow_provider_omgov.engine.job import Environment
        from airflow_provider_omgov.engine.runner import Runner
        from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
        from airflow_provider_omgov.runtime.engines import open_engine
        from airflow_provider_omgov.runtime.sources import open_reader, read_file

        hook = OpenMetadataHook(conn_id)
        environment = Environment(
            open_source=open_reader,
            open_engine=open_engine,
            read_file=partial(read_file, folder=""),
            connect=lambda other: self._stack.enter_context(OpenMetadataHook(other).server()),
            namespaces=lambda: hook.namespaces,
            public_url=hook.public_url,
        )
        return Runner(self._stack.enter_context(hook.server()), environment, **options)

    def store_client(self, conn_id: str | None, bucket_uri: str) -> Any:
        self._import_airflow()
        from airflow_provider_omgov.runtime.sources import store_client

        return store_client(conn_id, bucket_uri)

    def _import_airflow(self) -> None:
        """Import Airflow, which reads its logging settings then and makes its log folder."""
        if "airflow" not in sys.modules:
            os.environ.update(
                AIRFLOW__LOGGING__BASE_LOG_FOLDER=tempfile.gettempdir(),  # it exists, and only tasks write there
                AIRFLOW__LOGGING__LOGGING_LEVEL="CRITICAL",
                AIRFLOW__LOGGING__NAMESPACE_LEVELS="",
                AIRFLOW__LOGGING__LOGGING_CONFIG_CLASS="",
                AIRFLOW__LOGGING__REMOTE_LOGGING="False",
            )
        with warnings.catch_warnings(record=True):  # Airflow turns its own warnings on, and prints them its own way
            from airflow.sdk._shared.secrets_masker import redact
        self._console.redact = lambda text: str(redact(text))

    @contextmanager
    def _own_logging(self) -> Iterator[None]:
        """Print this provider's warnings and progress, and no library's warnings."""
        with logging_to(_Progress(self._console, self._verbose)), warnings.catch_warnings():
            warnings.showwarning = lambda *_, **__: None  # a library may undo a filter
            yield


class _Progress(logging.Handler):
    def __init__(self, console: Console, verbose: bool) -> None:
        super().__init__()
        self._console, self._verbose = console, verbose

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "runner":  # it logs the plan, which the command shows itself
            return
        if record.levelno >= logging.WARNING:
            self._console.tell(f"warning: {record.getMessage()}")
        elif record.module == "threads" or self._verbose:
            self._console.tell(record.getMessage())
