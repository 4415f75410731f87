"""What one commit or checkpoint says. Of a file's statistics, which hold cell values, only the row count is kept."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.decoding import parquet
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile

MAX_LINE_BYTES = 32 << 20
_SMALL_FILE = 1 << 18  # one request for all of it beats one for each column
_FILE_FIELDS = ("path", "partitionValues", "size", "deletionVector", "stats", "stats_parsed.numRecords")


class Vector(NamedTuple):
    """Where a deletion vector is, and how many rows it deletes."""

    storage: str
    text: str
    offset: int
    size: int
    rows: int


@dataclass(frozen=True, slots=True)
class DataFile:
    """A Parquet file, less the rows in its deletion vector. Those two identify it in the log."""

    path: str
    vector: Vector | None
    size: int
    stored_rows: int | None
    partition: Mapping[str, str | None]
    """By each partition column's physical name."""
    changes_data: bool

    @property
    def key(self) -> tuple[str, tuple[Any, ...] | None]:
        return self.path, self.vector and self.vector[:3]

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
    single: dict[str, dict[str, Any]] = field(default_factory=dict)
    """`metaData`, `protocol` and `commitInfo`, of which a file has at most one each."""


def read_actions(store: Store, file: File, kinds: Collection[str]) -> Actions:
    """The actions of these kinds in a JSON or Parquet file."""
    found = Actions(file)
    read = _from_json if file.key.endswith(".json") else _from_parquet
    with decoding(store.uri(file.key)):
        for kind, action in read(store, file, kinds):
            if kind in ("add", "remove"):
                (found.added if kind == "add" else found.removed).append(_data_file(action))
            elif kind == "sidecar":
                found.sidecars.append(unquote(action["path"]))
            else:
                found.single[kind] = dict(action)
    return found


def _from_json(store: Store, file: File, kinds: Collection[str]) -> Iterator[tuple[str, Any]]:
    with store.open(file) as stream:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES:
                raise ContentError(
                    f"{store.uri(file.key)} has a line over the limit of {MAX_LINE_BYTES >> 20} MiB; exclude its table"
                )
            if line.strip():
                yield from ((kind, it) for kind, it in json.loads(line).items() if kind in kinds and it is not None)


def _from_parquet(store: Store, file: File, kinds: Collection[str]) -> Iterator[tuple[str, Any]]:
    columns = [kind for kind in kinds if kind != "add"] + [f"add.{name}" for name in _FILE_FIELDS if "add" in kinds]
    with RangedFile(store, file) as stored:
        try:
            source = pa.BufferReader(stored.read()) if file.size <= _SMALL_FILE else stored
            for batch in parquet.opened(source).iter_batches(4096, columns=columns, use_threads=False):
                for kind, actions in zip(batch.schema.names, batch.columns, strict=True):
                    yield from ((kind, it) for it in _present(actions))
        finally:
            stored.check()


def _present(actions: pa.Array) -> list[Any]:
    return actions.drop_null().to_pylist() if actions.null_count < len(actions) else []


def _data_file(action: Mapping[str, Any]) -> DataFile:
    statistics = json.loads(action["stats"]) if action.get("stats") else action.get("stats_parsed")
    rows = (statistics or {}).get("numRecords")
    return DataFile(
        path=unquote(action["path"]),
        vector=_vector(action["deletionVector"]) if action.get("deletionVector") else None,
        size=int(action.get("size") or 0),
        stored_rows=None if rows is None else int(rows),
        partition=dict(action.get("partitionValues") or ()),
        changes_data=bool(action.get("dataChange")),
    )


def _vector(found: Mapping[str, Any]) -> Vector:
    numbers = found.get("offset") or 0, found["sizeInBytes"], found["cardinality"]
    return Vector(str(found["storageType"]), str(found["pathOrInlineDv"]), *map(int, numbers))
