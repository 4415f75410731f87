"""The preflight's checks of Airflow's connections: whether each works, and what its settings name."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.addons.preflight import certificates, kafka
from airflow_provider_omgov.addons.preflight.checklist import Finding, absent, failed, of_error
from airflow_provider_omgov.addons.preflight.probes import CHECK_IT, probe
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.hooks.base import read_connection

if TYPE_CHECKING:
    from airflow.sdk import Connection

_CA_EXTRAS = ("verify", "sslConfig", "ssl.cabundle", "ssl.ca.location", "ssl.ca", "sslrootcert")
_NO_FILE = ("true", "false", "probe", "system")


def check_connection(conn_id: str) -> Iterator[Finding]:
    try:
        yield probe(read_connection(conn_id))
    except OmgovError as error:
        yield of_error(error, failed, CHECK_IT)


def check_kafka_protocols(conn_ids: Sequence[str]) -> Iterator[Finding]:
    connections = [it for it in _existing(conn_ids) if it.conn_type == "kafka"]
    yield from (kafka.judge_protocol(it.extra_dejson).about(it.conn_id) for it in connections)
    if not connections:
        yield absent("none of the connections is Kafka's", "add its id to connections")


def check_ca_files(named: Sequence[str], conn_ids: Sequence[str]) -> Iterator[Finding]:
    paths, pasted = {f"ca_files[{index}]": path for index, path in enumerate(named)}, {}
    for connection in _existing(conn_ids):
        extras = connection.extra_dejson
        for key in _CA_EXTRAS:
            value = _extra(extras, key)
            if isinstance(value, str) and value.strip() and value.strip().lower() not in _NO_FILE:
                paths[f"{connection.conn_id}/{key}"] = value.strip()
        if text := extras.get("ssl.ca.pem"):
            pasted[f"{connection.conn_id}/ssl.ca.pem"] = str(text)
    files = {path if certificates.is_path(path) else place: path for place, path in paths.items()}
    yield from (certificates.of_file(path).about(subject) for subject, path in files.items())
    yield from (certificates.of_text(text).about(subject) for subject, text in pasted.items())
    if not files and not pasted:
        yield absent("no connection names a CA file", "name yours in ca_files")


def _existing(conn_ids: Sequence[str]) -> Iterator["Connection"]:
    """Yield the connections that can be read. One that is missing or garbled fails a check of its own."""
    for conn_id in dict.fromkeys(conn_ids):
        try:
            yield read_connection(conn_id)
        except ConfigurationError:
            continue


def _extra(extras: dict[str, Any], key: str) -> Any:
    outer, _, inner = key.partition(".")
    return extras[outer].get(inner) if inner and isinstance(extras.get(outer), dict) else extras.get(key)
