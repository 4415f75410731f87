"""Runs one workflow. The request is the first line of stdin; when stdin closes, the task is gone and this ends too."""

import json
import logging
import os
import re
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from traceback import walk_stack
from types import SimpleNamespace
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.sdk_process.events import tell
from airflow_provider_omgov.openmetadata.sdk_process.traffic import Traffic
from airflow_provider_omgov.openmetadata.sdk_process.writes import AssetWrites, Review
from airflow_provider_omgov.openmetadata.server import Server

_WORKFLOWS = {
    "DatabaseUsage": "usage.UsageWorkflow",
    "Profiler": "profiler.ProfilerWorkflow",
    "TestSuite": "data_quality.TestSuiteWorkflow",
    "AutoClassification": "classification.AutoClassificationWorkflow",
}
# The SDK's extra that a kind of workflow needs, and a module of it. The SDK imports these only when it is under way.
_EXTRAS = {"AutoClassification": ("pii-processor", "presidio_analyzer"), "DBT": ("dbt", "collate_dbt_artifacts_parser")}
_NO_MODULE = re.compile(r"(?:No module named '|import of )([\w.]+)(?:'| halted)")
_BULK_FAILURES = ("Entity Buffer", "Query Buffer")  # Traffic names their rows
_LOST_WORK = re.compile(
    r"Fetching \w+ (list|names) failed|Skipping (table|view) |Failed to read queries|Unexpected value error when"
    r"|Error processing (view|query_dict) |Error trying to close the step|(Process|Thread) \S+ timed out"
)
_LOST_COLUMNS = re.compile(r"Unexpected (exception|error) (getting columns|processing column)")
_DBT_LACKS_TABLE = re.compile(r"Unable to find the table '(.*)' in OpenMetadata")
_COUNTED_ELSEWHERE = ("status", "step", "client", "workflow_output_handler")


class UnreadColumnsError(Exception):
    """Fails a table whose columns were not read. Writing it would drop their descriptions and tags."""


