"""Runs one of the SDK's workflows, and reports what it really did."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow_provider_omgov.addons.sdk_workflows import config, postcheck, query_log
from airflow_provider_omgov.addons.sdk_workflows.assets import Assets, assets_in
from airflow_provider_omgov.addons.sdk_workflows.config import Config, service_of, settings_of
from airflow_provider_omgov.addons.sdk_workflows.process import WorkflowProcess
from airflow_provider_omgov.addons.sdk_workflows.references import resolve
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.endpoint import is_a_persons
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.sdk_runs import has_connection
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import Loading
from airflow_provider_omgov.runtime.sources import read_file
from airflow_provider_omgov.spec.addons import SdkWorkflowSpec

log = logging.getLogger(__name__)


@contextmanager
def prepared(spec: SdkWorkflowSpec, server: Server, folder: str) -> Iterator["SdkWorkflow"]:
    """Read and complete the workflow's config. The files that it needs are deleted at the end."""
    read = partial(read_file, conn_id=spec.file_conn_id, folder=folder)
    with TemporaryDirectory(prefix="omgov-") as scratch:
        resolved, secrets = resolve(config.read(spec.config, read))
        config.complete(resolved, spec.only, Path(scratch), server.http.is_v2)
        settings = settings_of(resolved)
        if given := settings.get("queryLogFilePath"):
            settings["queryLogFilePath"] = str(query_log.copy(str(given), folder, read, Path(scratch)))
        yield SdkWorkflow(spec=spec, server=server, config=resolved, process=WorkflowProcess(secrets), folder=folder)


@dataclass(kw_only=True)
class SdkWorkflow:
    """A workflow that is ready to run. The SDK reads and writes in one pass, so it has no plan."""

    spec: SdkWorkflowSpec
    server: Server
    config: Config
    process: WorkflowProcess
    folder: str
    """Where the config's relative paths start."""

    @property
    def kind(self) -> str:
        return settings_of(self.config)["type"]

    @property
    def page(self) -> tuple[str, str] | None:
        if table := settings_of(self.config).get("entityFullyQualifiedName"):
            return "table", str(table)
        if self.kind == "TestSuite":  # a logical suite, which belongs to no service
            return None
        family = self.kind.removesuffix("Metadata").lower() if self.kind.endswith("Metadata") else "database"
        kind = f"{family}Service"
        return (kind, names.join(service_of(self.config))) if kind in ASSETS_OF_SERVICE else None

    def service(self) -> Asset | None:
        kind = "databaseService" if self.kind == "TestSuite" else self.page and self.page[0]
        return self.server.assets.find(kind, names.join(service_of(self.config))) if kind else None

    def check(self) -> None:
        sdk, server = version("openmetadata-ingestion"), self.server.version
        options = self.config["workflowConfig"]["openMetadataServerConfig"]
        if _line(sdk) != _line(server) and str(options.get("enableVersionValidation")).lower() != "false":
            raise ConfigurationError(
                f"The worker has openmetadata-ingestion {sdk}, but the server is OpenMetadata {server}, and stock "
                f"workflows need the same major and minor version. Run this task in an image with SDK {_line(server)} "
                "(worker_pod(image=...)). This provider's other operators work with either."
            )
        if self.kind.endswith("Metadata") and is_a_persons(self.server.http.endpoint.token):
            raise ConfigurationError(
                "The OpenMetadata connection has a person's token, and under one the server lets a metadata workflow "
                "clear the descriptions that people wrote. Use a bot's token, from Settings > Bots."
            )
        if "serviceConnection" not in self.config["source"] and self.kind not in ("DBT", "TestSuite"):
            service = self.service()
            if self.page and not (service and has_connection(self.server.http, service)):
                raise ConfigurationError(
                    f'OpenMetadata stores no connection for the service "{service_of(self.config)}"; '
                    "give the config a source.serviceConnection."
                )

    def rehearse(self, report: Report) -> None:
        self.process.run(self.config, self.server.http.endpoint, True, self.folder, lambda: None)
        report.record(self._scrubbed(it) for it in self.process.output.changes if it.action == "failed")
        if not report.failures:
            detail = "the config is valid and the workflow could start; what it would write cannot be previewed"
            report.record([Change(service_of(self.config), "skipped", detail, f"{self.kind} workflow of")])

    def run(self, report: Report, history: AbstractContextManager[object]) -> None:
        """Run the workflow and repair what it harmed. `history` is entered once the config has proved valid."""
        with ExitStack() as shown:
            self._run(report, on_start=lambda: shown.enter_context(history))

    def _run(self, report: Report, on_start: Callable[[], object]) -> None:
        output, changes_assets = self.process.output, self.kind.endswith("Metadata") or self.kind == "DBT"
        before = self._assets(deleted_too=True) if changes_assets else Loading({})
        after: Assets = Loading({})
        outcomes = output.changes
        try:
            self.process.run(self.config, self.server.http.endpoint, False, self.folder, on_start)
            if changes_assets and output.started:
                written = [it for it in output.changes if it.action in ("updated", "deleted")]
                after = self._assets()
                problems = [it for it in output.changes if it.action in ("failed", "skipped")]
                outcomes = [*postcheck.outcomes(before, after, written, output.listed), *problems]
        finally:  # a task that is stopped still knows what was written
            report.record(dict.fromkeys(map(self._scrubbed, self._judged(outcomes))))
        if after:
            self._repair(report, before, after)
        for change in report:
            if change.action not in ("unchanged", "failed"):
                log.info("  %s", change)
        did_nothing = not output.knew_lineage and all(it.action == "skipped" for it in report)
        if did_nothing and not self.spec.allow_empty:
            raise ConfigurationError(
                f'The {self.kind} workflow of "{service_of(self.config)}" processed nothing. Check its filters, what '
                "its user may read, and that a metadata workflow has run; if that is expected, set allow_empty=True."
            )

    def _assets(self, deleted_too: bool = False) -> Assets:
        return assets_in(self.server, service, deleted_too=deleted_too) if (service := self.service()) else Loading({})

    def _repair(self, report: Report, before: Assets, after: Assets) -> None:
        dbt_tags = settings_of(self.config).get("dbtClassificationName", "dbtTags") if self.kind == "DBT" else None
        plan = Plan()
        plan.add(*postcheck.repairs(self.server, service_of(self.config), before, after, self.process.output, dbt_tags))
        if plan.changes:
            apply_plan(plan, report, dry_run=False)

    def _judged(self, changes: list[Change]) -> Iterator[Change]:
        """A test that this workflow ran fails the task. One that dbt ran has had its say in dbt's task."""
        for change in changes:
            if self.kind == "TestSuite" and change.kind == "test" and change.detail != "Success":
                detail = f"its result is {change.detail}; see the table's Data Quality tab"
                yield replace(change, action="failed", detail=detail, permanent=change.detail == "Failed")
            else:
                yield change

    def _scrubbed(self, change: Change) -> Change:
        return replace(change, entity=self.process.scrub(change.entity))


def _line(release: str) -> str:
    return ".".join(re.findall(r"\d+", release)[:2])
