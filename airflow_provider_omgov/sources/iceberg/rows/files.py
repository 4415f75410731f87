"""Data and delete files as Arrow batches, with the columns that they were written with."""

from collections.abc import Generator, Iterator

import pyarrow as pa

from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.rows import avro, parquet
from airflow_provider_omgov.sources.iceberg.rows.decoding import decoding
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile
from airflow_provider_omgov.sources.iceberg.storage import Opener, StoredFile

BATCH_ROWS = 65_536
_SMALL_FILE = 4 << 20  # one request for all of it beats one for each column


def read(opener: Opener, file: ContentFile, rows: int = BATCH_ROWS) -> Generator[pa.RecordBatch, None, None]:
    """Batches of at most `rows` rows. A column that cannot be decoded is marked, as `decoding.unreadable` does."""
    if file.is_encrypted:
        raise PermanentReadError(f"{file.path} is encrypted, and encrypted tables are not supported")
    found = 0
    with opener.new_input(file.path) as stored, decoding(file.path):
        try:
            for batch in _batches(stored, file, rows):
                stored.check()
                found += len(batch)
                yield batch
        finally:
            stored.check()
    if found < file.rows:  # an Avro file that is cut between two blocks looks whole
        raise PermanentReadError(f"{file.path} is incomplete: it has {found} rows, and its manifest says {file.rows}")


def _batches(stored: StoredFile, file: ContentFile, rows: int) -> Iterator[pa.RecordBatch]:
    if file.format == "avro":
        return avro.batches(stored, file.path, rows)
    if file.format not in ("parquet", "orc"):
        raise PermanentReadError(f"{file.path} has the format {file.format}; only Parquet, ORC and Avro are supported")
    source = pa.BufferReader(stored.read()) if file.size <= _SMALL_FILE else stored
    if file.format == "parquet":
        return parquet.batches(source, file.path, rows)
    from airflow_provider_omgov.sources.iceberg.rows import orc

    return orc.batches(source, file.path, rows)
