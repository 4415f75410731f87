from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.operators.arguments import flag, mapping, text, texts, whole_number
from airflow_provider_omgov.operators.base import AirflowFailException, GovernanceOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.addons.kafka_reports import Drain, Limits
    from airflow_provider_omgov.addons.kafka_reports.application import Application
    from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic

_SETTINGS = {"key_conn_id", "services", "sources"}


class ConsumeReportsOperator(GovernanceOperator):
    """Apply the signed tables, trends and lineage that applications have sent to a Kafka topic.

    :param applications: By name: the `key_conn_id` whose password is its key, the `services` that it may write to,
        and optionally the `sources`, which are services that it may only draw lineage from.
    :param dead_letter_topic: Where bad records go; `<topic>.dead` by default.
    :param group_id: The consumer group, which nothing else may use; `omgov.<topic>` by default.
    :param batch_size: Records between two commits.
    :param max_records: New records that one run reads.
    :param max_seconds: After this long, a run starts no batch of new records.
    :param max_backlog: The task fails if more records than this are left.
    :param wait_seconds: How long a record may wait for a table or a column that it names.
    :param force: Take over another source's tables, and accept the loss of a sensitive column.
    :param reject_held: Send to the dead letters what earlier runs held, if it still cannot be applied.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        *("topic", "applications", "kafka_conn_id", "dead_letter_topic", "group_id", "force", "reject_held"),
        *("batch_size", "max_records", "max_seconds", "max_backlog", "wait_seconds"),
    )

    def __init__(
        self,
        *,
        topic: str,
        applications: Mapping[str, Mapping[str, Any]] | str,
        kafka_conn_id: str = "kafka_default",
        dead_letter_topic: str | None = None,
        group_id: str | None = None,
        batch_size: int | str = 500,
        max_records: int | str = 20_000,
        max_seconds: int | str = 600,
        max_backlog: int | str = 10_000,
        wait_seconds: int | str = 3600,
        force: bool | str = False,
        reject_held: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.topic = topic
        self.applications = applications
        self.kafka_conn_id = kafka_conn_id
        self.dead_letter_topic = dead_letter_topic
        self.group_id = group_id
        self.batch_size = batch_size
        self.max_records = max_records
        self.max_seconds = max_seconds
        self.max_backlog = max_backlog
        self.wait_seconds = wait_seconds
        self.force = force
        self.reject_held = reject_held
        self._drain: Drain | None = None

    def _run(self, report: Report, context: "Context") -> None:
        """Each batch has plans of its own, so there is no single one to narrow or approve."""
        from airflow_provider_omgov.addons.kafka_reports import Drain, Session

        if self.only_globs or self._needs_approval:
            raise ConfigurationError("ConsumeReportsOperator takes neither only nor approved_plan; leave them out.")
        force, reject_held = flag("force", self.force), flag("reject_held", self.reject_held)
        applications, limits = self._applications(), self._limits()
        with closing(self._topic()) as topic:
            topic.check()
            with nullcontext() if self.was_dry else topic.alone(limits.max_seconds), self.hook.server() as server:
                session = Session(
                    server=server, report=report, dry_run=self.was_dry, force=force, is_stopped=lambda: self._is_stopped
                )
                self._drain = Drain(session, topic, applications, limits)
                self._drain.run(reject_held=reject_held)
        self._log_outcome(report)

    def _failure(self, report: Report) -> Exception:
        failure = super()._failure(report)
        return AirflowFailException(str(failure)) if self._drain and self._drain.must_not_retry else failure

    def _applications(self) -> dict[str, "Application"]:
        from airflow_provider_omgov.addons.kafka_reports.keys import check_distinct, read_application

        applications = {}
        for name, given in mapping("applications", self.applications).items():
            settings = given if isinstance(given, Mapping) else {}
            conn_id, services = text("key_conn_id", settings.get("key_conn_id")), settings.get("services")
            if not conn_id or not texts("services", services) or settings.keys() - _SETTINGS:
                raise ConfigurationError(f'The application "{name}" takes key_conn_id, services and perhaps sources.')
            sources = texts("sources", settings.get("sources"))
            applications[name] = read_application(name, conn_id, texts("services", services), sources)
        if not applications:
            raise ConfigurationError("applications is empty, so every record would be refused; name at least one.")
        check_distinct(applications)
        return applications

    def _limits(self) -> "Limits":
        from airflow_provider_omgov.addons.kafka_reports import Limits

        limits = Limits(**{it.name: whole_number(it.name, getattr(self, it.name)) for it in fields(Limits)})
        if not (0 < limits.batch_size <= 10_000 and limits.max_records and limits.max_seconds):
            raise ConfigurationError("batch_size must be from 1 to 10,000, and max_records and max_seconds at least 1.")
        return limits

    def _topic(self) -> "KafkaTopic":
        try:
            from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic
        except ModuleNotFoundError:
            raise ConfigurationError("Kafka's provider is missing; install this one with its kafka extra.") from None
        topic = text("topic", self.topic)
        dead_letters = text("dead_letter_topic", self.dead_letter_topic) or f"{topic}.dead"
        if not topic or topic == dead_letters:
            raise ConfigurationError("topic and dead_letter_topic must name two different topics.")
        return KafkaTopic(self.kafka_conn_id, topic, dead_letters, text("group_id", self.group_id) or f"omgov.{topic}")
