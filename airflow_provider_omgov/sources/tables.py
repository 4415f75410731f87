"""What a reader tells of a source's tables. Names are the source's own: the server layer makes them legal."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.sources.pruning import Needs
from airflow_provider_omgov.spec.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

NOT_READ = "(not read)"
"""What a sample shows in a column that could not be read."""
NEW_COLUMN, NEW_FIELD = "a new column", "a new nested field"
"""Keys of `Snapshot.unreadable` for what later rows have and the first ones lack. Its own name may be data."""


@dataclass(frozen=True, kw_only=True)
class TableRef:
    """What a listing says of one table."""

    key: str = ""
    """What globs match and people recognise, such as an object's key. By default, `schema.name`."""
    schema: str
    """The schema that it gets in OpenMetadata."""
    name: str
    """Its name in that schema."""
    former_name: str | None = None
    """Another name that OpenMetadata's own connector may have given it in the same schema."""
    version: str | None = None
    """A value that changes with the data or the options, if the listing alone can tell. It spares a read."""
    handle: Any = None
    """Whatever the reader needs to find the table again."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or f"{self.schema}.{self.name}")


@dataclass(frozen=True, kw_only=True)
class SchemaSpec:
    """What a source says of one schema."""

    comment: str | None = None
    """Its description."""
    owner: str | None = None
    """The name of a user or a team."""


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A source's tables, and what could not be listed."""

    tables: Sequence[TableRef]
    """Those that the source's globs select."""
    failures: Mapping[str, str | OmgovError] = field(default_factory=dict)
    """What could not be listed or named, and why."""
    covers: Callable[[str], bool] = lambda key: True
    """Whether a table with this key would be in `tables` if it existed. Only then does its absence mean anything."""
    lacks: Callable[[Collection[str]], Collection[str]] = lambda keys: ()
    """Looks for these keys, whatever the globs say, and gives those that are seen not to exist."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """What the globs select but this source does not read, and why."""
    describe_schema: Callable[[str], SchemaSpec | None] = lambda name: None
    """Asks the source about the schema of one of `tables`. Returns None if it does not tell."""
    is_own_version: Callable[[str], bool] = lambda version: True
    """Whether this source could have given a table that version. Sources with one origin may read different formats."""
    damage_at: Callable[[str, str], str | None] = lambda location, version: None
    """Given the location and version of a table that was ingested, why what is there now is its broken remains."""
    former_name_of: Callable[[TableRef], str | None] | None = None
    """Reads a table's `former_name` where the listing cannot tell it. It is asked only about tables with no entity."""
    uuids: Mapping[str, str] = field(default_factory=dict)
    """By key, the UUIDs that the listing itself tells. A rename is then found without reading other tables."""
    former_origin: str | None = None
    """The origin under which an earlier release stored this source's tables. Other sources may have shared it."""


@dataclass(frozen=True, kw_only=True)
class ColumnSpec:
    """One column, or one field inside a column."""

    name: str
    """Its name in the source."""
    data_type: str
    """One of OpenMetadata's type names."""
    type_text: str
    """The type as the source writes it."""
    item_type: str | None = None
    """For an array, the `data_type` of its items."""
    length: int | None = None
    """For a type of fixed length, that length."""
    precision: int | None = None
    """For a decimal, its number of digits."""
    scale: int | None = None
    """For a decimal, its digits after the point."""
    required: bool = False
    """Whether it never holds a null."""
    comment: str | None = None
    """Its description."""
    field_id: int | None = None
    """An id that stays with the column when it is renamed or moved."""
    former_name: str | None = None
    """The wrong name that OpenMetadata's own connector gives it, such as a garbled header."""
    children: tuple["ColumnSpec", ...] = ()
    """The fields inside it."""


