"""The applications that a task accepts, with their keys from Airflow's connections."""

from collections.abc import Mapping
from itertools import combinations

from airflow_provider_omgov.addons.kafka_reports.application import Application
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.hooks.base import read_connection
from airflow_provider_omgov.reporter.envelope import application_name, signing_key
from airflow_provider_omgov.spec.addons import ApplicationSpec

SECOND_KEY = "second_secret"  # Airflow masks an extra that has "secret" in its name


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
