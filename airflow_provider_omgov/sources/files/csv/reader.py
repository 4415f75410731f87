"""CSV files and folders of them, as tables."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.table import CsvTable
from airflow_provider_omgov.sources.stores import File, locate
from airflow_provider_omgov.sources.tables import Listing, Sample, Snapshot, TableRef, TableSpec
from airflow_provider_omgov.spec.globs import as_tuple, matches
from airflow_provider_omgov.spec.source import CsvSource

_RULES = 2
"""Part of every table's version. Raise it when an unchanged file may read differently, so that all are read again."""
_TABLE_FILE = re.compile(r"(.*\.[ct]sv(\.gz)?|[^.]+\.gz)", re.IGNORECASE | re.DOTALL)


class CsvReader:
    """Reads the CSV files under a URI as tables."""

    def __init__(self, source: CsvSource, s3_client: Callable[[], Any]) -> None:
        self.source = source
        self._options = Options.of(source)
        self._store, path = locate(source.uri, s3_client, _is_table_file)
        self._folders = [glob.rstrip("/") for glob in as_tuple(source.folders)]
        self._file = path if _is_table_file(path) else None
        self._root = path if not path or path.endswith("/") else f"{path}/"  # so that "data" leaves "data-old" alone

    @cached_property
    def origin(self) -> str:
        return self._store.origin

    def list_tables(self) -> Listing:
        files, unreadable = self._store.files(self._file or self._root)
        failures = {
            key: reason
            for key, reason in unreadable.items()
            if (self._needs(key) if key.endswith("/") else self._table_of(key))
        }
        # A folder that lacks some of its parts is not listed at all.
        partial = {self._table_of(f"{key}part.csv" if key.endswith("/") else key) for key in failures}
        hidden = tuple(f"{key.rstrip('/')}/" for key in unreadable)

        def covers(key: str) -> bool:
            is_selected = key in (self._table_of(key), self._table_of(f"{key}/part.csv"))
            return is_selected and key not in partial and not f"{key}/".startswith(hidden)

        parts = defaultdict(list)
        for file in sorted(files, key=lambda file: file.key):
            if (key := self._table_of(file.key)) and key not in partial:
                parts[key].append(file)
        return Listing(tables=[self._ref(key, parts[key]) for key in sorted(parts)], failures=failures, covers=covers)

    def _ref(self, key: str, parts: Sequence[File]) -> TableRef:
        version = digest([(part.key, part.stamp) for part in parts], self._options.given(), _RULES)
        return TableRef(key=key, schema=self._store.bucket, name=key, version=version, handle=tuple(parts))

    def describe(self, table: TableRef) -> TableSpec:
        return CsvTable(table, self._store, self._options).spec()

    def sample(self, table: TableRef, rows: int) -> Sample:
        found = CsvTable(table, self._store, self._options)
        return Sample(table=found.spec(), rows=found.first_rows(rows))

    def snapshot(self, table: TableRef) -> Snapshot:
        found = CsvTable(table, self._store, self._options)
        return Snapshot(found.spec(), found.facts, found.batches, changed_at=found.changed_at)

    def _table_of(self, key: str) -> str | None:
        """The key of the table that a file is, or is a part of."""
        if not self._reaches(key):
            return None
        if folder := self._folder_of(key):
            return folder if self.source.selects(folder) and self._is_part(key, folder) else None
        return key if _is_table_file(key) and self.source.selects(key) else None

    def _needs(self, folder: str) -> bool:
        """Whether files in this folder, which ends in a slash, could be selected."""
        if self._folder_of(folder):
            return self._table_of(f"{folder}part.csv") is not None
        return self._reaches(folder) and not matches(folder, self.source.exclude)

    def _reaches(self, key: str) -> bool:
        is_hidden = "/." in f"/{key[len(self._root) :]}"
        return key == self._file or (key.startswith(self._root) and not is_hidden)

    def _folder_of(self, key: str) -> str | None:
        """Return the outermost folder of the key that `folders` matches. `*` also matches the partitions inside it."""
        if not self._folders:
            return None
        folders = accumulate(key.split("/")[:-1], lambda parent, name: f"{parent}/{name}")
        return next((f for f in folders if f"{f}/".startswith(self._root) and matches(f, self._folders)), None)

    def _is_part(self, key: str, folder: str) -> bool:
        *steps, name = key[len(folder) + 1 :].split("/")
        is_marker = name.startswith("_") or any(step.startswith("_") and "=" not in step for step in steps)
        is_bare = bool(name) and "." not in name and not name.endswith("$folder$")  # Hive's 000000_0
        return (_is_table_file(name) or is_bare) and not is_marker and not matches(key, self.source.exclude)


def _is_table_file(key: str) -> bool:
    return bool(_TABLE_FILE.fullmatch(key.rpartition("/")[2]))
