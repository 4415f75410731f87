"""The connection to OpenMetadata."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.sdk.log import mask_secret

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.urls import server_root
from airflow_provider_omgov.hooks.base import ConnectionHook
from airflow_provider_omgov.provider_info import OPENMETADATA_CONNECTION

if TYPE_CHECKING:
    from metadata.ingestion.ometa.ometa_api import OpenMetadata

    from airflow_provider_omgov.jobs.govern.governance import Governance
    from airflow_provider_omgov.openmetadata.endpoint import Endpoint
    from airflow_provider_omgov.openmetadata.server import Server

_USUAL_PORT = 8585


class OpenMetadataHook(ConnectionHook):
    """Reaches OpenMetadata through an `omgov` connection, or one of OpenMetadata's own type."""

    conn_name_attr = "openmetadata_conn_id"
    default_conn_name = "openmetadata_default"
    form = OPENMETADATA_CONNECTION
    conn_type = form["connection-type"]
    hook_name = form["hook-name"]

    def __init__(self, openmetadata_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.conn_id = self.openmetadata_conn_id = openmetadata_conn_id

    @cached_property
    def endpoint(self) -> "Endpoint":
        from airflow_provider_omgov.openmetadata.endpoint import Endpoint, usable_token

        if fernet_key := self.extras.get("fernet_key"):
            mask_secret(fernet_key)  # Airflow masks extras by name, and does not know this one
        token = usable_token(self.connection.password, fernet_key, self._name)
        mask_secret(token)
        return Endpoint(
            url=self.url, token=token, verify=self._verify(), timeout=self._timeout(), connection=self._name
        )

    @property
    def url(self) -> str:
        connection = self.connection
        host = (connection.host or "").strip()
        scheme = connection.schema if connection.schema in ("http", "https") else "http"
        try:
            url = urlsplit(host if "://" in host else f"{scheme}://{host}")
            # A bare host name is how OpenMetadata's own connection type is filled in.
            port = None if url.port else connection.port or (None if "://" in host else _USUAL_PORT)
        except ValueError:
            url, port = urlsplit(""), None
        if url.scheme not in ("http", "https") or not url.hostname or url.username:
            raise ConfigurationError(f"The host of {self._name} must be a URL such as http://openmetadata:8585.")
        return server_root(f"{url.scheme}://{url.netloc}{f':{port}' if port else ''}{url.path}")

    @property
    def public_url(self) -> str:
        return server_root(self.extras.get("public_url") or self.url)

    @property
    def namespaces(self) -> dict[str, str]:
        """From lineage's namespaces and URI prefixes to the services, databases or schemas that catalogue them."""
        namespaces = self.extras.get("namespaces", {})
        if not isinstance(namespaces, dict):
            raise ConfigurationError(
                f'The namespaces extra of {self._name} must be like {{"postgres://db:5432": "pg"}}.'
            )
        return namespaces

    @property
    def pipeline_service(self) -> str:
        return self.extras.get("pipeline_service", "airflow")

    def governance(self, fqn: str) -> "Governance":
        """A table's owners, tier, tags, properties and risks. Any other lineage location works too."""
        from airflow_provider_omgov.jobs.govern import governance

        with self.server() as server:
            return governance.read(server, fqn, self.namespaces)

    @contextmanager
    def server(self, within: float | None = None) -> Iterator["Server"]:
        """This provider's own client, once the URL has proved to be OpenMetadata's. `within` limits its seconds."""
        from airflow_provider_omgov.openmetadata.http import Http
        from airflow_provider_omgov.openmetadata.server import Server

        with closing(Http(self.endpoint, within)) as http:
            server = Server(http)
            self.log.info("Connected to OpenMetadata %s at %s", server.version, self.url)
            yield server

    def get_conn(self) -> "OpenMetadata":
        """The client of OpenMetadata's SDK, for your own tasks. Importing it takes several seconds."""
        from airflow_provider_omgov.openmetadata.sdk import client

        return client(self.endpoint)

    def probe(self) -> str:
        with self.server(within=30) as server:
            return f"Connected to OpenMetadata {server.version} as {server.people.me().name}."

    @property
    def _name(self) -> str:
        return f'connection "{self.conn_id}"'

    def _verify(self) -> bool | str:
        # OpenMetadata's own type calls these verifySSL and sslConfig.
        theirs = False if self.extras.get("verifySSL") == "ignore" else self.extras.get("sslConfig", True)
        verify = str(self.extras.get("verify", theirs)).strip()
        if verify.lower() in ("true", "false"):
            return verify.lower() == "true"
        if len(verify) > 255 or not Path(verify).exists():
            raise ConfigurationError(f"The verify extra of {self._name} must be the path of a CA file on this worker.")
        return verify

    def _timeout(self) -> float:
        with suppress(TypeError, ValueError):
            if (seconds := float(self.extras.get("timeout", 120))) > 0:
                return seconds
        raise ConfigurationError(f"The timeout extra of {self._name} must be a positive number of seconds.")
