"""What all operators share: they read their spec from rendered arguments, do their work, and publish a report."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator
from airflow.sdk.definitions.asset import AssetNameRef

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.gc import rare_gc
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.review import as_paragraph
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators.link import OpenMetadataLink
from airflow_provider_omgov.operators.signature import take_arguments
from airflow_provider_omgov.spec.arguments import Arguments, flag, native, text
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.globs import trimmed
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.spec.source import Source

try:
    from airflow.sdk.exceptions import AirflowException, AirflowFailException  # type: ignore[attr-defined]
except ImportError:  # Airflow 3.1
    from airflow.exceptions import AirflowException, AirflowFailException  # type: ignore[no-redef]

if TYPE_CHECKING:
    from airflow.sdk import Context

log = logging.getLogger(__name__)

_FROM_THE_TASK = ("claimant", "inlets")
"""Fields of a spec that are not arguments of its operator, because a task already has them."""


class TaskArguments(Arguments):
    """The arguments that operators take besides those of their specs."""

    openmetadata_conn_id: str = OpenMetadataHook.default_conn_name
    """The connection to OpenMetadata."""
    dry_run: bool = False
    """Log and report the plan, and write nothing."""
    ownership_mark: str | None = None
    """The name under which this task claims what it writes; `dag_id.task_id` by default."""
    approved_plan: str | None = None
    """The fingerprint of the only plan that may be applied. A dry run pushes it as the XCom `plan_fingerprint`."""


class GovernanceOperator(BaseOperator):
    """Does some work in OpenMetadata and returns its report.

    A subclass sets `spec_type`, whose fields become its arguments, and implements `work`.
    """

    spec_type: ClassVar[type[Arguments]]
    leaves_out: ClassVar[tuple[str, ...]] = ()
    """Those of `TaskArguments` that make no sense for this operator."""
    takes_approval: ClassVar[bool] = False
    """Whether its work writes nothing but an `approved_plan`. If not, one that is given fails the task."""
    operator_extra_links = (OpenMetadataLink(),)
    ui_color = "#e4dcfa"

    openmetadata_conn_id: str
    ownership_mark: str | None = None
    approved_plan: str | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "spec_type" in vars(cls):
            arguments, absent = cls.spec_type.arguments() | TaskArguments.arguments(), _FROM_THE_TASK + cls.leaves_out
            take_arguments(cls, {name: field for name, field in arguments.items() if name not in absent})

    def after_init(self) -> None:
        """Finish the constructor, once the arguments are attributes."""
        self.needs_approval = self.approved_plan is not None  # a template that finds no XCom may render to None
        self.page_url = ""
        self.report = Report()
        self.was_dry = self.is_stopped = False
        self._on_stop: list[Callable[[], None]] = []

    def given(self) -> dict[str, Any]:
        """The rendered values from which the spec is read."""
        return {name: getattr(self, name) for name in self.spec_type.arguments()}

    def read_spec(self) -> Any:
        """Check the rendered arguments, and return them as a `spec_type`."""
        return self.spec_type.model_validate(self.given())

    def work(self, context: "Context") -> None:
        """Do what the spec says, and record the outcomes in `self.report`."""
        raise NotImplementedError

    @cached_property
    def hook(self) -> OpenMetadataHook:
        return OpenMetadataHook(trimmed(self.openmetadata_conn_id))

    @property
    def claimant(self) -> str:
        return text("ownership_mark", self.ownership_mark) or f"{self.dag_id}.{self.task_id}"

    @property
    def dag_folder(self) -> str:
        return self.dag.folder if self.has_dag() else ""

    def execute(self, context: "Context") -> dict[str, Any]:
        if not hasattr(self, "spec_type"):
            raise AirflowFailException(f"{type(self).__name__} has no spec_type; set it to a subclass of Arguments.")
        report = self.report = Report()
        try:
            self.was_dry = flag("dry_run", self.dry_run)
            self._check_approval()
            with suppress(OmgovError):  # the work itself says what is wrong with the connection
                self.page_url = self.hook.public_url
            with rare_gc():
                self.work(context)
            title = "Dry run, nothing written" if self.was_dry else "Done"
            log.info("%s: %s.\n    See %s", title, report.summary(), self.page_url)
        except OmgovError as error:
            report.record([Change.failure(self.task_id, error, "task")])
        except BaseException:  # a time-out or a kill
            self._push_report(context)
            raise
        finally:
            self._on_stop = []
        if report.failures:
            self._push_report(context)
            if self.was_dry:
                log.error("This dry run failed; nothing was written.")
            for failure in report.failures:
                log.error("%s", as_paragraph(failure))
            raise (AirflowException if report.is_worth_retrying else AirflowFailException)(report.why_failed())
        if self.was_dry:
            self.outlets = []  # or Airflow would start the DAGs that wait for them
        return report.as_json(dry_run=self.was_dry)

    def link_to(self, page: tuple[str, str] | None) -> None:
        """Point the task's OpenMetadata link at an entity, given by its kind and FQN."""
        from airflow_provider_omgov.openmetadata.server import page_url

        if page:
            self.page_url = page_url(self.hook.public_url, *page)

    def when_stopped(self, stop: Callable[[], None]) -> None:
        """Call `stop` when Airflow stops the task, or now if it already has."""
        self._on_stop.append(stop)
        if self.is_stopped:
            stop()

    def on_kill(self) -> None:
        """Stop the work. On SIGTERM Airflow calls this and raises nothing, so the task would write on until SIGKILL."""
        self.is_stopped = True
        for stop in self._on_stop:
            stop()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_provider_omgov.operators.facets import of_report

        return of_report(self.report, self.was_dry)

    def render_template(
        self, content: Any, context: "Context", jinja_env: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Render a value, or a copy of a declaration: those are frozen, and shared between tasks."""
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
                rendered[field.name] = None if is_unset else native(value)
        return replace(content, **rendered)

    def _check_approval(self) -> None:
        if self.needs_approval and not self.takes_approval:
            raise ConfigurationError(f"{type(self).__name__} has no plan to approve; leave approved_plan out.")

    def _is_template_file(self, text: str) -> bool:
        return text.endswith(tuple(self.template_ext))

    def _push_report(self, context: "Context") -> None:
        """Push the report as the task's result, since a task that raises returns nothing."""
        if self.do_xcom_push:
            push(context, "return_value", self.report.as_json(dry_run=self.was_dry))


def push(context: "Context", key: str, value: Any) -> None:
    if (task_instance := context.get("ti")) is not None:
        task_instance.xcom_push(key=key, value=value)


def pulled(task_id: str, key: str) -> str:
    """A template that gives another task's XCom."""
    return f"{{{{ ti.xcom_pull(task_ids={task_id!r}, key={key!r}) }}}}"


def uris(lets: Sequence[Any]) -> list[str]:
    """The URIs of a task's inlets or outlets. Aliases and other objects name no place."""
    if named := [let.name for let in lets if isinstance(let, AssetNameRef)]:
        raise ConfigurationError(f'Asset.ref(name="{named[0]}") does not say where it is; give the Asset, or its uri.')
    return [let.uri for let in lets if isinstance(getattr(let, "uri", None), str)]
