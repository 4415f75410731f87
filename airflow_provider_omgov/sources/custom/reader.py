"""What the reader of a user's own source is built from. Importing it loads no Arrow, as DAG files do so."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.sources.tables import ColumnSpec, Facts, Listing, Snapshot, TableRef, TableSpec

if TYPE_CHECKING:
    import pyarrow as pa


class SourceReader(ABC):
    """Lists a source's tables and reads them. Several threads call one reader at once."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @abstractmethod
    def list_tables(self) -> Iterable[TableRef] | Listing:
        """Every table, whatever the source's globs say. One that is left out is taken to have been dropped."""

    @abstractmethod
    def snapshot(self, table: TableRef) -> Snapshot:
        """The table's columns, and a function that reads its rows. Ingestion never calls that function."""


def columns_of(schema: "pa.Schema") -> tuple[ColumnSpec, ...]:
    """The columns of an Arrow schema. A struct's fields are its children, and metadata may give a `comment`."""
    from airflow_provider_omgov.sources import arrow_types

    return arrow_types.columns_of(schema)


def snapshot_of(
    schema: "pa.Schema", batches: Callable[[], Iterable["pa.RecordBatch | pa.Table"]], **details: Any
) -> Snapshot:
    """The snapshot of a table with this schema. `details` are further fields of `TableSpec`, such as `comment`."""
    return Snapshot(TableSpec(columns=columns_of(schema), **details), Facts, batches)  # type: ignore[arg-type]
