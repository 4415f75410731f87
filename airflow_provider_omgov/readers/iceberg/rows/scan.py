"""The live rows of the current snapshot. Manifests and data files are opened one at a time, as rows are asked for."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
from pyiceberg.manifest import ManifestContent, ManifestEntry, ManifestFile, read_manifest_list

from airflow_provider_omgov.readers.iceberg.faults import Fault
from airflow_provider_omgov.readers.iceberg.metadata import Table
from airflow_provider_omgov.readers.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.readers.iceberg.rows.files import BATCH_ROWS, File, decoding, read
from airflow_provider_omgov.readers.iceberg.rows.projection import Projection
from airflow_provider_omgov.readers.iceberg.storage import Opener

_FEWEST_ROWS = 512  # smaller batches would crawl through a file whose rows are mostly deleted


def scan(table: Table, opener: Opener, wanted: int | None = None) -> Generator[pa.RecordBatch, None, None]:
    """`wanted` is a hint, not a limit: files that can give that many rows come first, in small batches."""
    io: Any = opener
    manifests = live_manifests(table, io)
    data = [each for each in manifests if each.content == ManifestContent.DATA]
    deleting = (each for each in manifests if each.content == ManifestContent.DELETES)
    deletes = Deletes(table, opener, (file for manifest in deleting for file in _files(manifest, io)))

    enough = wanted or 0
    rows = min(max(wanted, _FEWEST_ROWS), BATCH_ROWS) if wanted else BATCH_ROWS
    # Among equals the newest come first, as the fewest deletes apply to them.
    for manifest in sorted(data, key=lambda each: (-min(_rows_per_file(each), enough), -each.sequence_number)):
        for file in sorted(_files(manifest, io), key=lambda each: (-min(each.rows, enough), -each.sequence)):
            yield from _live_rows(table, opener, file, deletes, rows)


def _live_rows(table: Table, opener: Opener, file: File, deletes: Deletes, rows: int) -> Iterator[pa.RecordBatch]:
    positions = deletes.positions(file)
    if len(positions) == file.rows and (file.rows == 0 or positions[-1] == file.rows - 1):
        return
    projection, fields = Projection(table, file), table.metadata.schema().fields
    start = 0
    with closing(read(opener, file, rows)) as batches, decoding(file.path):
        for stored in batches:
            deleted = deletes.matching(file, stored, projection)
            first, last = np.searchsorted(positions, [start, start + len(stored)])
            deleted[positions[first:last] - start] = True
            start += len(stored)
            if not deleted.all():
                batch = projection.batch(stored, fields)
                yield batch.filter(pa.array(~deleted)) if deleted.any() else batch


def live_manifests(table: Table, io: Any) -> list[ManifestFile]:
    snapshot = table.metadata.current_snapshot()
    if snapshot is None:
        if table.metadata.current_snapshot_id is not None:
            raise Fault("its current snapshot is missing from its metadata")
        return []
    with decoding(snapshot.manifest_list):
        listed = list(read_manifest_list(io.new_input(snapshot.manifest_list)))
    return [each for each in listed if each.has_added_files() or each.has_existing_files()]


def _files(manifest: ManifestFile, io: Any) -> list[File]:
    return [File.of(entry) for entry in live_entries(manifest, io)]


def live_entries(manifest: ManifestFile, io: Any) -> list[ManifestEntry]:
    with decoding(manifest.manifest_path):
        entries: list[ManifestEntry] = manifest.fetch_manifest_entry(io, discard_deleted=True)
    # pyiceberg takes the end of a cut-off file for its proper end, and deleted rows would come back.
    if len(entries) < _file_count(manifest):
        raise Fault(f"the manifest {manifest.manifest_path} is incomplete")
    return entries


def _rows_per_file(manifest: ManifestFile) -> float:
    rows = (manifest.added_rows_count or 0) + (manifest.existing_rows_count or 0)
    return rows / (_file_count(manifest) or 1)


def _file_count(manifest: ManifestFile) -> int:
    return (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)
