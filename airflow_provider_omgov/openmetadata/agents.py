"""The settings of OpenMetadata's own agents: the configs that it deploys to Airflow, and its Kafka services."""

from dataclasses import dataclass, field
from typing import Any

from jsonpointer import resolve_pointer

from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import KINDS

_SERVER_CONNECTION = "openMetadataServerConnection"
AGENT_KEYS = {_SERVER_CONNECTION, "pipelineType"}
"""A deployed config has at least one of these."""
IN_SECRETS_MANAGER = "secret:"
_TLS_FIELDS = ("consumerConfigSSL", "schemaRegistrySSL")


@dataclass(frozen=True)
class DeployedAgent:
    """One deployed ingestion pipeline."""

    title: str
    token: str = field(repr=False)

    @classmethod
    def from_config(cls, config: Any) -> "DeployedAgent | None":
        """Read a deployed config, or return None for other JSON: the configs often lie among people's own files."""
        if not isinstance(config, dict) or not AGENT_KEYS & config.keys():
            return None
        title = config.get("displayName") or config.get("name") or "unnamed"
        service = resolve_pointer(config, "/service/name", default=None)
        token = resolve_pointer(config, f"/{_SERVER_CONNECTION}/securityConfig/jwtToken", default=None)
        return cls(f'"{title}"' + (f" of {service}" if service else ""), str(token or ""))


@dataclass(frozen=True)
class KafkaService:
    name: str
    client: dict[str, Any] = field(repr=False)
    """What the SDK would give to librdkafka, as far as security goes."""
    authorities: dict[str, str] = field(repr=False)
    """The PEM text in each field that has some."""


def kafka_services(http: Http) -> list[KafkaService]:
    services = http.pages(KINDS["messagingService"].route)
    return [_kafka_service(it) for it in services if it.get("serviceType") in ("Kafka", "Redpanda")]


def _kafka_service(reply: dict[str, Any]) -> KafkaService:
    config = resolve_pointer(reply, "/connection/config", default=None) or {}
    client = dict(config.get("consumerConfig") or {})
    client |= {f"sasl.{part.lower()}": it for part in ("Username", "Password") if (it := config.get(f"sasl{part}"))}
    if config and client.get("security.protocol") is None:
        client["security.protocol"] = config.get("securityProtocol") or "PLAINTEXT"
    pasted = {key: resolve_pointer(config, f"/{key}/caCertificate", default=None) for key in _TLS_FIELDS}
    if pasted["consumerConfigSSL"]:
        client.pop("ssl.ca.location", None)  # the SDK puts the pasted one in its place
        client["ssl.ca.pem"] = pasted.pop("consumerConfigSSL")
    return KafkaService(reply["name"], client, {key: text for key, text in pasted.items() if text})
