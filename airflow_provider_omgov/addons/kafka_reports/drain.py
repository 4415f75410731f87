"""One run: the new records, a second try of those that are held, and then a decision on each that is left."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from airflow_provider_omgov.addons.kafka_reports import lineage, tables, trends
from airflow_provider_omgov.addons.kafka_reports.applications import Applications
from airflow_provider_omgov.addons.kafka_reports.cursor import Cursor, Message
from airflow_provider_omgov.addons.kafka_reports.session import DrainSession, Received
from airflow_provider_omgov.addons.kafka_reports.verdicts import (
    BadRecord,
    EarlyRecord,
    RecordId,
    ServerFailure,
    UnverifiedRecord,
    Verdicts,
)
from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.reporter.records import LineageRecord, TableRecord, TrendRecord
from airflow_provider_omgov.spec.addons import ConsumeSpec

SUSPICIOUS_ALONE = 3
SUSPICIOUS_ANYWAY = 20
"""So many wrong signatures of one application, without or with good ones, look like a wrong key and not a forger."""
_Kind = TypeVar("_Kind")


class Drain:
    def __init__(self, session: DrainSession, cursor: Cursor, applications: Applications, spec: ConsumeSpec) -> None:
        self._session, self._cursor, self._applications, self._spec = session, cursor, applications, spec
        self._topic = cursor.topic
        self._overdue = now() - spec.wait_seconds * 1000
        self._deadline = time.monotonic() + spec.max_seconds
        self._held: Verdicts = {}
        self._allowed = spec.max_records

    def run(self) -> None:
        cursor, spec = self._cursor, self._spec
        inherited = cursor.held
        self._tell_losses()
        while True:
            met_outage, tried_all = self._read_on(), self._retry()
            if not (met_outage and tried_all) or self._held_as(ServerFailure):
                break

        doomed = self._forged() | (self._expired() if tried_all else set())
        if spec.reject_held:
            doomed |= (inherited & self._held.keys()) | self._held_as(UnverifiedRecord).keys()
        for batch in cursor.again(doomed, spec.batch_size):
            self._settle([], [(it, self._held.pop(it.record_id).reason) for it in batch])

        self._tell_held()
        self._tell_losses()
        if cursor.untold:
            fate = f'sent {cursor.untold} to "{self._topic.dead_letters}", or found that Kafka had deleted them'
            self._fail_once("records", f"a run that was cut short {fate}")
        if (backlog := cursor.backlog()) > spec.max_backlog:
            reason = (
                f"{backlog:,} records are left, and max_backlog is {spec.max_backlog:,}; "
                "run the task more often, or raise max_records and max_seconds"
            )
            self._tell(f"{self._topic.name} backlog", "failed", reason)
        cursor.finish()

    def _read_on(self) -> bool:
        """Apply new records, and return whether only an outage stopped that: the run must not end green halfway."""
        while self._allowed and not self._cursor.is_drained:
            batch = self._cursor.next_batch(min(self._allowed, self._spec.batch_size))
            self._allowed -= len(batch)
            verdicts = self._apply(batch, is_retry=False)
            if time.monotonic() >= self._deadline:
                break
            if len(verdicts) == len(batch) and any(isinstance(it, ServerFailure) for it in verdicts.values()):
                return bool(self._allowed) and not self._cursor.is_drained
        return False

    def _retry(self) -> bool:
        """Try the held records again, and return whether there was time for all."""
        record_ids = self._cursor.held - self._held_as(UnverifiedRecord).keys()
        deadline = time.monotonic() + self._spec.max_seconds  # its own, or a steady backlog would starve them
        while record_ids:
            before = self._cursor.held
            for batch in self._cursor.again(record_ids, self._spec.batch_size):
                self._apply(batch, is_retry=True)
                if time.monotonic() >= deadline:
                    return False
            if self._cursor.held == before:
                break
            # A later batch may have brought the table that an earlier one was waiting for.
            record_ids = set(self._held_as(EarlyRecord))
        return True

    def _apply(self, batch: Sequence[Message], *, is_retry: bool) -> Verdicts:
        admitted = {message.record_id: self._applications.admit(message, is_retry) for message in batch}
        verdicts = {record_id: it for record_id, it in admitted.items() if not isinstance(it, Received)}
        for job, kind in ((tables, TableRecord), (trends, TrendRecord), (lineage, LineageRecord)):  # tables first
            if records := [it for it in admitted.values() if isinstance(it, Received) and isinstance(it.record, kind)]:
                verdicts |= job.apply(self._session, records)
        done, rejected = [], []
        for message in batch:
            self._held.pop(record_id := message.record_id, None)
            if (verdict := verdicts.get(record_id)) is None:
                done.append(record_id)
            elif isinstance(verdict, BadRecord):
                rejected.append((message, verdict.reason))
            else:
                self._held[record_id] = verdict
        self._settle(done, rejected)
        return verdicts

    def _settle(self, done: Sequence[RecordId], rejected: Sequence[tuple[Message, str]]) -> None:
        self._cursor.settle(done, rejected)
        fate = f'{"would go" if self._session.dry_run else "sent"} to "{self._topic.dead_letters}"'
        for message, reason in rejected:
            self._fail_once(f"{message.partition}@{message.offset}", f"{reason.removesuffix('.')}; {fate}")

    def _held_as(self, kind: type[_Kind]) -> dict[RecordId, _Kind]:
        return {record_id: it for record_id, it in self._held.items() if isinstance(it, kind)}

    def _unverified(self) -> Counter[str]:
        return Counter(it.application for it in self._held_as(UnverifiedRecord).values())

    def _forged(self) -> set[RecordId]:
        wrong, right = self._unverified(), self._applications.verified
        trusted = {name for name in wrong if wrong[name] < (SUSPICIOUS_ANYWAY if right[name] else SUSPICIOUS_ALONE)}
        return {record_id for record_id, it in self._held_as(UnverifiedRecord).items() if it.application in trusted}

    def _expired(self) -> set[RecordId]:
        """The records that have waited too long for an asset.

        There are none while what they wait for may be unread or held, unless the offset's note is too full to read on.
        """
        early = self._held_as(EarlyRecord)
        stuck = self._held.keys() - early.keys() - self._forged()
        if stuck or not (self._cursor.is_drained or self._cursor.is_crowded):
            return set()
        return {record_id for record_id, it in early.items() if it.sent <= self._overdue}

    def _tell_held(self) -> None:
        for name, count in self._unverified().items():
            reason = (
                f'{count} records fit no key of the connection "{self._spec.applications[name].key_conn_id}", and '
                "are held; correct the key, or, if they are forged, run once with reject_held=True"
            )
            self._tell(f"application {name}", "failed", reason, permanent=True)
        for (partition, offset), it in sorted(self._held.items()):
            name, reason = f"{self._topic.name} {partition}@{offset}", f"{it.reason.removesuffix('.')}; it is held"
            if isinstance(it, ServerFailure):
                self._tell(name, "failed", reason, permanent=it.permanent)
            elif isinstance(it, EarlyRecord):
                self._tell(name, "skipped", reason)

    def _tell_losses(self) -> None:
        for loss in self._cursor.losses:
            self._fail_once(f"loss {self._cursor.losses.index(loss) + 1}", f"{loss}; have the senders report again")

    def _fail_once(self, what: str, reason: str) -> None:
        self._session.report.must_not_retry = True
        self._tell(f"{self._topic.name} {what}", "failed", reason, permanent=True)

    def _tell(self, entity: str, action: Action, detail: str, *, permanent: bool = False) -> None:
        self._session.report.record([Change(entity, action, detail, "record", permanent)])
