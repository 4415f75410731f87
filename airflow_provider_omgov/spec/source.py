"""The sources that users declare."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.spec.globs import Globs, as_tuple, matches, trimmed
from airflow_provider_omgov.spec.secret_fields import without_secrets

FORMATS = ("csv", "parquet", "orc", "avro", "json", "excel", "delta")
WORKBOOK = r".*\.(xls[xmb]?|ods)"
_EXTENSION = re.compile(r"\.[a-z]+$", re.IGNORECASE)
_SHEET = re.compile(rf"({WORKBOOK})/[^/]+", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Some tables, and the database of OpenMetadata that catalogues them.

    A user's own source is a frozen dataclass that extends this one, and overrides `reader`.
    """

    service: str
    """The database service that holds its tables in OpenMetadata. Ingestion creates it if it is missing."""
    database: str = "default"
    """The database that holds them, in that service."""
    include: Globs = ()
    """Globs on the keys of the tables to take. By default, all."""
    exclude: Globs = ()
    """Globs on the keys of the tables to leave out."""

    def __post_init__(self) -> None:
        for name in vars(self).keys() & {"service", "database", "conn_id", "uri"}:
            object.__setattr__(self, name, trimmed(getattr(self, name)))

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        is_declared = "__dataclass_fields__" in vars(cls)  # @dataclass(slots=True) makes the class a second time
        if "__init__" in vars(cls) and not is_declared and cls.reader.__module__ != __name__:
            raise TypeError(  # what it set would be lost in rendering, and would not tell two sources apart
                f"{cls.__name__} has an __init__; declare its settings as the fields of a frozen dataclass instead."
            )
        if "__repr__" not in vars(cls):  # or @dataclass would write one that shows every field
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        """The text that Airflow stores and shows for a source. It has no secret."""
        shown = (f"{name}={value!r}" for name, value in without_secrets(self).items())
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def reader(self) -> Any:
        """Make the reader of its tables. This is called in the running task, once templates are rendered."""
        raise ConfigurationError(f"{type(self).__name__} has no reader; give it a method reader() that returns one.")

    def key_of(self, schema: str, name: str) -> str:
        """The key that a table with these names in OpenMetadata would have."""
        return f"{schema}.{name}"

    def selects(self, key: str) -> bool:
        return (not self.include or matches(key, self.include)) and not matches(key, self.exclude)


@dataclass(frozen=True, kw_only=True)
class IcebergSource(Source):
    """The tables and views of an Iceberg catalog. A table's key is `namespace.table`."""

    conn_id: str
    """The `omgov_iceberg` connection to the catalog."""
    owner_property: str = "owner"
    """The table property that names a table's owner."""

    def reader(self) -> Any:
        return _built_in("iceberg_reader", self)


@dataclass(frozen=True, kw_only=True)
class FileSource(Source):
    """Every table under a prefix or a folder. A table's key is the path of its file, folder or sheet in the bucket.

    The options from `encoding` on say how to read CSV files. One that is left out is detected for each file.
    """

    finds_folders: ClassVar[bool] = True
    """Whether it tells by their names which files are the parts of one table."""

    uri: str
    """`s3://bucket/prefix`, `gs://bucket/prefix`, `abfs://container/prefix` or `file:///folder`."""
    conn_id: str | None = None
    """The connection to the bucket. By default, the worker's own identity is used."""
    formats: str | Sequence[str] = ()
    """Those to read, of `csv`, `parquet`, `orc`, `avro`, `json`, `excel` and `delta`. By default, all."""
    folders: Globs = ()
    """Globs on folders whose files make one table each, whatever their names."""
    encoding: str | Sequence[str] | None = None
    """The files' encoding, or a list of those that they may have, such as `["utf-8", "cp949"]`."""
    delimiter: str | None = None
    """The character between cells."""
    quote: str | None = None
    """The character around cells, or `""` where quotes are ordinary text."""
    escape: str | None = None
    """The character that takes away the next one's special meaning."""
    comment: str | None = None
    """Lines that start with this are left out wherever they are. Never detected."""
    header_line: int | str | None = None
    """The line that has the column names, counted from 1; 0 for files with no header."""
    unit_lines: int | str | None = None
    """How many lines under the header give units and are not data, blank ones aside; 0 for none."""
    footer_lines: int | str | None = None
    """How many lines at the end are notes or totals, blank ones aside; 0 for none."""
    pad_rows: bool | str = False
    """Fill short rows with empty cells instead of refusing them."""
    decimal: str | None = None
    """The decimal mark of numbers: a dot or a comma."""
    column_names: Sequence[str] = ()
    """Replaces the header's names, and sets the number of columns."""
    column_types: Mapping[str, str] | None = None
    """By column name, types to use instead of the detected ones: `INT`, `FLOAT`, `BOOLEAN`, `DATETIME`, `TIME` or
    `STRING`. A name that a file lacks is ignored there."""

    def reader(self) -> Any:
        return _built_in("file_reader", self)

    def key_of(self, schema: str, name: str) -> str:
        return name

    def selects(self, key: str) -> bool:
        """Whether the globs select a table. A sheet also goes by the key of its workbook."""
        names = [key, *filter(None, [self.workbook_of(key)])]
        is_included = not self.include or any(matches(it, self.include) for it in names)
        return is_included and not any(matches(it, self.exclude) for it in names)

    def workbook_of(self, key: str) -> str | None:
        """The key of the workbook, if this is the key of a sheet."""
        return found[1] if self.finds_folders and (found := _SHEET.fullmatch(key)) else None

    def may_select_sheets_of(self, workbook: str) -> bool:
        """Whether a workbook has to be opened. `*/2025` may be about its sheets, but `*/*.csv` is about files."""
        globs = (it for it in as_tuple(self.include) if self.workbook_of(it) or not _EXTENSION.search(it))
        beginnings = [glob.rpartition("/")[0] for glob in globs]
        return self.selects(workbook) or (matches(workbook, beginnings) and not matches(workbook, self.exclude))

    def names_folder(self, path: str) -> bool:
        return matches(path, [glob.rstrip("/") for glob in as_tuple(self.folders)])

    def format_names(self) -> tuple[str, ...]:
        """The formats to read, checked. A form or a template gives a list as text, with commas."""
        names = tuple(name for it in as_tuple(self.formats) for name in str(it).lower().replace(",", " ").split())
        for name in set(names) - set(FORMATS):
            raise ConfigurationError(
                f'formats has "{name}"{did_you_mean(name, FORMATS)}; it takes {", ".join(FORMATS)}'
            )
        return names or FORMATS


@dataclass(frozen=True, kw_only=True)
class CsvSource(FileSource):
    """The CSV files under a prefix or a folder. Each is a table, unless `folders` says otherwise."""

    finds_folders: ClassVar[bool] = False

    formats: ClassVar[tuple[str, ...]] = ("csv",)  # type: ignore[misc]
    """No field here, which is how a dict of its fields is told from a `FileSource`'s."""


def _built_in(opener: str, source: Source) -> Any:
    """Open a reader of this package. It goes by name, since declaring a source must not import it."""
    return resolve_name(f"airflow_provider_omgov.runtime.sources:{opener}")(source)
