"""The connection to an Iceberg catalog."""

import os
import re
from typing import TYPE_CHECKING, Any

from airflow.sdk.log import mask_secret

from airflow_provider_omgov.hooks.base import ConnectionHook
from airflow_provider_omgov.provider_info import ICEBERG_CONNECTION, SECRET_PREFIX
from airflow_provider_omgov.spec.source import IcebergSource

if TYPE_CHECKING:
    from airflow_provider_omgov.sources.tables import Reader

_HIDDEN_BY_AIRFLOW = re.compile(r"secret|token|password|authorization|api_?key|private_key", re.IGNORECASE)


class IcebergCatalogHook(ConnectionHook):
    """Reaches an Iceberg catalog through an `omgov_iceberg` connection, or one of the official `iceberg` type."""

    conn_name_attr = "iceberg_conn_id"
    default_conn_name = "iceberg_default"
    form = ICEBERG_CONNECTION
    conn_type = form["connection-type"]
    hook_name = form["hook-name"]

    def __init__(self, iceberg_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.conn_id = self.iceberg_conn_id = iceberg_conn_id

    def properties(self) -> dict[str, Any]:
        """What pyiceberg needs to open the catalog. Its secrets are masked in the task's log from here on."""
        from airflow_provider_omgov.sources.iceberg.errors import secret_values

        connection = self.connection
        properties = {"uri": connection.host.strip().rstrip("/")} if connection.host else {}
        if connection.password:
            properties["credential"] = ":".join(filter(None, (connection.login, connection.password)))
        properties |= self.extras
        for secret in set(secret_values(properties)):
            mask_secret(secret)
        self._warn_of_readable_secrets()
        return properties

    def reader(self, source: IcebergSource, **defaults: Any) -> "Reader":
        from airflow_provider_omgov.sources.iceberg.reader import IcebergReader

        return IcebergReader(source, defaults | self.properties())

    def probe(self) -> str:
        self.list_namespaces()
        return "Connected to the catalog."

    def list_namespaces(self, **defaults: Any) -> None:
        """Logs in, and reads the top of the catalog. `defaults` are properties that the connection may override."""
        self.reader(IcebergSource(service="", conn_id=self.conn_id, exclude="*"), **defaults).list_tables()

    def _warn_of_readable_secrets(self) -> None:
        from airflow_provider_omgov.sources.iceberg.errors import secret_values

        if os.environ.get(f"AIRFLOW_CONN_{self.conn_id.upper()}"):  # the UI does not show those
            return
        stored = {"uri": self.connection.host, **self.connection.extra_dejson}
        for name, value in stored.items():
            if isinstance(value, str) and not _HIDDEN_BY_AIRFLOW.search(name) and any(secret_values({name: value})):
                advice = f'keep it in the extra "{SECRET_PREFIX}{name}" instead'
                self.log.warning(
                    "Airflow's UI shows the secret in %s of the connection %s; %s", name, self.conn_id, advice
                )
