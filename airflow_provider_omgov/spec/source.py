"""The sources that users declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.spec.globs import Globs, matches, trimmed


@dataclass(frozen=True, kw_only=True)
class Source:
    """Some tables, and the database of OpenMetadata that catalogues them."""

    service: str
    database: str = "default"
    include: Globs = ()
    exclude: Globs = ()

    def __post_init__(self) -> None:
        for name in vars(self).keys() & {"service", "database", "conn_id", "uri"}:
            object.__setattr__(self, name, trimmed(getattr(self, name)))

    def selects(self, key: str) -> bool:
        return (not self.include or matches(key, self.include)) and not matches(key, self.exclude)


@dataclass(frozen=True, kw_only=True)
class IcebergSource(Source):
    """The tables and views of an Iceberg catalog. `include` and `exclude` are globs on `namespace.table`."""

    conn_id: str
    owner_property: str = "owner"


@dataclass(frozen=True, kw_only=True)
class CsvSource(Source):
    """The CSV files under `s3://bucket/prefix` or `file:///folder`. `include` and `exclude` are globs on the key.

    An option left at None is worked out for each file. The reader checks the values, once templates are rendered.
    """

    uri: str
    conn_id: str | None = None
    folders: Globs = ()
    """Globs on folders whose part files make one table each."""
    encoding: str | Sequence[str] | None = None
    """One, or a list of those that the files may have, such as `["utf-8", "cp949"]`."""
    delimiter: str | None = None
    quote: str | None = None
    """The character around cells, or "" where quotes are ordinary text."""
    escape: str | None = None
    """The character that takes away the next one's special meaning."""
    comment: str | None = None
    """Lines that start with this are left out wherever they are. Never detected."""
    header_line: int | str | None = None
    """Counted from 1; 0 for files with no header."""
    unit_lines: int | str | None = None
    """How many lines under the header give units and are not data, blank ones aside; 0 for none."""
    footer_lines: int | str | None = None
    """How many lines at the end are notes or totals, blank ones aside; 0 for none."""
    pad_rows: bool | str = False
    """Fill short rows with empty cells instead of refusing them."""
    decimal: str | None = None
    column_names: Sequence[str] = ()
    """Replaces the header's names, and sets the number of columns."""
    column_types: Mapping[str, str] | None = None
    """By column name. A name that a file lacks is ignored there."""
