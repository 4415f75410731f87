"""For applications that push their metadata. It needs only confluent-kafka and pydantic. See docs/reporting.md."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.reporter.envelope import Envelope, RecordError, application_name, signing_key
from airflow_provider_omgov.reporter.records import parse, parts_of
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.globs import as_tuple

__all__ = ["DeliveryError", "Edge", "RecordError", "Reporter"]

Columns = Mapping[str, str] | Sequence[Mapping[str, Any]]
"""Names with their types, or one dict a column, as in the record format."""


class DeliveryError(OmgovError):
    """Kafka did not acknowledge a record. Sending it again is harmless."""


class Reporter:
    """Signs records and sends them. Each call returns once the broker has the record, or raises.

    Threads may share one; processes may not. A table is named by its FQN, `service.database.schema.table`,
    with double quotes around a part that has a dot. `at` says when the report was true; now, unless given.

    :param config: confluent-kafka's settings, such as `bootstrap.servers`.
    :param topic: The topic that `ConsumeReportsOperator` reads.
    :param application: The sender's name, as the consumer's `applications` has it.
    :param key: The application's secret, which the consumer has in an Airflow connection.
    :param timeout: Seconds to wait for the broker.
    """

    def __init__(
        self, config: Mapping[str, Any], *, topic: str, application: str, key: str, timeout: float = 30
    ) -> None:
        self._topic, self._application = topic, application_name(application)
        self._key, self._timeout = signing_key(key, "The key"), timeout
        self._clock, self._last_time = threading.Lock(), 0
        self._trouble = trouble = dict[str, str]()
        defaults = {"linger.ms": 0, "error_cb": lambda error: trouble.setdefault(error.name(), error.str())}
        fixed = {"acks": "all", "delivery.report.only.error": False, "message.timeout.ms": int(timeout * 1000)}
        try:
            self._producer = Producer({**defaults, **config, **fixed})
        except KafkaException as error:
            raise ConfigurationError(f"Kafka's client refuses its settings: {error.args[0].str()}") from None

    def table(
        self,
        fqn: str,
        columns: Columns,
        *,
        description: str | None = None,
        primary_key: str | Sequence[str] = (),
        view: bool = False,
        at: datetime | None = None,
    ) -> None:
        """Report a table with all of its columns."""
        if isinstance(columns, Mapping):
            columns = [{"name": name, "type": kind} for name, kind in columns.items()]
        basics = {"description": description, "primaryKey": as_tuple(primary_key) or None, "view": view or None}
        self._send("table", fqn, at, **_place(fqn), columns=columns, **basics)

    def trend(
        self,
        fqn: str,
        *,
        rows: int,
        bytes: int | None = None,
        files: int | None = None,
        partitions: int | None = None,
        at: datetime | None = None,
    ) -> None:
        """Report one point of a table's trend."""
        self._send("trend", fqn, at, **_place(fqn), rows=rows, bytes=bytes, files=files, partitions=partitions)

    def lineage(self, *edges: Edge, at: datetime | None = None) -> None:
        """Report edges between tables or other assets."""
        self._send("lineage", edges[0].target if edges else "", at, edges=list(map(_edge, edges)))

    def job(
        self,
        service: str,
        name: str,
        *,
        inputs: str | Sequence[str] = (),
        outputs: str | Sequence[str] = (),
        edges: Sequence[Edge] = (),
        description: str | None = None,
        url: str | None = None,
        at: datetime | None = None,
    ) -> None:
        """Report a job, as a pipeline on an edge from each input to each output, and on any other `edges`."""
        if bool(inputs) != bool(outputs):
            raise RecordError("a job needs both inputs and outputs, since it is shown on the edges between them")
        crossed = [Edge(one, other) for one in as_tuple(inputs) for other in as_tuple(outputs) if one != other]
        job = _given(service=service, name=name, description=description, url=url)
        self._send("lineage", f"{service}.{name}", at, edges=list(map(_edge, [*crossed, *edges])), job=job)

    def _send(self, kind: str, subject: str, at: datetime | None, **members: Any) -> None:
        content = _given(kind=kind, at=self._time(at), **members)
        try:
            body = json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
        except (TypeError, ValueError) as error:
            raise RecordError(f"it cannot be written as JSON: {error}") from None
        value = bytes(Envelope.seal(self._application, self._key, body))
        parse(Envelope.open(value).body)  # the consumer's own checks, while the caller can still hear of them
        if failure := self._deliver(subject.encode(), value):
            causes = "; ".join([failure.str(), *self._trouble.copy().values()])
            raise DeliveryError(f'The {kind} record of {subject} may not have reached "{self._topic}": {causes}')
        self._trouble.clear()

    def _deliver(self, key: bytes, value: bytes) -> KafkaError | None:
        answers: list[KafkaError | None] = []
        try:
            self._producer.produce(self._topic, value, key, on_delivery=lambda error, _: answers.append(error))
        except KafkaException as error:
            return error.args[0]
        deadline = time.monotonic() + self._timeout + 2  # in a forked process, the client never answers
        while not answers and time.monotonic() < deadline:
            self._producer.poll(0.05)
        return answers[0] if answers else KafkaError(KafkaError._MSG_TIMED_OUT)

    def _time(self, at: datetime | None) -> int:
        if at is None:
            with self._clock:  # of two records of one millisecond, the second would be ignored
                self._last_time = max(now(), self._last_time + 1)
                return self._last_time
        if not isinstance(at, datetime) or at.tzinfo is None:
            raise RecordError("at must be a datetime with a time zone")
        return round(at.timestamp() * 1000)


def _given(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def _place(fqn: str) -> dict[str, str]:
    if len(parts := parts_of(fqn)) != 4:
        raise RecordError(f'"{fqn}" is not service.database.schema.table; put a part that has a dot in double quotes')
    return dict(zip(("service", "database", "schema", "table"), parts, strict=True))


def _edge(edge: Edge) -> dict[str, Any]:
    columns = {target: as_tuple(sources) for target, sources in edge.columns.items()}
    return _given(source=edge.source, target=edge.target, columns=columns or None, sql=edge.sql)
