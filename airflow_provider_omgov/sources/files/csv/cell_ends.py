"""Tests of a whole column by its cells' first and last bytes. They settle most columns far sooner than a pattern."""

import numpy as np
import pyarrow as pa

DIGITS = b"0123456789"


def all_start_with(cells: pa.Array, allowed: bytes) -> bool:
    """Whether every cell starts with one of these bytes. A null or empty one does not."""
    return _all_have(cells, allowed, is_last=False)


def all_end_with(cells: pa.Array, allowed: bytes) -> bool:
    return _all_have(cells, allowed, is_last=True)


def are_among(data: np.ndarray, allowed: bytes) -> bool:
    return not data.tobytes().translate(None, allowed)


def _all_have(cells: pa.Array, allowed: bytes, *, is_last: bool) -> bool:
    if cells.null_count or not len(cells):
        return not len(cells)
    _, offsets, data = (cells := cells.cast(pa.string())).buffers()
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    starts, ends = edges[:-1], edges[1:]
    return bool((starts < ends).all()) and are_among(
        np.frombuffer(data, np.uint8).take(ends - 1 if is_last else starts), allowed
    )
