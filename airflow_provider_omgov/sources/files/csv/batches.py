"""Rows as Arrow batches of text, in which an empty cell is null."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

_BATCH_CHARACTERS = 4 * 2**20


def as_batches(found: Iterable[list[str] | pa.RecordBatch], width: int) -> Iterator[pa.RecordBatch]:
    """Gather single rows into batches, and pass batches on. At least one batch is yielded."""
    rows: list[list[str]] = []
    size, last = 0, None
    for last in found:
        if rows and (size >= _BATCH_CHARACTERS or not isinstance(last, list)):
            yield _batch(rows, width)
            rows, size = [], 0
        if isinstance(last, list):
            rows.append(last)
            size += sum(map(len, last)) + 16 * width  # even an empty cell takes room
        else:
            yield last
    if rows or last is None:
        yield _batch(rows, width)


def as_text(column: pa.ChunkedArray) -> list[str]:
    return [cell or "" for cell in column.to_pylist()]


def _batch(rows: list[list[str]], width: int) -> pa.RecordBatch:
    columns = zip(*rows, strict=True) if rows else [()] * width
    arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
    return pa.record_batch(arrays, [str(index) for index in range(width)])
