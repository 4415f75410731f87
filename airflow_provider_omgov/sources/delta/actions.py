"""What `deltalake` does not tell of a log's file: the files that a commit changed, and a checkpoint's sidecars.

Of a file's statistics, which hold cell values, only the row count is kept.
"""

import io
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.decoding import parquet
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.sources.stores.ranged import RangedFile

MAX_LINE_BYTES = 32 << 20
_REQUEST_BYTES = 4 << 20
_CHECKPOINT_COLUMNS = {"add": ("add.path", "add.deletionVector"), "sidecar": ("sidecar.path",)}


class Vector(NamedTuple):
    """Where a deletion vector is, and how many rows it deletes."""

    storage: str
    text: str
    offset: int
    size: int
    rows: int


@dataclass(frozen=True, slots=True)
class DataFile:
    """A Parquet file, less the rows in its deletion vector."""

    path: str
    vector: Vector | None
    size: int
    stored_rows: int | None
    partition: Mapping[str, str | None]
    changes_data: bool

    @property
    def deleted_rows(self) -> int:
        return self.vector.rows if self.vector else 0

    @property
    def rows(self) -> int | None:
        return None if self.stored_rows is None else self.stored_rows - self.deleted_rows


@dataclass
class Actions:
    """The actions in one file of the log."""

    file: File
    added: list[DataFile] = field(default_factory=list)
    removed: list[DataFile] = field(default_factory=list)
    sidecars: list[str] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)


def read_actions(file: File, stored: RangedFile, kinds: Collection[str]) -> Actions:
    """The actions of these kinds in a JSON or Parquet file."""
    found = Actions(file)
    read = _from_json if file.key.endswith(".json") else _from_parquet
    with stored, decoding(stored.location):
        for kind, action in read(stored, kinds):
            if kind == "commitInfo":
                found.info = dict(action)
            elif kind == "sidecar":
                found.sidecars.append(str(action["path"]))
            else:
                (found.added if kind == "add" else found.removed).append(data_file(action, _stored_rows(action)))
    return found


def data_file(action: Mapping[str, Any], stored_rows: int | None) -> DataFile:
    return DataFile(
        path=unquote(action["path"]),
        vector=_vector(action["deletionVector"]) if action.get("deletionVector") else None,
        size=int(action.get("size") or 0),
        stored_rows=stored_rows,
        partition=dict(action.get("partitionValues") or ()),
        changes_data=bool(action.get("dataChange")),
    )


def _from_json(stored: RangedFile, kinds: Collection[str]) -> Iterator[tuple[str, Any]]:
    stream = io.BufferedReader(stored, _REQUEST_BYTES)
    while line := stream.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise ContentError(
                f"{stored.location} has a line over the limit of {MAX_LINE_BYTES >> 20} MiB; exclude its table"
            )
        if line.strip():
            yield from ((kind, it) for kind, it in json.loads(line).items() if kind in kinds and it is not None)


def _from_parquet(stored: RangedFile, kinds: Collection[str]) -> Iterator[tuple[str, Any]]:
    columns = [name for kind in kinds for name in _CHECKPOINT_COLUMNS[kind]]
    try:
        for batch in parquet.opened(stored).iter_batches(4096, columns=columns, use_threads=False):
            for kind, actions in zip(batch.schema.names, batch.columns, strict=True):
                yield from ((kind, it) for it in actions.drop_null().to_pylist())
    finally:
        stored.check()


def _stored_rows(action: Mapping[str, Any]) -> int | None:
    """Statistics are optional, so broken ones are none, as they are for `deltalake`."""
    try:
        return int(json.loads(action["stats"])["numRecords"])
    except (KeyError, TypeError, ValueError):
        return None


def _vector(found: Mapping[str, Any]) -> Vector:
    numbers = found.get("offset") or 0, found["sizeInBytes"], found["cardinality"]
    return Vector(str(found["storageType"]), str(found["pathOrInlineDv"]), *map(int, numbers))
