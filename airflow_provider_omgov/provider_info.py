"""What Airflow reads to list this provider and to draw its connection forms."""

from typing import Any

from airflow_provider_omgov import __version__


def _field(label: str, description: str, *, secret: bool = False) -> dict[str, Any]:
    schema = {"type": ["string", "null"], **({"format": "password"} if secret else {})}
    return {"label": label, "description": description, "schema": schema}


SECRET_PREFIX = "secret_"
"""May start the name of any extra. Airflow's UI and API hide a value only by its name."""

OPENMETADATA_CONNECTION: dict[str, Any] = {
    "connection-type": "omgov",
    "hook-name": "OpenMetadata (omgov)",
    "hook-class-name": "airflow_provider_omgov.hooks.openmetadata.OpenMetadataHook",
    "ui-field-behaviour": {
        "hidden-fields": ["schema", "login", "port"],
        "relabeling": {"host": "Server URL", "password": "JWT"},
        "placeholders": {"host": "http://openmetadata:8585"},
    },
    "conn-fields": {
        "public_url": _field("Public URL", "Where browsers reach OpenMetadata, if not at the server URL."),
        "verify": _field("CA file", "The path of a PEM bundle to trust, or false to turn TLS checks off."),
        "secret_fernet_key": _field("Fernet key", "The server's FERNET_KEY, if the JWT is encrypted.", secret=True),
    },
}

ICEBERG_CONNECTION: dict[str, Any] = {
    "connection-type": "omgov_iceberg",
    "hook-name": "Iceberg catalog (omgov)",
    "hook-class-name": "airflow_provider_omgov.hooks.iceberg.IcebergCatalogHook",
    "ui-field-behaviour": {
        "hidden-fields": ["schema", "port"],
        "relabeling": {"host": "Catalog URI", "login": "OAuth client id", "password": "OAuth client secret"},
        "placeholders": {"host": "http://lakekeeper:8181/catalog"},
    },
    "conn-fields": {
        "oauth2-server-uri": _field("Token URL", "The OAuth token endpoint, such as Keycloak's."),
        "scope": _field("Scope", "The OAuth scope, such as lakekeeper."),
        "warehouse": _field("Warehouse", "The warehouse's name or location."),
        "type": _field("Catalog type", "rest, sql, glue, hive or another pyiceberg type. Empty goes by the URI."),
        "s3.endpoint": _field("S3 endpoint", "Such as MinIO's URL. Empty means AWS."),
        "s3.region": _field("S3 region", "Such as us-east-1."),
        "s3.access-key-id": _field("S3 access key id", "Empty where the catalog vends keys or signs requests."),
        "s3.secret-access-key": _field("S3 secret access key", "The secret of that key.", secret=True),
        "secret_adls.account-key": _field("Azure account key", "For tables in Azure storage.", secret=True),
        "secret_adls.connection-string": _field("Azure connection string", "In place of the key.", secret=True),
        "secret_uri": _field(
            "SQL catalog URI", "In place of the catalog URI, for a database URL that holds a password.", secret=True
        ),
    },
}


def get_provider_info() -> dict[str, Any]:
    connections = [OPENMETADATA_CONNECTION, ICEBERG_CONNECTION]
    hooks = [connection["hook-class-name"].rpartition(".")[0] for connection in connections]
    return {
        "package-name": "airflow-provider-omgov",
        "name": "OpenMetadata governance",
        "description": "Ingest Iceberg, Delta and files into OpenMetadata, sample, restrict by tag and emit lineage.",
        "versions": [__version__],
        "connection-types": connections,
        "hooks": [{"integration-name": "OpenMetadata", "python-modules": hooks}],
        "operators": [{"integration-name": "OpenMetadata", "python-modules": ["airflow_provider_omgov.operators"]}],
        "extra-links": ["airflow_provider_omgov.operators.link.OpenMetadataLink"],
        "notifications": ["airflow_provider_omgov.notifiers.TierNotifier"],
    }
