"""OpenMetadata's own agents: the settings of their workflows, their deployed configs, and their Kafka services."""

from dataclasses import dataclass, field
from typing import Any

from jsonpointer import resolve_pointer

from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import KINDS

_SERVER_CONNECTION = "openMetadataServerConnection"
AGENT_KEYS = {_SERVER_CONNECTION, "pipelineType"}
"""A deployed config has at least one of these."""
IN_SECRETS_MANAGER = "secret:"
_TLS_FIELDS = ("consumerConfigSSL", "schemaRegistrySSL")
_DELETED = {
    "DatabaseMetadata": ("Tables", "StoredProcedures"),
    "MessagingMetadata": ("Topics",),
    "DashboardMetadata": ("Dashboards", "DataModels", "Charts"),
    "PipelineMetadata": ("Pipelines",),
    "MlModelMetadata": ("MlModels",),
    "StorageMetadata": ("Containers",),
    "SearchMetadata": ("SearchIndexes",),
    "ApiMetadata": ("ApiCollections",),
}
FILTERS = dict.fromkeys(("DatabaseMetadata", "Profiler", "AutoClassification", "DBT"), "tableFilterPattern") | {
    f"{family}Metadata": f"{asset}FilterPattern"
    for family, asset in (("Messaging", "topic"), ("Dashboard", "dashboard"), ("Pipeline", "pipeline"))
}
_AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "DatabaseUsage": ("usage", {}),
    "DatabaseLineage": ("lineage", {}),
    "Profiler": ("profiler", {}),
    "AutoClassification": ("autoClassification", {}),
    "TestSuite": ("TestSuite", {}),
    "DBT": ("dbt", {"dbtConfigSource": {"dbtConfigType": "local", "dbtManifestFilePath": "see the task in Airflow"}}),
}


def no_deletions(kind: str, version: str) -> dict[str, bool]:
    """Return the settings that turn deletion off. By default a workflow deletes even what it could not read."""
    has_charts = releases.CHART_DELETION.is_in(version)
    return {f"markDeleted{assets}": False for assets in _DELETED.get(kind, ()) if has_charts or assets != "Charts"}


def type_of(column: Column) -> tuple[str | None, str | None]:
    """Return the type by which the server knows a column. If it changes, the column counts as new."""
    return column.data_type, column.array_data_type


def has_connection(http: Http, service: Asset) -> bool:
    return bool((http.get(f"{KINDS[service.kind].route}/{service.id}").get("connection") or {}).get("config"))


def agent_type(kind: str, version: str) -> tuple[str, dict[str, Any]]:
    """Return the type and config of a workflow's agent. Run from the UI, it would find and delete nothing."""
    pipeline_type, config = _AGENTS.get(kind, ("metadata", {}))
    nothing = {FILTERS[kind]: {"excludes": [".*"]}} if kind in FILTERS else {}
    return pipeline_type, {"type": kind, **config, **nothing, **no_deletions(kind, version)}


def title_and_token(config: Any) -> tuple[str, str] | None:
    """Read a deployed agent's config, or return None for other JSON: the configs often lie among people's own files."""
    if not isinstance(config, dict) or not AGENT_KEYS & config.keys():
        return None
    title = config.get("displayName") or config.get("name") or "unnamed"
    service = resolve_pointer(config, "/service/name", default=None)
    token = resolve_pointer(config, f"/{_SERVER_CONNECTION}/securityConfig/jwtToken", default=None)
    return f'"{title}"' + (f" of {service}" if service else ""), str(token or "")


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
