"""Which files belong to a source, and which table each is part of."""

import re
from itertools import accumulate
from urllib.parse import unquote

from airflow_provider_omgov.spec.globs import as_tuple, matches
from airflow_provider_omgov.spec.source import CsvSource

_TABLE_FILE = re.compile(r"(.*\.[ct]sv(\.gz)?|[^.]+\.gz)", re.IGNORECASE | re.DOTALL)


def is_table_file(key: str) -> bool:
    return bool(_TABLE_FILE.fullmatch(key.rpartition("/")[2]))


def file_format(key: str) -> str:
    """Return OpenMetadata's name for the file's format. It has none for a compressed TSV file."""
    key = key.lower()
    return "tsv" if key.endswith((".tsv", ".tsv.gz")) else "csv.gz" if key.endswith(".gz") else "csv"


def partition_of(key: str, folder: str) -> dict[str, str]:
    """The `name=value` folders between a table's folder and one of its parts."""
    pairs = (step.partition("=") for step in key[len(folder) + 1 :].split("/")[:-1])
    return {
        unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


class FileSelection:
    def __init__(self, source: CsvSource, path: str) -> None:
        self._source = source
        self._folders = [glob.rstrip("/") for glob in as_tuple(source.folders)]
        self._file = path if is_table_file(path) else None
        self._root = path if not path or path.endswith("/") else f"{path}/"  # so that "data" leaves "data-old" alone
        self.prefix = self._file or self._root

    def table_of(self, key: str) -> str | None:
        """The key of the table that a file is, or is a part of."""
        if not self._reaches(key):
            return None
        if folder := self._folder_of(key):
            return folder if self._source.selects(folder) and self._is_part(key, folder) else None
        return key if is_table_file(key) and self._source.selects(key) else None

    def covers(self, table: str) -> bool:
        """Whether a table with this key would be selected if it existed."""
        return table in (self.table_of(table), self.table_of(f"{table}/part.csv"))

    def needs(self, folder: str) -> bool:
        """Whether files in this folder, which ends in a slash, could be selected."""
        if self._folder_of(folder):
            return self.table_of(f"{folder}part.csv") is not None
        return self._reaches(folder) and not matches(folder, self._source.exclude)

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
        return (is_table_file(name) or is_bare) and not is_marker and not matches(key, self._source.exclude)
