"""Three small tables in memory. Their values are invented."""

from dataclasses import dataclass, field

import pyarrow as pa

from airflow_provider_omgov.sources.custom.reader import SourceReader, snapshot_of
from airflow_provider_omgov.sources.tables import Snapshot, TableRef
from airflow_provider_omgov.spec.source import Source

SCHEMA = "shop"
CUSTOMERS, ORDERS, OFFERS = TABLES = ("customers", "orders", "offers")
CLIENTS = "clients"
"""The name that `customers` gets."""
ROWS: dict[str, list[object]] = {
    "id": [1, 2, 3],
    "email": ["ada@example.com", "bo@example.com", "cy@example.com"],
    "amount": [10, 20, -5],
}
ADDED_COLUMN = "stock"


@dataclass(frozen=True, kw_only=True)
class ThrowawaySource(Source):
    is_altered: bool = field(default=False, compare=False)
    """Whether the tables have a further column, and another comment."""
    is_renamed: bool = field(default=False, compare=False)

    @property
    def comment(self) -> str:
        return f"A throwaway table of omgov verify{', altered' * self.is_altered}."

    def reader(self) -> "ThrowawayReader":
        return ThrowawayReader(self)


class ThrowawayReader(SourceReader):
    source: ThrowawaySource

    def list_tables(self) -> list[TableRef]:
        new_names = {CUSTOMERS: CLIENTS} if self.source.is_renamed else {}
        return [TableRef(schema=SCHEMA, name=new_names.get(it, it), handle=it) for it in TABLES]

    def snapshot(self, table: TableRef) -> Snapshot:
        rows = pa.table(ROWS | ({ADDED_COLUMN: [7, 8, 9]} if self.source.is_altered else {}))
        uuid = f"{self.source.service}-{table.handle}"
        return snapshot_of(rows.schema, rows.to_batches, comment=self.source.comment, uuid=uuid)
