"""The formats of files, and how a file's name shows which one it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.spec.source import WORKBOOK

if TYPE_CHECKING:  # parsing a DAG of rules imports this module
    from airflow_provider_omgov.sources.tables import Sample, Snapshot, TableSpec

COLUMNAR = ("parquet", "orc", "avro")
_NAMES = {
    "csv": r".*\.[ct]sv(\.gz)?|[^.]+\.gz",
    "parquet": r".*\.(parquet|parq|pqt?)(\.(gz|gzip|snappy|zstd?))?",
    "orc": r".*\.orc",
    "avro": r".*\.avro",
    "json": r".*\.(jsonl?|ndjson)(\.gz)?",
    "excel": WORKBOOK,
}
_NAME = re.compile("|".join(f"(?P<{name}>{it})" for name, it in _NAMES.items()), re.IGNORECASE | re.DOTALL)
_MAGIC = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro"}


@dataclass(frozen=True)
class TableFiles:
    """The files of one table: a `TableRef`'s handle."""

    format: str
    path: str
    """The key of its file or its folder. It is empty for a table that fills its bucket."""
    files: Sequence[File]
    """In the order of their keys."""
    sheet: str | None = None

    @property
    def is_folder(self) -> bool:
        return self.files[0].key != self.path


class FileTable(Protocol):
    """A table in one format. It is made from a `TableRef`, its `Store` and the source's `Options`."""

    def spec(self) -> "TableSpec": ...

    def sample(self, rows: int) -> "Sample": ...

    def snapshot(self) -> "Snapshot": ...


def format_of(key: str) -> str | None:
    """The format that a file's name shows."""
    return found.lastgroup if (found := _NAME.fullmatch(key.rpartition("/")[2])) else None


def format_by_magic(start: bytes) -> str | None:
    """The format that a file's first four bytes show. Hive and Trino give their files no extension."""
    return next((format_ for magic, format_ in _MAGIC.items() if start.startswith(magic)), None)
