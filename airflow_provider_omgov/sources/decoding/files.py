"""A file's rows in batches of a bounded size, with the columns that they were written with."""

import io
from collections.abc import Collection, Generator, Iterable
from contextlib import AbstractContextManager, closing
from importlib import import_module
from typing import IO, Protocol

import pyarrow as pa

from airflow_provider_omgov.common.threads import prefetched
from airflow_provider_omgov.sources.decoding.columns import Keeps
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile

FORMATS = ("parquet", "orc", "avro")
BATCH_ROWS = 65_536
_SMALL_FILE = 4 << 20  # one request for all of it beats one for each column
_SMALL_STREAM = 1 << 20  # a larger one takes longer to parse than to ask for


class SeekableFile(Protocol):
    """A raw binary file that knows where it is."""

    location: str

    def read(self, size: int | None = -1) -> bytes: ...

    def check(self) -> None:
        """Raise the error of any read that has failed."""


def read_ahead(store: Store, files: Iterable[File]) -> Generator[RangedFile, None, None]:
    """The files in order. The next few small ones are fetched meanwhile, or a scan would mostly wait for replies."""

    def fetch(file: File) -> RangedFile:
        stored = RangedFile(store, file)
        if file.size <= _SMALL_FILE:
            stored.load()
        return stored

    return prefetched(files, fetch)


def streams_ahead(store: Store, files: Iterable[File]) -> Generator[AbstractContextManager[IO[bytes]], None, None]:
    """The same for files that are read from start to end."""

    def fetch(file: File) -> AbstractContextManager[IO[bytes]]:
        if file.size > _SMALL_STREAM:
            return store.open(file)
        with store.open(file) as stream:
            return io.BufferedReader(io.BytesIO(stream.read()))

    return prefetched(files, fetch)


def batches(
    stored: SeekableFile, format_: str, size: int, rows: int, keeps: Keeps | None = None, skipped: Collection[int] = ()
) -> Generator[pa.RecordBatch, None, None]:
    """Batches of at most `rows` rows. A column that cannot be decoded is marked, as `salvage.unreadable` does.

    A column that `keeps` refuses may be left out. So are the `skipped` row groups, which only Parquet has.
    """
    decoder, options = import_module(f"{__package__}.{format_}"), {"skipped": skipped} if skipped else {}
    try:
        source = pa.BufferReader(stored.read()) if size <= _SMALL_FILE and format_ != "avro" else stored
        with closing(decoder.batches(source, stored.location, rows, keeps, **options)) as decoded:
            for batch in decoded:
                stored.check()
                yield batch
    finally:
        stored.check()
