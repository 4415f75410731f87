"""Applies the signed records of a Kafka topic to the catalog."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from airflow_provider_omgov.addons.kafka_reports.applications import Applications
from airflow_provider_omgov.addons.kafka_reports.cursor import Cursor
from airflow_provider_omgov.addons.kafka_reports.drain import Drain
from airflow_provider_omgov.addons.kafka_reports.session import DrainSession
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.spec.addons import ConsumeSpec

if TYPE_CHECKING:
    from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic


def consume(
    spec: ConsumeSpec, hook: OpenMetadataHook, report: Report, *, dry_run: bool, is_stopped: Callable[[], bool]
) -> None:
    """Apply the topic's new and held records, while no other run can, and record the outcomes in the report."""
    applications = Applications(spec.applications)
    with closing(open_topic(spec)) as topic:
        topic.check()
        with nullcontext() if dry_run else topic.alone(spec.max_seconds), hook.server() as server:
            view = Catalog(server) if dry_run else server  # so that a record finds the table that an earlier one brings
            session = DrainSession(server=view, report=report, dry_run=dry_run, force=spec.force, is_stopped=is_stopped)
            Drain(session, Cursor(topic, dry_run=dry_run), applications, spec).run()


def open_topic(spec: ConsumeSpec) -> "KafkaTopic":
    try:
        from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic
    except ModuleNotFoundError:
        raise ConfigurationError("Kafka's provider is missing; install this one with its kafka extra.") from None
    dead_letters, group = spec.dead_letter_topic or f"{spec.topic}.dead", spec.group_id or f"omgov.{spec.topic}"
    return KafkaTopic(spec.kafka_conn_id, spec.topic, dead_letters, group)
