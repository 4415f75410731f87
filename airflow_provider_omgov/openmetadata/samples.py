"""Tables' sample data."""

from typing import Any

from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Http


class Samples:
    def __init__(self, http: Http) -> None:
        self._http = http

    def store(self, table: Asset, rows: list[list[Any]]) -> None:
        """Store a sample. Rows hold every column, in the table's order: the server masks by position."""
        sample = {"columns": [column.name for column in table.columns], "rows": rows}
        self._http.put(f"/tables/{table.id}/sampleData", sample, confidential=True)

    def columns(self, table_id: str) -> dict[str, tuple[Any, ...]] | None:
        """The stored cells, by column. None if there is no sample."""
        if not (sample := self._http.get(f"/tables/{table_id}/sampleData").get("sampleData")):
            return None
        return dict(zip(sample.get("columns", ()), zip(*sample.get("rows", ()), strict=False), strict=False))

    def delete(self, table: Asset) -> None:
        self._http.delete(f"/tables/{table.id}/sampleData")
