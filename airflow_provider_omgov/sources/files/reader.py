"""The files under a URI, as tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import PurePosixPath
from pkgutil import resolve_name

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.formats import COLUMNAR, FileTable, TableFiles, format_by_magic, format_of
from airflow_provider_omgov.sources.files.layout import Layout
from airflow_provider_omgov.sources.files.table_formats import DELTA, enclosing_table
from airflow_provider_omgov.sources.stores import Connect, File, locate
from airflow_provider_omgov.sources.tables import Listing, Sample, Snapshot, TableRef, TableSpec
from airflow_provider_omgov.spec.source import FileSource

_RULES = 2
"""Part of every table's version. Raise it when an unchanged file may read differently, so that all are read again."""
_TABLES = {  # by name, as each has its own slow imports
    "csv": "files.csv.table:CsvTable",
    **dict.fromkeys(COLUMNAR, "files.columnar.table:ColumnarTable"),
    "json": "files.json.table:JsonTable",
    "excel": "files.workbooks.table:SheetTable",
    "delta": "delta.table:DeltaLakeTable",
}


@dataclass
class _Contents:
    """What one file or folder turned out to hold."""

    tables: list[TableFiles] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    left_out: Sequence[File] = ()


class FileReader:
    """Reads the tables of a `FileSource`."""

    def __init__(self, source: FileSource, connect: Connect) -> None:
        self.source, self._connect = source, connect
        self._formats, self._options = source.format_names(), Options.of(source)
        self._store, self._path = locate(source.uri, connect, lambda name: bool(format_of(name)))

    @cached_property
    def origin(self) -> str:
        return self._store.origin

    def list_tables(self) -> Listing:
        is_whole = not self._path or self._path.endswith("/") or format_of(self._path)
        files, unreadable = self._store.files(self._path if is_whole else f"{self._path}/")
        layout = Layout(self.source, self._store.bucket, self._path, files, unreadable)
        failures: dict[str, str | OmgovError] = dict(layout.failures)
        skipped = {key: _why_not_read(kind) for key, kind in layout.other_tables().items()}
        left_out = list(layout.left_out)
        refs: list[TableRef] = []
        for path, found in each(list(layout.tables), partial(self._look_inside, layout), "Listing files"):
            if isinstance(found, OmgovError):
                failures[layout.key_of(path)] = found
            elif isinstance(found, Exception):
                raise found
            else:
                refs += (self._ref(layout.key_of(path), it) for it in found.tables)
                skipped |= found.skipped
                left_out += found.left_out
        if any(ref.handle.format in COLUMNAR for ref in refs):
            self._refuse_inside_of_table()
        keys, workbooks = {ref.key for ref in refs}, {ref.handle.path for ref in refs if ref.handle.sheet}

        def covers(key: str) -> bool:
            is_lost_sheet = key.rpartition("/")[0] in workbooks and self.source.selects(key)
            return key in keys or is_lost_sheet or layout.is_gone(key)

        return Listing(
            tables=sorted((ref for ref in refs if self.source.selects(ref.key)), key=lambda ref: ref.key),
            failures=failures,
            covers=lambda key: covers(key) and self.source.selects(key),
            skipped=skipped | dict(_by_extension(left_out)),
        )

    def describe(self, table: TableRef) -> TableSpec:
        return self._open(table).spec()

    def sample(self, table: TableRef, rows: int) -> Sample:
        return self._open(table).sample(rows)

    def snapshot(self, table: TableRef) -> Snapshot:
        return self._open(table).snapshot()

    def _open(self, table: TableRef) -> FileTable:
        kind = resolve_name(f"airflow_provider_omgov.sources.{_TABLES[table.handle.format]}")
        return kind(table, self._store, self._options)

    def _ref(self, key: str, found: TableFiles) -> TableRef:
        key = f"{key}/{found.sheet}" if found.sheet else key
        options = self._options.given() if found.format in ("csv", "excel") else {}
        version = digest([(file.key, file.stamp) for file in found.files], options, _RULES)
        return TableRef(key=key, schema=self._store.bucket, name=key, version=version, handle=found)

    def _look_inside(self, layout: Layout, path: str) -> _Contents:
        """The tables at a path. Only workbooks, lone `.json` files and parts with no extension are opened."""
        files = layout.tables[path]
        format_ = "delta" if layout.is_delta(path) else self._format_of_parts(path, files)
        if format_ not in self._formats:
            return _Contents(left_out=files)
        found = TableFiles(format_, path, files)
        if format_ == "excel":
            from airflow_provider_omgov.sources.files.workbooks.table import sheets_of

            sheets = sheets_of(self._store, files[0])
            reasons = {f"{path}/{name}": why for name, why in sheets.items() if why}
            tables = [replace(found, sheet=name) for name, why in sheets.items() if not why]
            return _Contents(tables, {key: why for key, why in reasons.items() if self.source.selects(key)})
        if format_ == "json" and not found.is_folder:
            from airflow_provider_omgov.sources.files.json.table import holds_rows

            if not holds_rows(self._store, files[0]):
                return _Contents(left_out=files)
        return _Contents([found])

    def _format_of_parts(self, path: str, files: Sequence[File]) -> str:
        """The one format that the files have. It is empty if neither their names nor their first bytes show it."""
        examples = {format_: file for file in files if (format_ := format_of(file.key))}
        if len(examples) > 1:
            one, other, *_ = (it.key for it in examples.values())
            raise ContentError(
                f"{self._store.uri(path)}: {one} and {other} have different formats; exclude one of them"
            )
        if examples or not self.source.finds_folders:
            return next(iter(examples), "csv")
        first = next((it for it in files if it.size), None)
        is_named = self.source.names_folder(path)
        return (first and format_by_magic(self._store.read(first, 0, 4))) or ("csv" if is_named else "")

    def _refuse_inside_of_table(self) -> None:
        for uri, kind in enclosing_table(self._store.uri(self._path), self._keys_in).items():
            step = "give that folder as uri" if kind == DELTA else "read it through its catalog"
            raise ConfigurationError(f"uri is inside the {kind} table {uri}, whose files hold old rows too; {step}")

    def _keys_in(self, uri: str) -> list[str]:
        try:
            store, prefix = locate(uri, self._connect, lambda _: False)
            return [file.key.removeprefix(prefix) for file in store.files(prefix)[0]]
        except ConfigurationError:  # there is no such folder, or the connection may see nothing above its own
            return []


def _why_not_read(kind: str) -> str:
    steps = {DELTA: "FileSource reads it if formats has delta", "Iceberg": "IcebergSource reads it"}
    return f"it is a table of the format {kind}; {steps.get(kind, 'no source reads that')}"


def _by_extension(files: Iterable[File]) -> Iterator[tuple[str, str]]:
    """A line for the report for each extension among the files that were left out."""
    keys: Mapping[str, list[str]] = defaultdict(list)
    for file in files:
        path = PurePosixPath(file.key.lower())
        inner = PurePosixPath(path.stem).suffix if path.suffix == ".gz" else ""
        keys[f"*{inner}{path.suffix}" if path.suffix else "(no extension)"].append(file.key)
    for extension, found in sorted(keys.items()):
        yield extension, f"{len(found):,} file(s) in no table, such as {min(found)}"
