from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.operators.arguments import flag, native, text
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.runtime.dag import airflow_page
from airflow_provider_omgov.runtime.task_instance import is_running, origin_of
from airflow_provider_omgov.spec.agent import Agent
from airflow_provider_omgov.spec.sdk_secrets import masked

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.addons.sdk_workflows import StockWorkflow
    from airflow_provider_omgov.addons.sdk_workflows.process import WorkflowProcess
    from airflow_provider_omgov.addons.sdk_workflows.recording import StockRecording
    from airflow_provider_omgov.openmetadata.server import Server


class IngestionWorkflowOperator(GovernanceOperator):
    """Run one of OpenMetadata's stock workflows: metadata, usage, lineage, profiler, tests, dbt or classification.

    :param config: The workflow's config: a dict, YAML text, or a file's path or `s3://` URI. It takes values from
        Airflow's connections with `${conn.ID.password}`, and needs only its `source` section.
    :param file_conn_id: The `aws` connection for a config or a query log on S3.
    """

    template_fields = (*GovernanceOperator.template_fields, "config", "file_conn_id")
    template_fields_renderers = {"config": "yaml"}

    def __init__(
        self, *, config: Mapping[str, Any] | str | Path, file_conn_id: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.config = masked(config)  # before Airflow serializes it
        self.file_conn_id = file_conn_id
        self._process: WorkflowProcess | None = None
        self._recording: StockRecording | None = None

    def render_template_fields(self, *args: Any, **kwargs: Any) -> None:
        super().render_template_fields(*args, **kwargs)
        self.config = masked(native(self.config))  # a template may have brought a secret in

    def on_kill(self) -> None:
        super().on_kill()
        if self._process:
            self._process.stop()
        if self._recording:
            self._recording.stop()

    def _run(self, report: Report, context: "Context") -> None:
        """The SDK reads and writes in one pass, so there is no plan."""
        from airflow_provider_omgov.openmetadata.server import page_url

        if self._needs_approval:
            raise ConfigurationError("A stock workflow has no plan to approve; leave approved_plan out.")
        allow_empty = flag("allow_empty", self.allow_empty)
        with self.hook.server() as server, TemporaryDirectory(prefix="omgov-") as scratch:
            workflow = self._workflow(server, Path(scratch))
            if workflow.page:
                self.page_url = page_url(self.hook.public_url, *workflow.page)
            workflow.check()
            if self.was_dry:
                workflow.rehearse(report)
            else:
                with self._recorded(workflow, context) as recording:
                    workflow.run(report, allow_empty, partial(recording.begin, workflow))
        self._log_outcome(report)

    def _recorded(self, workflow: "StockWorkflow", context: "Context") -> "StockRecording":
        from airflow_provider_omgov.addons.sdk_workflows.config import service_of
        from airflow_provider_omgov.addons.sdk_workflows.recording import StockRecording

        agent = Agent(
            work="tests" if workflow.kind == "TestSuite" else "ingestion",
            service=service_of(workflow.config),
            stock_workflow=workflow.kind,
            owner=self.claimant,
            url=airflow_page(self.dag_id, self.task_id),
        )
        ti = context.get("ti")
        self._recording = StockRecording(workflow.server, agent, self.report, origin_of(ti), partial(is_running, ti))
        return self._recording

    def _workflow(self, server: "Server", scratch: Path) -> "StockWorkflow":
        from airflow_provider_omgov.addons.sdk_workflows import StockWorkflow, config, query_log
        from airflow_provider_omgov.addons.sdk_workflows.process import WorkflowProcess
        from airflow_provider_omgov.addons.sdk_workflows.references import resolve
        from airflow_provider_omgov.runtime.sources import read_file

        read = partial(read_file, conn_id=text("file_conn_id", self.file_conn_id), folder=self.dag_folder)
        resolved, secrets = resolve(config.read(native(self.config), read))
        config.complete(resolved, self.only_globs, scratch, server.http.is_v2)
        settings = config.settings_of(resolved)
        if given := settings.get("queryLogFilePath"):
            settings["queryLogFilePath"] = str(query_log.copy(str(given), self.dag_folder, read, scratch))
        self._process = WorkflowProcess(secrets)
        if self._is_stopped:
            self._process.stop()
        return StockWorkflow(server=server, config=resolved, process=self._process, folder=self.dag_folder)
