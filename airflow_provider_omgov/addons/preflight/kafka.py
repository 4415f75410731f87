"""Kafka clients' settings, in librdkafka's terms."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from airflow_provider_omgov.addons.preflight import certificates
from airflow_provider_omgov.addons.preflight.checklist import Finding, absent, failed, passed, unseen
from airflow_provider_omgov.addons.preflight.server import ServerProbe
from airflow_provider_omgov.openmetadata.agents import kafka_services
from airflow_provider_omgov.sources.iceberg.errors import Secrets

WAIT_SECONDS = 10
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_REFUSALS = {
    "_AUTHENTICATION": ("the broker refuses the login", "check sasl.username, sasl.password and sasl.mechanism"),
    "_SSL": (
        "TLS with the broker failed",
        "check that ssl.ca.location is the broker's CA, and that its certificate names this host",
    ),
}
_SILENT = logging.Logger("librdkafka", logging.CRITICAL + 1)  # its lines can quote the settings


def judge_protocol(config: Mapping[str, Any]) -> Finding:
    protocol = str(config.get("security.protocol") or "").upper()
    logs_in = any(config.get(key) for key in ("sasl.username", "sasl.password", "sasl.oauthbearer.client.id"))
    has_tls = any(key.startswith("ssl.") and value for key, value in config.items())
    wanted = "SASL_SSL" if logs_in else "SSL"
    if not protocol:
        alike = [key for key in config if key.lower().replace("_", "").replace(".", "") == "securityprotocol"]
        typo = "".join(f' ("{key}" is not read)' for key in alike if config[key])
        fix = f'add "security.protocol": "{wanted}", or the protocol that the broker\'s listener has'
        return failed(f"it has no security.protocol{typo}, so the client uses neither TLS nor a login", fix)
    if protocol not in _PROTOCOLS:
        return failed("its security.protocol is not one that Kafka knows", f"use one of {', '.join(_PROTOCOLS)}")
    if unused := ["login"] * (logs_in and "SASL" not in protocol) + ["TLS"] * (has_tls and "SSL" not in protocol):
        wanted = "SASL_SSL" if "SASL" in protocol else wanted
        found = f"security.protocol is {protocol}, so its {' and '.join(unused)} settings are ignored"
        return failed(found, f"set security.protocol to {wanted}, or remove those settings")
    return passed(f"security.protocol is {protocol}")


def check_services(probe: ServerProbe) -> Iterator[Finding]:
    """Check the settings that OpenMetadata's own agents would connect with. Their brokers are not dialled."""
    if not (services := kafka_services(probe.server.http)):
        yield absent("OpenMetadata has no Kafka service", "")
    for service in services:
        if not service.client:
            yield absent("OpenMetadata shows no connection for it", "use a bot's token").about(service.name)
            continue
        yield judge_protocol(service.client).about(service.name)
        if (path := service.client.get("ssl.ca.location")) and path != "probe":
            yield certificates.of_file(str(path)).about(f"{service.name}/ssl.ca.location")
        if text := service.client.get("ssl.ca.pem"):
            yield certificates.of_text(str(text)).about(f"{service.name}/consumerConfigSSL")
        for field, text in service.authorities.items():
            yield certificates.of_text(text).about(f"{service.name}/{field}")


def probe(config: Mapping[str, Any]) -> Finding:
    try:
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient
    except ImportError:
        return unseen("this worker has no Kafka client", "install this provider with its kafka extra")
    if not config.get("bootstrap.servers"):
        return failed("it names no broker", 'add "bootstrap.servers" to its extra')
    heard: list[str] = []
    listening: dict[str, Any] = {"error_cb": lambda error: heard.append(error.name()), "logger": _SILENT}
    try:
        client = AdminClient({**config, **listening})
    except (KafkaException, TypeError, ValueError) as error:
        said = error.args[0].str() if isinstance(error, KafkaException) else type(error).__name__
        hidden = Secrets({f"{key}.secret": it for key, it in config.items() if _is_secret(key)})
        return failed(f"the client refuses its settings: {hidden.scrub(said)}", "correct that in its extra")
    for _ in range(WAIT_SECONDS):
        try:
            cluster = client.list_topics(timeout=1)
            return passed(f"brokers: {len(cluster.brokers)}, topics: {len(cluster.topics)}")
        except KafkaException:
            client.poll(0)  # delivers the reasons
        if refusal := next((_REFUSALS[name] for name in heard if name in _REFUSALS), None):
            return failed(*refusal)
    cause = "a broker's name does not resolve" if "_RESOLVE" in heard else f"no broker answered in {WAIT_SECONDS} s"
    return failed(cause, "check bootstrap.servers, security.protocol and the network", transient=True)


def _is_secret(key: str) -> bool:
    return any(word in key.lower() for word in ("password", "secret", "pem", "key", "config", "user.info"))
