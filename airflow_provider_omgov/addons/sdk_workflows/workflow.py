"""Runs one of the SDK's workflows, and reports what it really did."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from airflow_provider_omgov.addons.sdk_workflows import config, postcheck, query_log
from airflow_provider_omgov.addons.sdk_workflows.config import service_of, settings_of
from airflow_provider_omgov.addons.sdk_workflows.process import WorkflowProcess
from airflow_provider_omgov.addons.sdk_workflows.protection import Assets, assets_in
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.versions import release
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.run_history import RunHistory
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.agents import agent_type, has_connection
from airflow_provider_omgov.openmetadata.endpoint import is_a_persons
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import Loading
from airflow_provider_omgov.runtime.sources import read_file
from airflow_provider_omgov.spec.addons import SdkWorkflowSpec
from airflow_provider_omgov.spec.agent import Agent, TaskTry

log = logging.getLogger(__name__)


class SdkWorkflow:
    """A workflow that is ready to run. The SDK reads and writes in one pass, so it has no plan."""

    def __init__(self, spec: SdkWorkflowSpec, server: Server, folder: str, scratch: Path) -> None:
        """Read and complete the config. Its relative paths start at `folder`, and its files go into `scratch`."""
        self.spec, self.server, self.folder = spec, server, folder
        read = partial(read_file, conn_id=spec.file_conn_id, folder=folder)
        self.config, secrets = config.resolve(config.read(spec.config, read))
        self.process = WorkflowProcess(secrets)
        config.complete(self.config, spec.only, scratch, version("openmetadata-ingestion"))
        settings = settings_of(self.config)
        if given := settings.get("queryLogFilePath"):
            settings["queryLogFilePath"] = str(query_log.copy(str(given), folder, read, scratch))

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
        options, line = self.config["workflowConfig"]["openMetadataServerConfig"], release(server)[:2]
        if release(sdk)[:2] != line and str(options.get("enableVersionValidation")).lower() != "false":
            raise ConfigurationError(
                f"The worker has openmetadata-ingestion {sdk}, but the server is OpenMetadata {server}, and stock "
                f"workflows need the same major and minor version. Run this task in an image with SDK "
                f"{'.'.join(map(str, line))} (worker_pod(image=...)). This provider's other operators work with either."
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
        report.record(self._as_reported(it) for it in self.process.changes if it.action == "failed")
        if not report.failures:
            detail = "the config is valid and the workflow could start; what it would write cannot be previewed"
            report.record([Change(service_of(self.config), "skipped", detail, f"{self.kind} workflow of")])

    def run(self, report: Report, on_start: Callable[[], object]) -> None:
        """Run the workflow and repair what it harmed. `on_start` is called once the config has proved valid."""
        process, changes_assets = self.process, self.kind.endswith("Metadata") or self.kind == "DBT"
        before = self._assets(deleted_too=True) if changes_assets else Loading({})
        after: Assets = Loading({})
        outcomes = process.changes
        try:
            process.run(self.config, self.server.http.endpoint, False, self.folder, on_start)
            if changes_assets and process.started:
                written = [it for it in process.changes if it.action in ("updated", "deleted")]
                after = self._assets()
                problems = [it for it in process.changes if it.action in ("failed", "skipped")]
                outcomes = [*postcheck.outcomes(before, after, written, process.listed), *problems]
        finally:  # a task that is stopped still knows what was written
            report.record(dict.fromkeys(map(self._as_reported, outcomes)))
        if after:
            self._repair(report, before, after)
        for change in report:
            if change.action not in ("unchanged", "failed"):
                log.info("  %s", change)
        did_nothing = not process.knew_lineage and all(it.action == "skipped" for it in report)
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
        plan.add(*postcheck.repairs(self.server, service_of(self.config), before, after, self.process, dbt_tags))
        if plan.changes:
            apply_plan(plan, report, dry_run=False)

    def _as_reported(self, change: Change) -> Change:
        """A test that this workflow ran fails the task. One that dbt ran has had its say in dbt's task."""
        if self.kind == "TestSuite" and change.kind == "test" and change.detail != "Success":
            detail = f"its result is {change.detail}; see the table's Data Quality tab"
            change = replace(change, action="failed", detail=detail, permanent=change.detail == "Failed")
        return replace(change, entity=self.process.scrub(change.entity))


class SdkRunHistory(RunHistory):
    """Shows a workflow's runs in OpenMetadata, with the task's own result. The SDK's would pass at 90 %."""

    def __init__(self, workflow: SdkWorkflow, url: str, report: Report, this_try: TaskTry | None) -> None:
        agent = Agent(
            work="tests" if workflow.kind == "TestSuite" else "ingestion",
            service=service_of(workflow.config),
            key=workflow.kind,
            subject=workflow.kind,
            claimant=workflow.spec.claimant,
            url=url,
        )
        super().__init__(workflow.server, agent, report, this_try)
        self._workflow = workflow

    def _create_agent(self) -> bool:
        if service := self._workflow.service():
            self._server.runs.create(self._agent, service, agent_type(self._workflow.kind, self._server.version))
        return service is not None

    def _public_reason(self, failure: Change) -> str:
        """Leave out the SDK's words, which can quote a row or a query."""
        return super()._public_reason(failure) if failure.kind == "test" else "See the task's log in Airflow."
