from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.model.edge import Edge
from airflow_provider_omgov.model.errors import OmgovError
from airflow_provider_omgov.model.globs import Globs
from airflow_provider_omgov.model.plan import Change, Plan
from airflow_provider_omgov.model.report import Report
from airflow_provider_omgov.model.selector import Selector
from airflow_provider_omgov.model.source import Source
from airflow_provider_omgov.operators import arguments
from airflow_provider_omgov.operators.link import OpenMetadataLink

try:
    from airflow.sdk.exceptions import AirflowException, AirflowFailException
except ImportError:  # Airflow 3.1
    from airflow.exceptions import AirflowException, AirflowFailException  # type: ignore[no-redef]

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.openmetadata.server import Server

_FAILURES_NAMED = 20


class GovernanceOperator(BaseOperator):
    """Plans a job, applies the plan and returns its report.

    :param openmetadata_conn_id: An `omgov` or `openmetadata` connection.
    :param dry_run: Log and report the plan, and write nothing.
    :param only: Globs that narrow this run. They never cause a removal.
    :param allow_empty: Succeed even if nothing matches.
    :param ownership_mark: The name under which this task claims what it writes; `dag_id.task_id` by default.
    """

    template_fields: Sequence[str] = ("openmetadata_conn_id", "dry_run", "only", "allow_empty", "ownership_mark")
    operator_extra_links = (OpenMetadataLink(),)
    ui_color = "#e4dcfa"

    def __init__(
        self,
        *,
        openmetadata_conn_id: str = OpenMetadataHook.default_conn_name,
        dry_run: bool | str = False,
        only: Globs | None = None,
        allow_empty: bool | str = False,
        ownership_mark: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.openmetadata_conn_id = openmetadata_conn_id
        self.dry_run = dry_run  # type: ignore[method-assign,assignment]
        self.only = only
        self.allow_empty = allow_empty
        self.ownership_mark = ownership_mark
        self.page_url = ""

    def plan(self, server: "Server") -> Plan:
        raise NotImplementedError

    def publish(self, report: Report, context: "Context") -> None:
        """Tell Airflow more of a run that wrote."""

    @property
    def claimant(self) -> str:
        return self.ownership_mark or f"{self.dag_id}.{self.task_id}"

    @property
    def only_globs(self) -> tuple[str, ...]:
        return arguments.texts("only", self.only)

    def execute(self, context: "Context") -> dict[str, Any]:
        report = Report()
        try:
            self._run(report, context)
        except OmgovError as error:
            report.record([Change.failure(self.task_id, error, "task")])
        except BaseException:  # a time-out or a kill
            _push(report, context)
            raise
        if report.failures:
            _push(report, context)
            raise self._failure(report)
        return report.as_json()

    def render_template(self, content: Any, context: "Context", *args: Any, **kwargs: Any) -> Any:
        """Declarations are frozen and shared between tasks, so each task gets a rendered copy."""
        if not isinstance(content, Source | Selector | Edge):
            return super().render_template(content, context, *args, **kwargs)
        rendered = {}
        for field in fields(content):
            declared = getattr(content, field.name)
            value = self.render_template(declared, context, *args, **kwargs)
            rendered[field.name] = value if value == declared else arguments.native(value)
        return replace(content, **rendered)

    def _run(self, report: Report, context: "Context") -> None:
        from airflow_provider_omgov.jobs.run import run
        from airflow_provider_omgov.openmetadata.server import page_url

        dry_run = arguments.flag("dry_run", self.dry_run)
        hook = OpenMetadataHook(self.openmetadata_conn_id)
        self.page_url = hook.public_url
        with hook.server() as server:
            plan = self.plan(server)
            if plan.page:
                self.page_url = page_url(hook.public_url, *plan.page)
            if plan.nothing_matched and not arguments.flag("allow_empty", self.allow_empty):
                # Before any write: with pruning on, a typo would remove everything.
                report.record(plan.findings)
                raise OmgovError(
                    f"{plan.nothing_matched}. Nothing was written; if that is expected, set allow_empty=True."
                )
            if plan.nothing_matched:
                self.log.warning("%s.", plan.nothing_matched)
            run(plan, report, dry_run=dry_run)
        counts = ", ".join(f"{count} {action}" for action, count in report.counts.items())
        self.log.info("%s: %s. See %s", "Dry run, nothing written" if dry_run else "Done", counts, self.page_url)
        if not dry_run:
            self.publish(report, context)

    def _failure(self, report: Report) -> Exception:
        failures = report.failures
        for failure in failures:
            self.log.error("%s", failure)
        lines = [it.detail if it.kind == "task" else f"{it.entity}: {it.detail}" for it in failures[:_FAILURES_NAMED]]
        if len(failures) > len(lines):
            lines.append(f"and {len(failures) - len(lines)} more, each named in the log")
        message = "\n".join([f"{len(failures)} failed:"] * (len(failures) > 1) + lines)
        hopeless = all(failure.permanent for failure in failures)
        return AirflowFailException(message) if hopeless else AirflowException(message)


def _push(report: Report, context: "Context") -> None:
    """Airflow pushes only what a task returns, and a failing task returns nothing."""
    if task_instance := context.get("ti"):
        task_instance.xcom_push(key="return_value", value=report.as_json())
