"""A file's rows in batches of a bounded size, with the columns that they were written with."""

from collections.abc import Generator
from contextlib import closing
from importlib import import_module
from typing import Protocol

import pyarrow as pa

from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile

FORMATS = ("parquet", "orc", "avro")
BATCH_ROWS = 65_536
_SMALL_FILE = 4 << 20  # one request for all of it beats one for each column


class SeekableFile(Protocol):
    """A raw binary file that knows where it is."""

    location: str

    def read(self, size: int | None = -1) -> bytes: ...

    def check(self) -> None:
        """Raise the error of any read that has failed."""


def read(store: Store, file: File, format_: str, rows: int = BATCH_ROWS) -> Generator[pa.RecordBatch, None, None]:
    """The batches of a store's file. An error is the store's own, or a `ContentError` that names the file."""
    with RangedFile(store, file) as stored, decoding(stored.location):
        yield from batches(stored, format_, file.size, rows)


def batches(stored: SeekableFile, format_: str, size: int, rows: int) -> Generator[pa.RecordBatch, None, None]:
    """Batches of at most `rows` rows. A column that cannot be decoded is marked, as `salvage.unreadable` does."""
    decoder = import_module(f"{__package__}.{format_}")
    try:
        source = pa.BufferReader(stored.read()) if size <= _SMALL_FILE and format_ != "avro" else stored
        with closing(decoder.batches(source, stored.location, rows)) as decoded:
            for batch in decoded:
                stored.check()
                yield batch
    finally:
        stored.check()
