"""The connection to an Iceberg catalog."""

from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.hooks.base import ConnectionHook
from airflow_provider_omgov.provider_info import ICEBERG_CONNECTION
from airflow_provider_omgov.spec.source import IcebergSource

if TYPE_CHECKING:
    from airflow_provider_omgov.sources.tables import Reader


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
        from airflow_provider_omgov.connections.iceberg import catalog_properties

        return catalog_properties(self.connection)

    def reader(self, source: IcebergSource, **defaults: Any) -> "Reader":
        from airflow_provider_omgov.sources.iceberg.reader import IcebergReader

        return IcebergReader(source, defaults | self.properties())

    def probe(self) -> str:
        self.list_namespaces()
        return "Connected to the catalog."

    def list_namespaces(self, **defaults: Any) -> None:
        """Logs in, and reads the top of the catalog. `defaults` are properties that the connection may override."""
        self.reader(IcebergSource(service="", conn_id=self.conn_id, exclude="*"), **defaults).list_tables()
