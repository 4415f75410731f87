"""The live rows of the current snapshot. Manifests and data files are opened one at a time, as rows are asked for."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa

from airflow_provider_omgov.sources.decoding.files import BATCH_ROWS
from airflow_provider_omgov.sources.iceberg.errors import decoding
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.added import EarlierRows
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.files import read
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile, live_entries, live_manifests
from airflow_provider_omgov.sources.iceberg.rows.projection import Projection
from airflow_provider_omgov.sources.iceberg.rows.pruning import FilePruner
from airflow_provider_omgov.sources.pruning import EVERYTHING, Needs

FEWEST_ROWS = 512  # smaller batches would crawl through a file whose rows are mostly deleted

Batches = Generator[pa.RecordBatch, None, None]


def scan(
    table: IcebergTable,
    unreadable: dict[str, str],
    wanted: int | None = None,
    needs: Needs = EVERYTHING,
    without: EarlierRows | None = None,
) -> Batches:
    """The live rows. A column that cannot be read gets nulls, and its name and the reason are put in `unreadable`.

    `wanted` is a hint, not a limit: files that can give that many rows come first, in small batches.
    """
    data, deleting = live_manifests(table)
    deletes, pruner = Deletes(table, (it.file for it in live_entries(table, deleting))), FilePruner(table, needs.rows)
    data = [it for it in data if pruner.keeps_manifest(it) and not (without and without.has_all_of(it))]

    enough = wanted or 0
    rows = min(max(wanted, FEWEST_ROWS), BATCH_ROWS) if wanted else BATCH_ROWS
    # Among equals the newest come first, as the fewest deletes apply to them.
    for manifest in sorted(data, key=lambda each: (-min(each.rows / (each.files or 1), enough), -each.sequence)):
        files = (entry.file for entry in live_entries(table, [manifest]) if pruner.keeps_file(entry))
        for file in sorted(files, key=lambda each: (-min(each.rows, enough), -each.sequence)):
            if not (without and without.has(file, manifest)):
                yield from live_rows(table, file, deletes, rows, unreadable, needs.columns)


def live_rows(
    table: IcebergTable,
    file: ContentFile,
    deletes: Deletes,
    rows: int,
    unreadable: dict[str, str],
    columns: frozenset[str] | None = None,
) -> Batches:
    """The rows of one data file that are not deleted. No batch is empty."""
    positions = deletes.positions(file)
    if len(positions) == file.rows and (file.rows == 0 or positions[-1] == file.rows - 1):
        return
    projection, fields = Projection(table, file), table.metadata.schema().fields
    start, keeps = 0, None
    if columns is not None:
        ids = deletes.columns_for(file).union(it.field_id for it in fields if it.name in columns)
        keeps = partial(projection.is_among, ids)
    with closing(read(table.opener, file, rows, keeps)) as batches, decoding(file.path):
        for stored in batches:
            deleted = deletes.matching(file, stored, projection)
            first, last = np.searchsorted(positions, [start, start + len(stored)])
            deleted[positions[first:last] - start] = True
            start += len(stored)
            if not deleted.all():
                batch = projection.batch(stored, fields, unreadable)
                yield batch.filter(pa.array(~deleted)) if deleted.any() else batch
