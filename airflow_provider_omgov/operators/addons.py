"""The add-ons' operators. Only the owner reports have one plan; the others give their spec straight to the add-on."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.operators.base import GovernanceOperator, push
from airflow_provider_omgov.operators.job import JobOperator
from airflow_provider_omgov.runtime.dag import airflow_page, try_of
from airflow_provider_omgov.spec.addons import ConsumeSpec, OwnerReportSpec, PreflightSpec, SdkWorkflowSpec
from airflow_provider_omgov.spec.arguments import native
from airflow_provider_omgov.spec.sdk_secrets import masked

if TYPE_CHECKING:
    from airflow.sdk import Context

_CHECKS_PUSHED = 200


class OwnerReportOperator(JobOperator):
    """Write an HTML report for each owner and one for the platform, mail them, and keep OpenMetadata's KPIs."""

    spec_type = OwnerReportSpec


class PreflightOperator(GovernanceOperator):
    """Check libraries, OpenMetadata, connections, certificates and pods, and log a fix for each failure.

    It writes nothing. A check that cannot run fails the task, unless there is nothing of its kind here and no argument
    asks for it.
    """

    spec_type = PreflightSpec
    takes_approval = True

    def work(self, context: "Context") -> None:
        from airflow_provider_omgov.addons.preflight import run_checks

        findings = run_checks(spec := self.read_spec(), self.hook, self.dag_folder, self.report)
        # The report lists nothing that passed.
        push(context, "checks", {it.entity: it.result for it in findings[:_CHECKS_PUSHED]})
        if all(it.excused for it in findings) and not spec.allow_empty:
            raise ConfigurationError("No check ran; take some checks out of skip, or set allow_empty=True.")


class ConsumeReportsOperator(GovernanceOperator):
    """Apply the signed tables, trends and lineage that applications have sent to a Kafka topic."""

    spec_type = ConsumeSpec

    def work(self, context: "Context") -> None:
        from airflow_provider_omgov.addons.kafka_reports import consume

        spec = self.read_spec()
        if spec.only:  # each batch has plans of its own, so there is none to narrow
            raise ConfigurationError("ConsumeReportsOperator takes neither only nor approved_plan; leave them out.")
        consume(spec, self.hook, self.report, dry_run=self.was_dry, is_stopped=lambda: self.is_stopped)


class IngestionWorkflowOperator(GovernanceOperator):
    """Run one of the SDK's workflows: metadata, usage, lineage, profiler, tests, dbt or classification."""

    spec_type = SdkWorkflowSpec
    template_fields_renderers = {"config": "yaml"}

    config: Any

    def after_init(self) -> None:
        super().after_init()
        self.config = masked(self.config)  # before Airflow serializes it

    def render_template_fields(self, *args: Any, **kwargs: Any) -> None:
        super().render_template_fields(*args, **kwargs)
        self.config = masked(native(self.config))  # a template may have brought a secret in

    def work(self, context: "Context") -> None:
        from airflow_provider_omgov.addons.sdk_workflows.workflow import SdkRunHistory, SdkWorkflow

        with self.hook.server() as server, TemporaryDirectory(prefix="omgov-") as scratch:
            workflow = SdkWorkflow(self.read_spec(), server, self.dag_folder, Path(scratch))
            self.link_to(workflow.page)
            self.when_stopped(workflow.process.stop)
            workflow.check()
            if self.was_dry:
                workflow.rehearse(self.report)
                return
            url = airflow_page(self.dag_id, self.task_id)
            history = SdkRunHistory(workflow, url, self.report, try_of(context.get("ti")))
            self.when_stopped(history.stop)
            with ExitStack() as shown:
                workflow.run(self.report, on_start=lambda: shown.enter_context(history))
