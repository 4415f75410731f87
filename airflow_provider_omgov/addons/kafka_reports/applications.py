"""The applications that a task accepts, with their keys from Airflow's connections."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.hooks.base import read_connection
from airflow_provider_omgov.reporter.envelope import RecordError, application_name, signing_key
from airflow_provider_omgov.reporter.records import LineageRecord, Record
from airflow_provider_omgov.spec.addons import ApplicationSpec

SECOND_KEY = "second_secret"  # Airflow masks an extra that has "secret" in its name


@dataclass(frozen=True, kw_only=True)
class Application:
    """A system that may send records, and the services that they may name."""

    name: str
    key_conn_id: str
    keys: tuple[bytes, ...] = field(repr=False)
    services: tuple[str, ...]
    sources: tuple[str, ...] = ()
    """More services, whose assets it may only name as the source of an edge."""

    def check(self, record: Record) -> None:
        if isinstance(record, LineageRecord):
            ends = [edge.ends for edge in record.edges]
            named = [source.service for source, _ in ends if source.service not in self.sources]
            named += [target.service for _, target in ends] + ([record.job.service] if record.job else [])
        else:
            named = [record.service]
        for service in named:
            if service not in self.services:
                raise RecordError(f'the application "{self.name}" may not write to the service "{service}"')


def read_applications(declared: Mapping[str, ApplicationSpec]) -> dict[str, Application]:
    """Each declared application with its keys, which no other may have."""
    applications = {name: _with_keys(name, spec) for name, spec in declared.items()}
    for one, other in combinations(applications.values(), 2):
        if set(one.keys) & set(other.keys):
            raise ConfigurationError(
                f'The applications "{one.name}" and "{other.name}" share a key, so each could sign as the other; '
                "give each its own."
            )
    return applications


def _with_keys(name: str, spec: ApplicationSpec) -> Application:
    connection, where = read_connection(spec.key_conn_id), f'the connection "{spec.key_conn_id}"'
    keys = [signing_key(connection.password, f"The password of {where}")]
    extras = connection.extra_dejson
    if extras.keys() - {SECOND_KEY}:
        raise ConfigurationError(f"The only extra that {where} may have is {SECOND_KEY}.")
    if second := extras.get(SECOND_KEY):
        keys.append(signing_key(second, f"The extra {SECOND_KEY} of {where}"))
    return Application(
        name=application_name(name),
        key_conn_id=spec.key_conn_id,
        keys=tuple(keys),
        services=spec.services,
        sources=spec.sources,
    )
