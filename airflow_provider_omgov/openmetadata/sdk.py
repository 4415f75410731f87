"""OpenMetadata's own client. Import this module only where it is needed: the SDK takes seconds to load."""

from typing import Any

from metadata.generated.schema.entity.services.connections.metadata.openMetadataConnection import OpenMetadataConnection
from metadata.ingestion.ometa.ometa_api import OpenMetadata

from airflow_provider_omgov.openmetadata.http import Endpoint


def client(endpoint: Endpoint) -> OpenMetadata:
    connection = OpenMetadataConnection.model_validate(server_settings(endpoint))
    return OpenMetadata(connection, additional_client_config_arguments={"timeout": max(int(endpoint.timeout), 1)})


def server_settings(endpoint: Endpoint) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "hostPort": f"{endpoint.url}/api",
        "authProvider": "openmetadata",
        "securityConfig": {"jwtToken": endpoint.token},
    }
    # The SDK's default, misleadingly called no-ssl, checks against the system's CAs.
    if isinstance(endpoint.verify, str):
        settings |= {"verifySSL": "validate", "sslConfig": {"caCertificate": endpoint.verify}}
    elif not endpoint.verify:
        settings["verifySSL"] = "ignore"
    return settings
