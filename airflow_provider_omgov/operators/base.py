import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.gc import rare_gc
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.review import as_markdown, as_paragraph, fingerprint
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators import arguments, upstream
from airflow_provider_omgov.operators.link import OpenMetadataLink
from airflow_provider_omgov.runtime.dag import workflow_around, workflow_of
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.globs import Globs, trimmed
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.spec.source import Source
from airflow_provider_omgov.spec.workflow import Workflow

try:
    from airflow.sdk.exceptions import AirflowException, AirflowFailException  # type: ignore[attr-defined]
except ImportError:  # Airflow 3.1
    from airflow.exceptions import AirflowException, AirflowFailException  # type: ignore[no-redef]

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.catalog import Catalog
    from airflow_provider_omgov.openmetadata.server import Server

log = logging.getLogger(__name__)

_FAILURES_NAMED = 20


class GovernanceOperator(BaseOperator):
    """Plans a job, applies the plan and returns its report.

    :param openmetadata_conn_id: An `omgov` or `openmetadata` connection.
    :param dry_run: Log and report the plan, and write nothing.
    :param only: Globs that narrow this run. They never cause a removal.
    :param allow_empty: Succeed even if nothing matches.
    :param ownership_mark: The name under which this task claims what it writes; `dag_id.task_id` by default.
    :param approved_plan: The `plan_fingerprint` XCom of a dry run. Any other plan is refused.
    """

    template_fields: Sequence[str] = (
        "openmetadata_conn_id",
        "dry_run",
        "only",
        "allow_empty",
        "ownership_mark",
        "approved_plan",
    )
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
        approved_plan: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.openmetadata_conn_id = openmetadata_conn_id
        self.dry_run = dry_run  # type: ignore[method-assign,assignment]
        self.only = only
        self.allow_empty = allow_empty
        self.ownership_mark = ownership_mark
        self.approved_plan = approved_plan
        self._needs_approval = approved_plan is not None  # a template that finds no XCom may render to None
        self.page_url = ""
        self.report = Report()
        self.was_dry = self._is_stopped = False

    def plan(self, server: "Server") -> Plan:
        raise NotImplementedError

    def recorded(self, server: "Server", context: "Context") -> AbstractContextManager[Callable[[Plan], Plan]]:
        """Surrounds planning and applying. What it gives may add its own steps to the plan."""
        return nullcontext(lambda plan: plan)

    def pruning(self, prune: bool | str) -> bool:
        """`only` never causes a removal."""
        return arguments.flag("prune", prune) and not self.only_globs

    def workflow(self) -> Workflow:
        service = self.hook.pipeline_service
        return workflow_of(self.dag, service) if self.has_dag() else workflow_around(self.dag_id, self.task_id, service)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_provider_omgov.operators.facets import of_report

        return of_report(self.report, self.was_dry)

    @cached_property
    def hook(self) -> OpenMetadataHook:
        return OpenMetadataHook(trimmed(self.openmetadata_conn_id))

    @property
    def claimant(self) -> str:
        return arguments.text("ownership_mark", self.ownership_mark) or f"{self.dag_id}.{self.task_id}"

    @property
    def dag_folder(self) -> str:
        return self.dag.folder if self.has_dag() else ""

    @property
    def only_globs(self) -> tuple[str, ...]:
        return arguments.texts("only", self.only)

    def execute(self, context: "Context") -> dict[str, Any]:
        report = self.report = Report()
        try:
            self.was_dry = arguments.flag("dry_run", self.dry_run)
            with suppress(OmgovError):  # the work itself says what is wrong with the connection
                self.page_url = self.hook.public_url
            with rare_gc():
                self._run(report, context)
        except OmgovError as error:
            report.record([Change.failure(self.task_id, error, "task")])
        except BaseException:  # a time-out or a kill
            self._push_report(context)
            raise
        if report.failures:
            self._push_report(context)
            raise self._failure(report)
        if self.was_dry:
            self.outlets = []  # or Airflow would start the DAGs that wait for them
        return report.as_json(dry_run=self.was_dry)

    def on_kill(self) -> None:
        """On SIGTERM Airflow calls this and raises nothing, so the task would write on until SIGKILL."""
        self._is_stopped = True

    def render_template(
        self, content: Any, context: "Context", jinja_env: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Declarations are frozen and shared between tasks, so each task gets a rendered copy."""
        jinja_env = jinja_env or self.get_template_env()
        is_text = isinstance(content, str) and not self._is_template_file(content)
        if is_text and all(kind == "data" for _, kind, _ in jinja_env.lex(content)):
            return content  # rendered as a native object, the table "2024" and the value "1.10" would be numbers
        if not isinstance(content, Source | Selector | Edge | QualityTest):
            return super().render_template(content, context, jinja_env, *args, **kwargs)
        rendered: dict[str, Any] = {}
        for field in fields(content):
            declared = getattr(content, field.name)
            value = self.render_template(declared, context, jinja_env, *args, **kwargs)
            if value != declared:
                # A form's empty field leaves a source's option unset. In a selector it would widen the selection.
                is_unset = value == "None" and field.default is None and isinstance(content, Source)
                rendered[field.name] = None if is_unset else arguments.native(value)
        return replace(content, **rendered)

    def _run(self, report: Report, context: "Context") -> None:
        """Tasks whose work is not one plan override this."""
        from airflow_provider_omgov.engine.merging import merge
        from airflow_provider_omgov.engine.runner import run
        from airflow_provider_omgov.openmetadata.server import page_url

        with self._server(context) as server, self.recorded(server, context) as follow:
            planned = self.plan(server)
            plan = merge([planned], server)
            if plan.page:
                self.page_url = page_url(self.hook.public_url, *plan.page)
            if plan.nothing_matched and not arguments.flag("allow_empty", self.allow_empty):
                # Before any write: with pruning on, a typo would remove everything.
                report.record(plan.findings)
                raise ConfigurationError(
                    f"{plan.nothing_matched}. Nothing was written; if that is expected, set allow_empty=True."
                )
            if plan.nothing_matched:
                log.warning("%s.", plan.nothing_matched)
            self._review(plan, context)
            plan = follow(plan)
            server.start_writing()
            run(plan, report, dry_run=self.was_dry, is_stopped=lambda: self._is_stopped)
        self._log_outcome(report)

    @contextmanager
    def _server(self, context: "Context") -> Iterator["Catalog"]:
        from airflow_provider_omgov.engine.catalog import Catalog

        drafts = upstream.planned_before(self, context.get("ti"), self.approved_plan) if self.was_dry else None
        with self.hook.server() as server:
            yield Catalog(server, drafts)

    def _is_template_file(self, text: str) -> bool:
        return text.endswith(tuple(self.template_ext))

    def _push_report(self, context: "Context") -> None:
        """A task that raises returns nothing."""
        if self.do_xcom_push:
            push(context, "return_value", self.report.as_json(dry_run=self.was_dry))

    def _log_outcome(self, report: Report) -> None:
        counts = ", ".join(f"{count} {action}" for action, count in report.counts.items() if count)
        title = "Dry run, nothing written" if self.was_dry else "Done"
        log.info("%s: %s.\n    See %s", title, counts or "nothing to do", self.page_url)

    def _review(self, plan: Plan, context: "Context") -> None:
        """Offer a dry plan for approval and to later tasks, and refuse a plan that is not the approved one."""
        if not (self.was_dry or self._needs_approval):
            return
        planned = fingerprint(plan)
        if self.was_dry:
            push(context, "plan_markdown", as_markdown(plan))
            push(context, "plan_fingerprint", planned)
        if plan.steps:
            # Once a plan is applied for real, later tasks must read the catalog, and not its drafts.
            drafts = (draft for step in plan.steps for draft in step.drafts()) if self.was_dry else ()
            upstream.pass_on(self, context.get("ti"), planned, drafts)
        if self._needs_approval and planned != self.approved_plan:
            log.info("The plan is now:\n%s", "\n".join(map(str, plan.changes)))
            raise ConfigurationError(
                "The plan is no longer the one that was approved, so nothing was written; plan and approve again. "
                "(The planning and the applying task need the same arguments and ownership_mark.)"
            )

    def _failure(self, report: Report) -> Exception:
        failures = report.failures
        if self.was_dry:
            log.error("This dry run failed; nothing was written.")
        for failure in failures:
            log.error("%s", as_paragraph(failure))
        lines = [it.detail if it.kind == "task" else f"{it.entity}: {it.detail}" for it in failures[:_FAILURES_NAMED]]
        if len(failures) > len(lines):
            lines.append(f"and {len(failures) - len(lines)} more, each named in the log")
        message = "\n".join([f"{len(failures)} failed:"] * (len(failures) > 1) + lines)
        hopeless = all(failure.permanent for failure in failures)
        return AirflowFailException(message) if hopeless else AirflowException(message)


def push(context: "Context", key: str, value: Any) -> None:
    if (task_instance := context.get("ti")) is not None:
        task_instance.xcom_push(key=key, value=value)
