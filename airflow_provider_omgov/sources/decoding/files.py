"""A file's rows in batches of a bounded size, with the columns that they were written with."""

from collections import deque
from collections.abc import Collection, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from typing import Protocol

import pyarrow as pa

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.sources.decoding.columns import Keeps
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


def read_ahead(store: Store, files: Iterable[File]) -> Generator[RangedFile, None, None]:
    """The files in order. The next few small ones are fetched meanwhile, or a scan would mostly wait for replies."""

    def fetch(file: File) -> RangedFile:
        stored = RangedFile(store, file)
        if file.size <= _SMALL_FILE:
            stored.load()
        return stored

    with ThreadPoolExecutor(threads := capacity().waiting_threads) as pool:
        coming: deque[Future[RangedFile]] = deque()
        for index, file in enumerate(files):
            coming.append(pool.submit(fetch, file))
            if len(coming) > min(index // 2, threads):  # slowly at first, as a sample may need no more
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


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
