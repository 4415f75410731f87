"""The formats of files, and how a file's name shows which one it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.spec.source import WORKBOOK

if TYPE_CHECKING:  # parsing a DAG of rules imports this module
    from airflow_provider_omgov.sources.tables import Sample, Snapshot, TableSpec

COLUMNAR = ("parquet", "orc", "avro")
_BARE_GZIP = re.compile(r"[^.]+\.gz", re.IGNORECASE)
_NAMES = {
    "csv": rf".*\.[ct]sv(\.gz)?|{_BARE_GZIP.pattern}",
    "parquet": r".*\.(parquet|parq|pqt?)(\.(gz|gzip|snappy|zstd?))?",
    "orc": r".*\.orc",
    "avro": r".*\.avro",
    "json": r".*\.(jsonl?|ndjson)(\.gz)?",
    "excel": WORKBOOK,
}
_NAME = re.compile("|".join(f"(?P<{name}>{it})" for name, it in _NAMES.items()), re.IGNORECASE | re.DOTALL)
_PACKED = (".bz2", ".deflate", ".lz4", ".lzo", ".snappy", ".xz", ".zip", ".zst", ".zstd")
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
    """A table in one format. It is made from a `TableRef`, its `Store` and the source's `Options`.

    A new format is such a class, a pattern in `_NAMES`, a line in `reader.py` and a name in the spec's `FORMATS`.
    """

    def spec(self) -> "TableSpec": ...

    def sample(self, rows: int) -> "Sample": ...

    def snapshot(self) -> "Snapshot": ...


def format_of(key: str) -> str | None:
    """The format that a file's name shows."""
    return found.lastgroup if (found := _NAME.fullmatch(key.rpartition("/")[2])) else None


def is_bare_gzip(key: str) -> bool:
    """Whether `.gz` is a file's only extension. Hive names CSV so, and Athena and Firehose JSON."""
    return bool(_BARE_GZIP.fullmatch(key.rpartition("/")[2]))


def unpacked(key: str) -> str | None:
    """The key without its last extension, if that names a compression which is not read."""
    return key.rpartition(".")[0] if key.lower().endswith(_PACKED) and not format_of(key) else None


def format_by_magic(start: bytes) -> str | None:
    """The format that a file's first four bytes show. Hive and Trino give their files no extension."""
    return next((format_ for magic, format_ in _MAGIC.items() if start.startswith(magic)), None)


def load(name: str) -> Any:
    """A format's class or function, by its name in `sources`. Each format has its own slow imports."""
    return resolve_name(f"airflow_provider_omgov.sources.{name}")
