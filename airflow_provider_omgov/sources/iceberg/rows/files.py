"""Data and delete files as Arrow batches, with the columns that they were written with."""

from collections.abc import Generator

import pyarrow as pa

from airflow_provider_omgov.sources.decoding.columns import Keeps
from airflow_provider_omgov.sources.decoding.files import BATCH_ROWS, FORMATS, batches
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, decoding
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile
from airflow_provider_omgov.sources.iceberg.storage import Opener


def read(
    opener: Opener, file: ContentFile, rows: int = BATCH_ROWS, keeps: Keeps | None = None
) -> Generator[pa.RecordBatch, None, None]:
    """Batches of at most `rows` rows. A column that cannot be decoded is marked, as `salvage.unreadable` does."""
    if file.is_encrypted:
        raise PermanentReadError(f"{file.path} is encrypted, and encrypted tables are not supported; exclude it")
    if file.format not in FORMATS:
        raise PermanentReadError(f"{file.path} has the format {file.format}; only Parquet, ORC and Avro are supported")
    found = 0
    with opener.new_input(file.path) as stored, decoding(file.path):
        for batch in batches(stored, file.format, file.size, rows, keeps):
            found += len(batch)
            yield batch
    if found < file.rows:  # an Avro file that is cut between two blocks looks whole
        raise PermanentReadError(
            f"{file.path} is incomplete: it has {found} rows, and its manifest says {file.rows}; restore that file"
        )