@dataclass(frozen=True, kw_only=True)
class PartitionSpec:
    """One field of a table's partitioning."""

    column: str
    """A top-level column: the server refuses any other."""
    interval_type: str
    """OpenMetadata's name for its kind: `COLUMN-VALUE`, `INTEGER-RANGE` or `TIME-UNIT`."""
    interval: str
    """The transform, with the full path of its field, as in `bucket[8](addr.zip)`."""


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """A table as its source describes it."""

    columns: tuple[ColumnSpec, ...]
    """Its top-level columns, in order."""
    version: str = ""
    """A value that changes with the data, the schema or the options. It equals the listing's, if any."""
    uuid: str | None = None
    """An id that stays with the table when it is renamed."""
    records_renames: bool = True
    """False while its field ids come from the columns' names. Columns then go by name, until it does record them."""
    is_view: bool = False
    """Whether it is a view."""
    comment: str | None = None
    """Its description."""
    owner: str | None = None
    """The name of a user or a team."""
    location: str | None = None
    """A URI that only this table has. Lineage finds the table by it."""
    file_format: str | None = None
    """The format of its files, such as `parquet`."""
    definition: str | None = None
    """A view's SQL, or a table's schema as DDL."""
    primary_key: tuple[str, ...] = ()
    """The names of its key's columns."""
    partitions: tuple[PartitionSpec, ...] = ()
    """How it is partitioned."""
    has_guessed_types: bool = False
    """Whether the types come from the first rows. A contract's types are then checked against every cell."""
    may_have_more_columns: bool = False
    """Whether the columns come from only some rows. Ingestion then drops none, and a test of them reads every row."""
    is_small: bool = False
    """Whether its rows are known to take a few megabytes at most. Such tables are profiled and tested side by side."""
    detected: str = ""
    """What the reader worked out by itself, for the report."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    table: TableSpec
    """The table as it was when the rows were read."""
    rows: list[list[Any]]
    """Strict JSON, one whole cell a column. A struct is a dict by field name; a cell with no value is None."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why a top-level column could not be read, by its name. Each of its cells is `NOT_READ`."""


@dataclass(frozen=True, kw_only=True)
class Pin:
    """One snapshot of an Iceberg table, for an engine to read."""

    identifier: tuple[str, ...]
    snapshot_id: int
    columns: Mapping[int | None, ColumnSpec]
    """By field id, the top-level columns that the table had then. An engine shows those."""
    defaults: frozenset[int]
    """The ids of the fields that have a value in rows which are older than they are."""
    rows: int | None
    """What its summary counts, if it has no deletes."""


@dataclass(frozen=True)
class Commit:
    """One write to a table."""

    at: int
    """Milliseconds since 1970."""
    inserted: int
    """The rows that it added."""
    deleted: int
    """The rows that it removed."""


@dataclass(frozen=True)
class ColumnFacts:
    """What a source can tell of a column without reading its rows."""

    nulls: int
    """How many of its cells are null."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest value, in a profile's units."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What a source can tell of a table without reading its rows."""

    size: int | None = None
    """In bytes."""
    files: int | None = None
    """How many files it has."""
    partitions: int | None = None
    """How many partitions it has."""
    commits: Sequence[Commit] = ()
    """Its recent writes."""
    rows: int | None = None
    """How many rows it has. Set it only where it is exact."""
    columns: Mapping[str, ColumnFacts] = field(default_factory=dict)
    """By name, the columns whose facts are exact."""


Scan = Callable[[Needs], Iterator["pa.RecordBatch"]]
"""Streams some rows, and leaves out what it can of those that are not needed."""


@dataclass(frozen=True)
class Snapshot:
    """One version of a table, so that its columns, its size and its rows agree even while others write to it."""

    table: TableSpec
    """Its columns and other metadata."""
    facts: Callable[[], Facts]
    """Returns its size and history."""
    batches: Callable[[], Iterator["pa.RecordBatch"]]
    """Every row, streamed."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why a top-level column could not be read, by its name. Complete only after the last batch.

    Such a column keeps its place and type in the batches, but its nulls are not the table's.
    """
    changed_at: Callable[[], int | None] = lambda: None
    """Returns when its newest rows were written. None if it has no rows, or that time cannot be known."""
    widened: Callable[[], "Snapshot | None"] = lambda: None
    """After the last batch, returns the same rows in wider types, if some guessed ones turned out too narrow."""
    scan: Scan | None = None
    """Set by a source that can skip files or columns, and be read more than once."""
    bookmark: Callable[[], str | None] = lambda: None
    """Returns a short text that stands for these rows, if the source can tell later ones from them."""
    added_since: Callable[[str], Scan | None] = lambda bookmark: None
    """Returns a scan of at least the rows that a bookmark does not stand for. None if that may be any row."""
    snapshot_id: int | None = None
    """That of an Iceberg table which has one."""
    pin: Pin | None = None
    """Set if an engine can read the same rows."""

    def narrowed(self, needs: Needs) -> "Snapshot":
        """The same, with batches that may leave out what is not needed."""
        return replace(self, batches=partial(self.scan, needs)) if self.scan else self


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


@runtime_checkable
class ListsByKey(Protocol):
    """A reader that can list a part of its source."""

    def list_near(self, keys: Collection[str]) -> Listing:
        """The tables that have these keys, and any that could clash with them. It covers only these keys."""