class LoggedFailures(logging.Handler):
    """Collects the SDK's logged errors and lost work as failures, and its other swallowed exceptions as skips."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.found: list[Change] = []
        self.is_running = False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        # The SQL parsers complain whenever one of them hands a statement on to the next.
        if record.module in _COUNTED_ELSEWHERE or "/ingestion/lineage/" in record.pathname:
            return
        # At the start, the optional steps of the connection test may fail. But some connectors list in `prepare`.
        if not self.is_running and all(frame.f_code.co_name != "prepare" for frame, _ in walk_stack(None)):
            return
        if _LOST_COLUMNS.match(text) and not isinstance(sys.exc_info()[1], UnreadColumnsError):
            raise UnreadColumnsError(f"left as it was. {text}")  # through the SDK's log call, to fail its table
        if record.levelno >= logging.ERROR or _LOST_WORK.match(text):
            self.found.append(Change(record.module, "failed", text, "step"))
        elif lacking := _DBT_LACKS_TABLE.match(text):
            why = "dbt names it, but it is not in OpenMetadata; run a metadata workflow for it first"
            self.found.append(Change(lacking[1], "skipped", why))
        elif sys.exc_info()[1] and not text.startswith("No implementation found"):  # a metric that the database lacks
            self.found.append(Change(record.module, "skipped", text, "step"))


class Execution:
    def __init__(self, config: dict[str, Any], endpoint: Endpoint, dry_run: bool, writes: AssetWrites) -> None:
        self._config, self._endpoint, self._dry_run = config, endpoint, dry_run
        self._kind = config["source"]["sourceConfig"]["config"]["type"]
        self._logged = LoggedFailures()
        self._traffic = Traffic(endpoint, dry_run, writes, lambda: bool(self._logged.found or self._failed_records()))
        self._workflow: Any = None
        self._knew_lineage = False

    def run(self) -> None:
        logging.getLogger("metadata").addHandler(self._logged)
        crashes = []
        try:
            self._execute()
        except Exception as error:
            crashes.append(self._explained(error))
        for problem in self._problems(crashes):
            tell(change=problem)
        source = vars(self._workflow.source) if self._workflow else {}
        # Where each connector notes what it has listed. 1.12 sends nothing for what has not changed.
        listed = [str(fqn) for name, fqns in source.items() if name.endswith("source_state") for fqn in fqns or ()]
        tell(listed=listed, knew_lineage=self._knew_lineage or self._traffic.met_edge)

    def _execute(self) -> None:
        from airflow_provider_omgov.openmetadata.sdk import server_settings
        from airflow_provider_omgov.openmetadata.sdk_process.validation import validate

        self._config["workflowConfig"]["openMetadataServerConfig"] |= server_settings(self._endpoint)
        validate(self._config)
        if (needed := _EXTRAS.get(self._kind)) and not find_spec(needed[1]):
            raise _missing_extra(*needed)
        tell(started=True)
        self._traffic.watch()
        module, name = _WORKFLOWS.get(self._kind, "metadata.MetadataWorkflow").split(".")
        self._workflow = getattr(import_module(f"metadata.workflow.{module}"), name).create(self._config)
        if self._kind == "DBT":
            _set_dbt_dialect(self._workflow.source)
        if self._dry_run:
            return
        if self._kind == "DatabaseLineage":
            self._traffic.marks_views = self._workflow.source.source_config.incrementalLineageProcessing
            self._notice_known_queries()
        self._logged.is_running = True
        self._workflow.execute()

    def _notice_known_queries(self) -> None:
        """Count queries whose lineage exists already. They cause no write, yet are work done."""
        processors = import_module("metadata.ingestion.source.database.lineage_processors")

        def counted(find_known: Callable[..., Any], *arguments: Any) -> Any:
            known = find_known(*arguments)
            self._knew_lineage |= bool(known)
            return known

        for name in vars(processors).keys() & {"_query_already_processed", "_checksums_with_intact_lineage"}:
            setattr(processors, name, partial(counted, getattr(processors, name)))

    def _failed_records(self) -> list[Change]:
        steps = self._workflow.workflow_steps() if self._workflow else ()
        failures = (failure for step in steps for failure in step.get_status().failures)
        return [Change(it.name, "failed", it.error or "no reason given", "record") for it in failures]

    def _problems(self, crashes: list[Change]) -> Iterator[Change]:
        """Yield each failure once, though the server may have refused it, and the SDK both counted and logged it."""
        yield from (refused := self._traffic.failures)
        records = [it for it in self._failed_records() if not (refused and it.entity in _BULK_FAILURES)]
        counted = {it.detail for it in records}
        logged = [it for it in self._logged.found if it.detail not in counted]
        server_messages = self._traffic.refusals if refused else ()
        missing = (_NO_MODULE.search(it.detail) for it in (*records, *logged) if it.action == "failed")
        if (found := next(filter(None, missing), None)) and self._extra:  # the other failures follow from it
            crashes = [Change.failure("workflow", _missing_extra(self._extra, found[1]), "task")]
        yield from crashes
        times: Counter[str] = Counter()
        for problem in dict.fromkeys(() if any(it.permanent for it in crashes) else (*records, *logged)):
            if not any(words in problem.detail for words in server_messages):
                times[problem.entity] += 1
                count = times[problem.entity]
                yield problem if count == 1 else replace(problem, entity=f"{problem.entity} ({count})")

    @property
    def _extra(self) -> str | None:
        """The SDK's extra for this connector. A custom connector has none."""
        connector = self._config["source"]["type"].removesuffix("-usage").removesuffix("-lineage")
        return None if connector.startswith("custom") else connector

    def _explained(self, error: Exception) -> Change:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ImportError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ImportError) and self._extra:
            error = _missing_extra(self._extra, cause.name)
        if isinstance(error, ConfigurationError):
            return Change.failure("workflow", error, "task")
        logging.getLogger(__name__).error("The workflow stopped", exc_info=error)
        return Change("workflow", "failed", f"The workflow stopped with {type(error).__name__}: {error}", "task")


def _set_dbt_dialect(dbt: Any) -> None:
    """Give the dbt source its SQL dialect. It would take it from a stored connection, and by default there is none."""
    from metadata.generated.schema.entity.services.databaseService import DatabaseService

    if not dbt.config.serviceConnection and (
        service := dbt.metadata.get_by_name(DatabaseService, dbt.config.serviceName)
    ):
        only_its_type = SimpleNamespace(root=SimpleNamespace(config=SimpleNamespace(type=service.serviceType)))
        dbt.config = dbt.config.model_copy(update={"serviceConnection": only_its_type})


def _missing_extra(extra: str, module: str | None) -> ConfigurationError:
    return ConfigurationError(
        f'This workflow needs the SDK\'s extra "{extra}", and the worker cannot import {module}. Build the image with '
        f'--build-arg CONNECTORS={extra}, or install "openmetadata-ingestion[{extra}]" at the version that it has.'
    )


def _end_with_the_task() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def serve(reviews: Callable[[Server], Callable[[], Review]]) -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_task, daemon=True).start()
    warnings.simplefilter("ignore")
    logging.basicConfig(format="%(levelname)s %(module)s: %(message)s", stream=sys.stdout, force=True)
    endpoint = Endpoint(**request["endpoint"])
    server = Server(Http(endpoint))
    writes = AssetWrites(server, reviews(server))
    Execution(request["config"], endpoint, request["dry_run"], writes).run()
    os._exit(0)  # a workflow that failed leaves its timer's thread running
