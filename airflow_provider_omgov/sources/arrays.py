"""Arrow arrays from Python's and NumPy's values.

`pa.array` and `pa.scalar` import pandas to ask whether they were given one of its objects, and so does a compute
function that is given a Python value. That takes as long as testing a million rows.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


def of_numbers(values: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, copied(values.tobytes())])


def of_texts(texts: Sequence[str]) -> pa.Array:
    """An empty text becomes a null."""
    encoded = list(map(str.encode, texts))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = np.packbits(offsets[:-1] < offsets[1:], bitorder="little")
    buffers = map(copied, (validity.tobytes(), offsets.tobytes(), b"".join(encoded)))
    return pa.Array.from_buffers(pa.string(), len(encoded), list(buffers))


def copied(data: bytes) -> pa.Buffer:
    """Copy bytes into Arrow's memory. If an Arrow thread frees Python's bytes, an exiting process aborts."""
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy
