import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from airflow.sdk.log import mask_secret

from airflow_provider_omgov.hooks.base import ConnectionHook
from airflow_provider_omgov.model.iceberg_source import IcebergSource
from airflow_provider_omgov.provider_info import ICEBERG_CONNECTION

if TYPE_CHECKING:
    from airflow_provider_omgov.readers.base import Reader

_SECRET_NAME = re.compile(r"credential$|secret|token$|password|key$|authorization", re.IGNORECASE)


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
        """What pyiceberg needs to open the catalog."""
        connection = self.connection
        properties = {"uri": connection.host.strip().rstrip("/")} if connection.host else {}
        if connection.password:
            properties["credential"] = ":".join(filter(None, (connection.login, connection.password)))
        properties |= self.extras
        for secret in _secrets(properties):
            mask_secret(secret)
        return properties

    def reader(self, source: IcebergSource) -> "Reader":
        from airflow_provider_omgov.readers.iceberg import IcebergReader

        return IcebergReader(source, self.properties())

    def probe(self) -> str:
        self.list_namespaces()
        return "Connected to the catalog."

    def list_namespaces(self, **defaults: Any) -> None:
        """Logs in, and reads the top of the catalog. `defaults` are properties that the connection may override."""
        from airflow_provider_omgov.readers.iceberg import IcebergReader

        nothing = IcebergSource(service="", conn_id=self.conn_id, exclude="*")
        IcebergReader(nothing, defaults | self.properties()).list_tables()


def _secrets(properties: dict[str, Any]) -> Iterator[str]:
    """Airflow masks extras by name, and misses several of pyiceberg's."""
    for name, value in properties.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif name == "uri":
            yield from filter(None, [urlsplit(value).password])
        elif isinstance(value, str) and _SECRET_NAME.search(name):
            yield from {value, value.partition(":")[2] or value}
