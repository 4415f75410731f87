"""Manifest lists and manifests of formats 1 to 3. What an older format lacks gets the value that the spec gives."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyiceberg.conversions import from_bytes
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.types import IcebergType, NestedField

from airflow_provider_omgov.sources.decoding.avro import AvroFile
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, decoding
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.storage import Opener

ADDED, REMOVED = 1, 2
_EQUALITY_DELETES = 2
_PATH_FIELD = 2147483546


@dataclass(frozen=True, slots=True)
class Manifest:
    path: str
    snapshot_id: int | None = None
    holds_deletes: bool = False
    sequence: int = 0
    spec_id: int | None = None
    files: int | None = None
    """How many live files it lists. Format 1 need not say."""
    rows: int = 0
    partitions: tuple[dict[str, Any], ...] = ()
    """For each partition field, its bounds and whether it has nulls."""


@dataclass(frozen=True, slots=True)
class ContentFile:
    """A data or delete file, without its column statistics, which are most of a manifest's size."""

    path: str
    format: str
    rows: int
    """The number of rows. It is negative if unknown, as for Avro files that early versions imported."""
    size: int
    snapshot_id: int | None
    sequence: int
    spec_id: int
    partition: tuple[Any, ...]
    is_encrypted: bool
    equality_ids: tuple[int, ...] | None
    """Set for equality deletes only."""
    targets: tuple[bytes | None, bytes | None]
    """For position deletes, the least and the greatest path that they name."""
    vector: tuple[int, int] | None
    """For a deletion vector, its offset and length in the file."""

    @property
    def partition_key(self) -> tuple[int, str]:
        return self.spec_id, repr(self.partition)  # as text, NaN equals itself


@dataclass(frozen=True)
class ManifestEntry:
    status: int
    file: ContentFile
    _record: dict[str, Any]

    @cached_property
    def nulls(self) -> dict[int, int]:
        return _by_field(self._record, "null_value_counts")

    @cached_property
    def nans(self) -> dict[int, int]:
        return _by_field(self._record, "nan_value_counts")

    @cached_property
    def _bounds(self) -> tuple[dict[int, bytes], dict[int, bytes]]:
        return _by_field(self._record, "lower_bounds"), _by_field(self._record, "upper_bounds")

    def bounds(self, field: NestedField) -> tuple[Any, Any] | None:
        """The least and the greatest value of a primitive field in this file, if the manifest has usable ones."""
        return decoded_bounds(field.field_type, *(each.get(field.field_id) for each in self._bounds))


def decoded_bounds(kind: IcebergType, lower: bytes | None = None, upper: bytes | None = None) -> tuple[Any, Any] | None:
    if lower is None or upper is None or (str(kind).startswith("timestamp") and len(lower) < 8):  # once a date
        return None
    try:
        return from_bytes(kind, lower), from_bytes(kind, upper)  # type: ignore[arg-type]
    except Exception:  # a type that pyiceberg lacks, or the column had another when this file was written
        return None


def live_manifests(table: IcebergTable) -> tuple[list[Manifest], list[Manifest]]:
    """Return the current snapshot's manifests that list any live file: those of data, and those of deletes."""
    snapshot = table.metadata.current_snapshot()
    if snapshot is None and table.metadata.current_snapshot_id is not None:
        raise PermanentReadError("its current snapshot is missing from its metadata; roll the table back")
    live = [manifest for manifest in _manifests_of(table, snapshot) if manifest.files != 0] if snapshot else []
    return [each for each in live if not each.holds_deletes], [each for each in live if each.holds_deletes]


def _manifests_of(table: IcebergTable, snapshot: Snapshot) -> list[Manifest]:
    if not snapshot.manifest_list:
        return [Manifest(path) for path in table.listed_manifests[snapshot.snapshot_id]]
    with decoding(snapshot.manifest_list):
        return [_manifest(record) for record in _open(table.opener, snapshot.manifest_list)]


def _entries(manifest: Manifest, opener: Opener) -> Iterator[ManifestEntry]:
    live = 0
    with decoding(manifest.path):
        records = _open(opener, manifest.path)
        spec_id = int(records.metadata.get("partition-spec-id", 0)) if manifest.spec_id is None else manifest.spec_id
        for record in records:
            live += record["status"] != REMOVED
            yield ManifestEntry(record["status"], _file(record, manifest, spec_id), record["data_file"])
    if live < (manifest.files or 0):  # a file that is cut between two blocks looks whole
        raise PermanentReadError(f"the manifest {manifest.path} is incomplete")


def live_entries(table: IcebergTable, manifests: Iterable[Manifest]) -> Iterator[ManifestEntry]:
    return (entry for each in manifests for entry in _entries(each, table.opener) if entry.status != REMOVED)


def changes(table: IcebergTable, commit: Snapshot) -> Iterator[ManifestEntry]:
    """Yield the data files that a commit added and removed."""
    for manifest in _manifests_of(table, commit):
        if manifest.snapshot_id == commit.snapshot_id and not manifest.holds_deletes:
            yield from (entry for entry in _entries(manifest, table.opener) if entry.status in (ADDED, REMOVED))


def _open(opener: Opener, path: str) -> AvroFile:
    content = opener.read_whole(path)
    if content.startswith(b"AGS1"):  # Iceberg's AES GCM stream
        raise PermanentReadError(f"{path} is encrypted, and encrypted tables are not supported; exclude it")
    return AvroFile(io.BytesIO(content))


def _manifest(record: dict[str, Any]) -> Manifest:
    def files(status: str) -> int | None:  # Java's writer had other names for years
        return record.get(f"{status}_files_count", record.get(f"{status}_data_files_count"))

    added, existing = files("added"), files("existing")
    return Manifest(
        path=record["manifest_path"],
        snapshot_id=record.get("added_snapshot_id"),
        holds_deletes=bool(record.get("content")),
        sequence=record.get("sequence_number") or 0,
        spec_id=record["partition_spec_id"],
        files=None if added is None or existing is None else added + existing,
        rows=(record.get("added_rows_count") or 0) + (record.get("existing_rows_count") or 0),
        partitions=tuple(record.get("partitions") or ()),
    )


def _file(entry: dict[str, Any], manifest: Manifest, spec_id: int) -> ContentFile:
    """Parse an entry's file. With no snapshot or sequence number of its own, it inherits its manifest's."""
    file, snapshot_id, sequence = entry["data_file"], entry.get("snapshot_id"), entry.get("sequence_number")
    lower = upper = None
    if target := file.get("referenced_data_file"):
        lower = upper = target.encode()
    elif manifest.holds_deletes:
        lower, upper = (_by_field(file, name).get(_PATH_FIELD) for name in ("lower_bounds", "upper_bounds"))
    offset = file.get("content_offset")
    return ContentFile(
        path=file["file_path"],
        format=file["file_format"].lower(),
        rows=file["record_count"],
        size=file["file_size_in_bytes"],
        snapshot_id=manifest.snapshot_id if snapshot_id is None else snapshot_id,
        sequence=manifest.sequence if sequence is None else sequence,
        spec_id=spec_id,
        partition=tuple((file.get("partition") or {}).values()),
        is_encrypted=bool(file.get("key_metadata")),
        equality_ids=tuple(file.get("equality_ids") or ()) if file.get("content") == _EQUALITY_DELETES else None,
        targets=(lower, upper),
        vector=None if offset is None else (offset, file["content_size_in_bytes"]),
    )


def _by_field(file: dict[str, Any], name: str) -> dict[int, Any]:
    return {pair["key"]: pair["value"] for pair in file.get(name) or ()}
