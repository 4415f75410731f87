"""The files under a URI, as tables."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from itertools import chain

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.files.contents import Contents, Inspector
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.formats import COLUMNAR, FileTable, TableFiles, format_of, load
from airflow_provider_omgov.sources.files.layout import Layout
from airflow_provider_omgov.sources.files.left_out import by_extension
from airflow_provider_omgov.sources.files.table_formats import DELTA, DELTA_LOG, enclosing_table
from airflow_provider_omgov.sources.stores import Connect, locate
from airflow_provider_omgov.sources.tables import Listing, Sample, Snapshot, TableRef, TableSpec
from airflow_provider_omgov.spec.source import FORMATS, FileSource

_RULES = 2
"""Part of every table's version. Raise it when an unchanged file may read differently, so that all are read again."""
_OPTIONS = {**dict.fromkeys(("csv", "excel"), tuple(Options.model_fields)), "json": ("column_types",)}
"""The options that change how each format is read."""
_TABLES = {
    "csv": "files.csv.table:CsvTable",
    **dict.fromkeys(COLUMNAR, "files.columnar.table:ColumnarTable"),
    "json": "files.json.table:JsonTable",
    "excel": "files.workbooks.table:SheetTable",
    "delta": "delta.table:DeltaLakeTable",
}


class FileReader:
    """Reads the tables of a `FileSource`."""

    def __init__(self, source: FileSource, connect: Connect) -> None:
        self.source, self._connect = source, cache(connect)
        self._formats, self._options = source.format_names(), Options.of(source)
        self._store, self._path = locate(source.uri, self._connect, self._is_table_file)

    @cached_property
    def origin(self) -> str:
        return self._store.origin

    def list_tables(self) -> Listing:
        is_whole = not self._path or self._path.endswith("/") or self._is_table_file(self._path)
        files, unreadable = self._store.files(self._path if is_whole else f"{self._path}/")
        if self.source.finds_folders and any(format_of(it.key) in (*COLUMNAR, "json") for it in files):
            self._refuse_inside_of_table()
        layout = Layout(self.source, self._store.bucket, self._path, files, unreadable)
        contents, failures = Inspector(self.source, self._store).contents_of(layout)
        refs = (self._ref(layout.key_of(it.path), it) for found in contents.values() for it in found.tables)
        tables = sorted((ref for ref in refs if self.source.selects(ref.key)), key=lambda ref: ref.key)
        sheets = {key: why for it in contents.values() for key, why in it.skipped.items() if self.source.selects(key)}
        others = {key: _why_not_read(kind) for key, kind in layout.other_tables().items()}
        left_out = chain(layout.left_out, *(it.left_out for it in contents.values()))
        keys, paths = {ref.key for ref in tables}, set(contents)

        def covers(key: str) -> bool:
            workbook = self.source.workbook_of(key)
            is_gone = (workbook in paths and key not in sheets) or layout.is_gone(workbook or key)
            return key in keys or (is_gone and self.source.selects(key))

        return Listing(
            tables=tables,
            failures={**layout.failures, **failures},
            covers=covers,
            skipped=by_extension(file.key for file in left_out) | others | sheets,
            is_own_version=lambda version: _format_in(version) in self._formats,
            damage_at=partial(self._damage_at, {self._store.uri(path): it for path, it in contents.items()}),
            former_name_of=self._connectors_name if any(it.handle.format == "delta" for it in tables) else None,
        )

    def describe(self, table: TableRef) -> TableSpec:
        return self._open(table).spec()

    def sample(self, table: TableRef, rows: int) -> Sample:
        return self._open(table).sample(rows)

    def snapshot(self, table: TableRef) -> Snapshot:
        return self._open(table).snapshot()

    def _open(self, table: TableRef) -> FileTable:
        return load(_TABLES[table.handle.format])(table, self._store, self._options)

    def _connectors_name(self, table: TableRef) -> str | None:
        """The name that OpenMetadata's Delta connector gives a table: the one in its log, or else its folder's."""
        if table.handle.format != "delta":
            return None
        return load(_TABLES["delta"])(table, self._store, self._options).name or table.key.rpartition("/")[2]

    def _damage_at(self, contents: Mapping[str, Contents], location: str, version: str) -> str | None:
        """Why what was a table of this version is none now. Without knowing that it was, the files show no fault."""
        found, format_ = contents.get(location, Contents()), _format_in(version)
        if found.left_out and format_ in self._formats:
            return f"{location} no longer starts as a {format_} table does; repair it, or exclude it"
        if format_ == "delta" and any(it.format == "parquet" for it in found.tables):
            return (
                f"{location} has lost its {DELTA_LOG}, and its files may hold deleted rows; restore the log, "
                "or delete the table in OpenMetadata if the folder is plain Parquet now"
            )
        return None

    def _is_table_file(self, name: str) -> bool:
        return format_of(name) in (FORMATS if self.source.finds_folders else self._formats)

    def _ref(self, key: str, found: TableFiles) -> TableRef:
        key = f"{key}/{found.sheet}" if found.sheet else key
        given = self._options.given()
        options = {name: given[name] for name in _OPTIONS.get(found.format, ()) if name in given}
        mark = digest([(file.key, file.stamp) for file in found.files], options, _RULES)
        version = mark if found.format == "csv" else f"{found.format}:{mark}"  # the first release stored no format
        return TableRef(key=key, schema=self._store.bucket, name=key, version=version, handle=found)

    def _refuse_inside_of_table(self) -> None:
        if found := enclosing_table(self._store.uri(self._path), self._keys_in):
            uri, kind = found
            step = "give that folder as uri" if kind == DELTA else "read it through its catalog"
            raise ConfigurationError(f"uri is inside the {kind} table {uri}, whose files hold old rows too; {step}")

    def _keys_in(self, uri: str) -> list[str]:
        try:
            store, prefix = locate(uri, self._connect, lambda _: False)
            return [file.key.removeprefix(prefix) for file in store.files(prefix)[0]]
        except ConfigurationError:  # there is no such folder, or the connection may see nothing above its own
            return []


def _format_in(version: str) -> str:
    return version.rpartition(":")[0] or "csv"


def _why_not_read(kind: str) -> str:
    steps = {DELTA: "add delta to formats to read it", "Iceberg": "IcebergSource reads it through its catalog"}
    return f"it is a table in the {kind} format; {steps.get(kind, 'no source reads that')}"
