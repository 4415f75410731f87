"""Checks a batch of messages, and applies its records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from airflow_provider_omgov.addons.kafka_reports import lineage, tables, trends
from airflow_provider_omgov.addons.kafka_reports.applications import Application
from airflow_provider_omgov.addons.kafka_reports.session import DrainSession
from airflow_provider_omgov.addons.kafka_reports.topic import Message
from airflow_provider_omgov.addons.kafka_reports.verdicts import (
    BadRecord,
    Received,
    UnverifiedRecord,
    Verdict,
    Verdicts,
)
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.reporter.envelope import Envelope, RecordError
from airflow_provider_omgov.reporter.records import LineageRecord, TableRecord, TrendRecord, parse


@dataclass
class Batches:
    session: DrainSession
    applications: Mapping[str, Application]
    verified: Counter[str] = field(default_factory=Counter)
    """How many good signatures each application has shown."""

    def apply(self, messages: Sequence[Message], *, is_retry: bool) -> Verdicts:
        verdicts: Verdicts = {}
        kinds: dict[type, list[Received]] = {TableRecord: [], TrendRecord: [], LineageRecord: []}
        for message in messages:
            try:
                outcome = self._admit(message, is_retry)
            except RecordError as error:
                outcome = BadRecord(str(error))
            if isinstance(outcome, Verdict):
                verdicts[message.partition, message.offset] = outcome
            else:
                kinds[type(outcome.record)].append(outcome)
        for job, kind in ((tables, TableRecord), (trends, TrendRecord), (lineage, LineageRecord)):  # tables first
            if kinds[kind]:
                verdicts |= job.apply(self.session, kinds[kind])
        return verdicts

    def _admit(self, message: Message, is_retry: bool) -> Received | Verdict:
        envelope = Envelope.open(message.value)
        if (application := self.applications.get(envelope.application)) is None:
            return BadRecord(f'the application "{envelope.application}" is not among this task\'s applications')
        if not any(map(envelope.is_signed_with, application.keys)):
            return UnverifiedRecord(
                f'its signature is not that of the application "{application.name}"', application.name
            )
        self.verified[application.name] += 1
        application.check(record := parse(envelope.body))
        # Kafka's timestamp is not signed, so one in the future must not make a record wait for ever.
        sent = message.timestamp if record.at < message.timestamp <= now() else record.at
        return Received((message.partition, message.offset), application.name, record, sent, is_retry)
