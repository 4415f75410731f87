from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from airflow_provider_omgov.model.source import Source
from airflow_provider_omgov.model.tables import Listing, Sample, TableRef, TableSpec

if TYPE_CHECKING:
    import pyarrow as pa


class Reader(Protocol):
    """One table format. Threads share a reader, and it keeps nothing per table.

    Methods raise `ConfigurationError` where only a changed setting can help, and `SourceError` otherwise.
    """

    @property
    def source(self) -> Source: ...

    @property
    def origin(self) -> str:
        """A digest that tells this catalog or bucket from others that share the service. Globs do not change it."""

    def list_tables(self) -> Listing: ...

    def describe(self, table: TableRef) -> TableSpec: ...

    def sample(self, table: TableRef, rows: int) -> Sample:
        """The first rows, reading as little as that takes."""

    def batches(self, table: TableRef) -> Iterator["pa.RecordBatch"]:
        """Every row, streamed."""
