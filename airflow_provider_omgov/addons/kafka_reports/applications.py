"""Admits a message only if one of the task's applications has signed it, and may write what it names."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from airflow_provider_omgov.addons.kafka_reports.cursor import Message
from airflow_provider_omgov.addons.kafka_reports.session import Received
from airflow_provider_omgov.addons.kafka_reports.verdicts import BadRecord, UnverifiedRecord, Verdict
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.reporter.envelope import Envelope, RecordError, application_name, signing_key
from airflow_provider_omgov.reporter.records import LineageRecord, Record, parse
from airflow_provider_omgov.spec.addons import ApplicationSpec

SECOND_KEY = "second_secret"  # Airflow masks an extra that has "secret" in its name


class Applications:
    def __init__(self, declared: Mapping[str, ApplicationSpec]) -> None:
        """Read each application's keys, which no other may have."""
        self._declared = declared
        self._keys = {application_name(name): _keys_in(it.key_conn_id) for name, it in declared.items()}
        self.verified: Counter[str] = Counter()
        """How many good signatures each application has shown."""
        for one, other in combinations(self._keys, 2):
            if self._keys[one] & self._keys[other]:
                raise ConfigurationError(
                    f'The applications "{one}" and "{other}" share a key, so each could sign as the other; '
                    "give each its own."
                )

    def admit(self, message: Message, is_retry: bool) -> Received | Verdict:
        try:
            envelope = Envelope.open(message.value)
            if (name := envelope.application) not in self._keys:
                return BadRecord(f'the application "{name}" is not among this task\'s applications; add it there')
            if not any(map(envelope.is_signed_with, self._keys[name])):
                return UnverifiedRecord(f'its signature is not that of the application "{name}"; check its key', name)
            self.verified[name] += 1
            record = parse(envelope.body)
        except RecordError as error:
            return BadRecord(str(error))
        for service in _services_written(record, self._declared[name]):
            if service not in self._declared[name].services:
                return BadRecord(
                    f'the application "{name}" may not write to the service "{service}"; check its services'
                )
        # Kafka's timestamp is not signed, so one in the future must not make a record wait for ever.
        sent = message.timestamp if record.at < message.timestamp <= now() else record.at
        return Received(message.record_id, name, record, sent, is_retry)


def _services_written(record: Record, application: ApplicationSpec) -> list[str]:
    """The services that a record names, except the application's `sources` where an edge only starts in them."""
    if not isinstance(record, LineageRecord):
        return [record.service]
    ends = [edge.ends for edge in record.edges]
    named = [source.service for source, _ in ends if source.service not in application.sources]
    return named + [target.service for _, target in ends] + ([record.job.service] if record.job else [])


def _keys_in(conn_id: str) -> set[bytes]:
    connection, where = read_connection(conn_id), f'the connection "{conn_id}"'
    keys = {signing_key(connection.password, f"The password of {where}")}
    extras = connection.extra_dejson
    if extras.keys() - {SECOND_KEY}:
        raise ConfigurationError(f"The only extra that {where} may have is {SECOND_KEY}; remove the others.")
    if second := extras.get(SECOND_KEY):
        keys.add(signing_key(second, f"The extra {SECOND_KEY} of {where}"))
    return keys
