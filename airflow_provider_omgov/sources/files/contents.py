"""Tells which tables a file or folder holds: by the names where they are enough, and otherwise by looking inside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import ContentError, OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.sources.files.formats import TableFiles, format_by_magic, format_of, is_bare_gzip, load
from airflow_provider_omgov.sources.files.layout import Layout
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.spec.source import FileSource

_START_BYTES = 2**14


@dataclass(frozen=True)
class Contents:
    """What one file or folder holds."""

    tables: Sequence[TableFiles] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Why a sheet is no table, by its key."""
    left_out: Sequence[File] = ()


class Inspector:
    """Finds the contents of the paths that a `Layout` gives."""

    def __init__(self, source: FileSource, store: Store) -> None:
        self._source, self._store, self._formats = source, store, source.format_names()

    def contents_of(self, layout: Layout) -> tuple[dict[str, Contents], dict[str, OmgovError]]:
        """What each path holds, and the error for each key where that could not be seen."""
        contents, unclear = {}, []
        failures: dict[str, OmgovError] = {}
        for path, files in layout.tables.items():
            try:
                format_ = "delta" if layout.is_delta(path) else self._format_by_names(path, files)
            except ContentError as error:
                failures[layout.key_of(path)] = error
                continue
            found = TableFiles(format_, path, files)
            if format_ in ("", "excel") or _may_be_document(found):
                unclear.append(found)
            else:
                contents[path] = Contents([found])
        for found, result in each(unclear, self._look_inside, "Looking into files"):
            if isinstance(result, OmgovError):
                failures[layout.key_of(found.path)] = result
            elif isinstance(result, Exception):
                failures[layout.key_of(found.path)] = OmgovError(explain(result))
            else:
                contents[found.path] = result
        return contents, failures

    def _format_by_names(self, path: str, files: Sequence[File]) -> str:
        """The one format that the files' names show. It is empty if they show none."""
        if not self._source.finds_folders:
            return "csv"
        examples = {format_: it.key for it in files if (format_ := format_of(it.key)) and not is_bare_gzip(it.key)}
        if len(examples) > 1:
            one, other, *_ = examples.values()
            raise ContentError(
                f"{self._store.uri(path)}: its parts {one} and {other} have different formats; exclude one of them"
            )
        return next(iter(examples), "")

    def _look_inside(self, found: TableFiles) -> Contents:
        filled = [it for it in found.files if it.size] or found.files
        if found.format == "excel":
            sheets = load("files.workbooks.table:sheets_of")(self._store, filled[0])
            skipped = {f"{found.path}/{name}": why for name, why in sheets.items() if why}
            return Contents([replace(found, sheet=name) for name, why in sheets.items() if not why], skipped)
        if not found.format:
            found = replace(found, format=self._format_by_bytes(found.path, filled))
        is_table = found.format in self._formats
        if is_table and _may_be_document(found):
            is_table = load("files.json.probe:holds_rows")(self._store, filled[0])
        return Contents([found]) if is_table else Contents(left_out=found.files)

    def _format_by_bytes(self, path: str, files: Sequence[File]) -> str:
        """The format that the first file's bytes show, or else the last's. It is empty if neither shows one."""
        for file in (files[0], *files[1:][-1:]):
            start = self._store.read(file, 0, _START_BYTES)
            if format_ := format_by_magic(start):
                return format_
            if load("files.json.probe:starts_like_json")(start):
                return "json"
        # Other text shows no format, so it is taken for CSV only on request or where it is gzipped.
        return "csv" if self._source.names_folder(path) or is_bare_gzip(files[0].key) else ""


def _may_be_document(found: TableFiles) -> bool:
    """Whether a JSON file stands alone, and is not named as JSON Lines. It may then be a setting, and hold no rows."""
    is_lines = found.path.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return found.format == "json" and not found.is_folder and not is_lines
