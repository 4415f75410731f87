"""What every source's reader offers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from airflow_provider_omgov.sources.tables import Facts, Listing, Sample, TableRef, TableSpec
from airflow_provider_omgov.spec.source import Source

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Snapshot:
    """One version of a table, so that its columns, its size and its rows agree even while others write to it."""

    table: TableSpec
    facts: Callable[[], Facts]
    batches: Callable[[], Iterator["pa.RecordBatch"]]
    """Every row, streamed."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why a top-level column could not be read, by its name. Complete only after the last batch.

    Such a column keeps its place and type in the batches, but its nulls are not the table's.
    """
    changed_at: Callable[[], int | None] = lambda: None
    """Returns when its newest rows were written. None if it has no rows, or that time cannot be known."""


class Reader(Protocol):
    """Reads the tables of one source. Threads share a reader, and it keeps nothing per table.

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

    def snapshot(self, table: TableRef) -> Snapshot:
        """The table as it is now. Its rows are read only when they are asked for."""
