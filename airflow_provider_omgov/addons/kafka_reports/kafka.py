"""A topic and its dead letters, through the Apache Kafka provider's connection. It needs the extra `kafka`."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from typing import Any

from airflow.providers.apache.kafka.hooks.base import KafkaBaseHook
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from airflow_provider_omgov.addons.kafka_reports.cursor import Commit, Message
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.connections import read_connection

_READING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
    "allow.auto.create.topics": False,
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 20,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 1000,
    "queued.max.messages.kbytes": 16384,
}
_CONSUMERS_ONLY = ("group.", "session.", "heartbeat.", "auto.", "enable.auto.", "max.poll.", "fetch.", "isolation.")
_HOPELESS = ("AUTHENTICATION", "AUTHORIZATION", "_INVALID_ARG")


class _Settings(KafkaBaseHook):
    """The provider's own reading of its connection, with its token callbacks for managed clusters."""

    def _get_client(self, config: dict[str, Any]) -> dict[str, Any]:
        return config


class KafkaTopic:
    def __init__(self, conn_id: str, name: str, dead_letters: str, group: str) -> None:
        self.name, self.dead_letters, self._conn_id, self._group = name, dead_letters, conn_id, group
        if not read_connection(conn_id).extra_dejson.get("bootstrap.servers"):
            raise ConfigurationError(f'The connection "{conn_id}" needs "bootstrap.servers" in its Config Dict.')
        self._trouble: dict[str, str] = {}
        self._config = {**_Settings(conn_id).get_conn, "error_cb": self._note}
        self._timeout = float(self._config.get("socket.timeout.ms", 30_000)) / 1000
        with self._doing("read the connection"):
            self._consumer = Consumer({**self._config, **_READING, "group.id": group, "group.instance.id": None})

    def close(self) -> None:
        self._consumer.close()

    def check(self) -> None:
        for topic in (self.name, self.dead_letters):
            self._partitions_of(topic)

    @contextmanager
    def alone(self, patience: float) -> Iterator[None]:
        """Wait for any other run of this group to end.

        The lock is the first partition in a group of its own. Its holder stops polling, so the rebalance that
        another run asks for cannot end until the holder has left, or has died and missed its heartbeats.
        """
        settings = {"session.timeout.ms": 20_000, **self._config, **_READING, "auto.offset.reset": "latest"}
        settings |= {"group.id": f"{self._group}.lock", "group.instance.id": None, "group.protocol": "classic"}
        settings |= {"partition.assignment.strategy": "range", "max.poll.interval.ms": 86_400_000}
        deadline = time.monotonic() + patience + self._timeout
        with self._doing("take the lock"):
            member = Consumer(settings)
        with closing(member):
            with self._doing(f'join the group "{self._group}.lock"'):
                member.subscribe([self.name])
                while not any(it.partition == 0 for it in member.assignment()):
                    if time.monotonic() > deadline:
                        raise OmgovError(
                            f'Another run is still consuming "{self.name}", so this one did nothing; run again later.'
                        )
                    if (message := member.poll(0.05)) is not None:
                        _is_end(message)
                member.pause(member.assignment())
            yield

    def extents(self) -> dict[int, range]:
        """The offsets that each partition has now."""
        with self._doing(f'read the offsets of "{self.name}"'):
            ask = partial(self._consumer.get_watermark_offsets, timeout=self._timeout)
            return {it.partition: range(*_answered(ask(it))) for it in self._partitions}

    def committed(self) -> dict[int, Commit]:
        with self._doing(f'read the offsets of the group "{self._group}"'):
            found = _all_right(self._consumer.committed(self._partitions, self._timeout))
        return {it.partition: (it.offset, it.metadata or "") for it in found if it.offset >= 0}

    def read(self, partition: int, offsets: range) -> Generator[Message, None, None]:
        """Yield every message in the range. Trouble raises an error, and never ends it early."""
        with self._doing(f'read partition {partition} of "{self.name}"'):
            self._consumer.assign([TopicPartition(self.name, partition, offsets.start)])
            try:
                while not _is_end(it := _answered(self._consumer.poll(self._timeout))) and it.offset() in offsets:
                    yield Message(partition, it.offset(), it.key(), it.value() or b"", it.timestamp()[1])
                    if it.offset() == offsets[-1]:
                        return
                if it.offset() < offsets.stop:
                    raise SourceError(f'Partition {partition} of "{self.name}" ended early; run again.')
            finally:
                self._consumer.unassign()

    def commit(self, commits: Mapping[int, Commit]) -> None:
        offsets = [TopicPartition(self.name, partition, offset, note) for partition, (offset, note) in commits.items()]
        with self._doing(f'commit for the group "{self._group}", which no other consumer may use'):
            _all_right(self._consumer.commit(offsets=offsets, asynchronous=False))

    def reject(self, letters: Sequence[tuple[Message, str]]) -> None:
        """Send messages to the dead letters, each with its reason, and wait until the broker has them all."""
        with self._doing(f'write to "{self.dead_letters}"'):
            failures = self._send(letters, whole=True)
            # Its size must not let a record stay for ever. Alone, each fails or fits on its own account.
            for letter, error in failures:
                if error.code() != KafkaError.MSG_SIZE_TOO_LARGE:
                    raise KafkaException(error)
                for _, last_error in self._send([letter], whole=True) and self._send([letter], whole=False):
                    raise KafkaException(last_error)

    def _send(self, letters: Sequence[tuple[Message, str]], *, whole: bool) -> list[tuple[Any, KafkaError]]:
        """Send dead letters, and return those that the broker did not acknowledge."""
        answers: dict[int, KafkaError | None] = {}
        for index, (message, reason) in enumerate(letters):
            headers = {"reason": reason[:1000], "topic": self.name, "partition": message.partition}
            headers |= {"offset": message.offset} | ({} if whole else {"omitted-bytes": len(message.value)})
            try:
                self._producer.produce(
                    self.dead_letters,
                    message.value if whole else b"",
                    message.key if whole else None,
                    headers=[(f"omgov-{name}", str(value).encode()) for name, value in headers.items()],
                    on_delivery=partial(lambda index, error, _: answers.update({index: error}), index),
                )
            except KafkaException as refusal:
                answers[index] = refusal.args[0]
        self._producer.flush(self._timeout * 2)
        silence = KafkaError(KafkaError._MSG_TIMED_OUT)
        return [(it, error) for index, it in enumerate(letters) if (error := answers.get(index, silence))]

    @cached_property
    def _producer(self) -> Producer:
        config = {name: value for name, value in self._config.items() if not name.startswith(_CONSUMERS_ONLY)}
        config |= {"acks": "all", "delivery.report.only.error": False, "transactional.id": None}
        return Producer({**config, "message.timeout.ms": int(self._timeout * 1000)})

    @cached_property
    def _partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, partition) for partition in self._partitions_of(self.name)]

    def _partitions_of(self, topic: str) -> list[int]:
        with self._doing(f'look up the topic "{topic}"'):
            found = self._consumer.list_topics(topic, self._timeout).topics[topic]
            if found.error and found.error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_EXCEPTION):
                raise ConfigurationError(f'The cluster of "{self._conn_id}" has no topic "{topic}"; create it.')
            return sorted(_all_right([found])[0].partitions)

    def _note(self, error: KafkaError) -> None:
        self._trouble[error.name()] = error.str()

    @contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            if hasattr(self, "_consumer"):
                self._consumer.poll(0)  # hands over what went wrong with the brokers
            causes = {error.args[0].name(): error.args[0].str(), **self._trouble}
            kind = ConfigurationError if any(word in name for name in causes for word in _HOPELESS) else SourceError
            because = "; ".join(causes.values())
            raise kind(f'Could not {what}: {because}. Check the Kafka connection "{self._conn_id}".') from None


def _answered(reply: Any) -> Any:
    if reply is None:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
    return reply


def _all_right(items: Any) -> Any:
    for item in items:
        if item.error:
            raise KafkaException(item.error)
    return items


def _is_end(message: Any) -> bool:
    """Whether the message marks the end of its partition. Any other error in it is raised."""
    if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    return bool(error)
