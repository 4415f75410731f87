"""The sources that users declare."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.spec.globs import Globs, as_tuple, matches, trimmed

FORMATS = ("csv", "parquet", "orc", "avro", "json", "excel", "delta")
WORKBOOK = r".*\.(xls[xmb]?|ods)"
_SHEET = re.compile(rf"({WORKBOOK})/[^/]+", re.IGNORECASE | re.DOTALL)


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
class FileSource(Source):
    """Every table under a prefix or a folder. `include` and `exclude` are globs on a table's key.

    An option left at None is worked out for each file. The reader checks the values, once templates are rendered.
    """

    finds_folders: ClassVar[bool] = True
    """Whether it tells by their names which files are the parts of one table."""

    uri: str
    """`s3://bucket/prefix`, `gs://bucket/prefix`, `abfs://container/prefix` or `file:///folder`."""
    conn_id: str | None = None
    formats: str | Sequence[str] = ()
    """Some of csv, parquet, orc, avro, json, excel and delta. By default, all."""
    folders: Globs = ()
    """Globs on folders whose files make one table each, whatever their names."""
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

    def selects(self, key: str) -> bool:
        """Whether the globs select a table. A sheet also goes by the key of its workbook."""
        names = [key, *filter(None, [self.workbook_of(key)])]
        is_included = not self.include or any(matches(it, self.include) for it in names)
        return is_included and not any(matches(it, self.exclude) for it in names)

    def workbook_of(self, key: str) -> str | None:
        """The key of the workbook, if this is the key of a sheet."""
        return found[1] if self.finds_folders and (found := _SHEET.fullmatch(key)) else None

    def may_select_sheets_of(self, workbook: str) -> bool:
        beginnings = [glob.rpartition("/")[0] for glob in as_tuple(self.include)]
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

    formats: str | Sequence[str] = field(default=("csv",), init=False, repr=False)
