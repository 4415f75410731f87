"""Distinct counts, quantiles and histograms from one sort in memory. NumPy is several times quicker than DuckDB."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.jobs.rows.measuring.measures import Distinct, Quantile

_BYTES_TO_SORT = 10  # for each row: its value, and two flags
_WORTH_THREADS = 100_000


def fits_in_memory(rows: int) -> bool:
    return rows * _BYTES_TO_SORT <= capacity().scanning_memory


def in_order(batches: pa.RecordBatchReader, rows: int) -> list[np.ndarray]:
    """The sorted values of each column of machine numbers, without its nulls."""
    types = [np.dtype(f"{'f' if pa.types.is_floating(it) else 'i'}{it.byte_width}") for it in batches.schema.types]
    columns, ends = [np.empty(rows, it) for it in types], [0] * len(types)
    for batch in batches:
        for at, cells in enumerate(batch.columns):
            filled = cells.drop_null() if cells.null_count else cells
            start, ends[at] = ends[at], ends[at] + len(filled)
            columns[at][start : ends[at]] = np.from_dlpack(filled.view(pa.from_numpy_dtype(types[at])))
    return [_sorted(values[:end], capacity().scanning_threads) for values, end in zip(columns, ends, strict=True)]


def distinct(values: np.ndarray, measure: Distinct) -> int:
    is_edge = _edges(values)
    if measure.only_once:
        return int(np.count_nonzero(is_edge[:-1] & is_edge[1:]))
    return int(np.count_nonzero(is_edge)) - 1


def repeated(values: np.ndarray) -> np.ndarray:
    """Those that occur more than once, each once."""
    is_edge = _edges(values)
    return values[is_edge[:-1] > is_edge[1:]]


def _edges(values: np.ndarray) -> np.ndarray:
    """For each place before, between and after the values, whether a run of equal ones starts or ends there."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[:-1], values[1:], out=is_edge[1:-1])
    return is_edge


def quantile(values: np.ndarray, measure: Quantile) -> float | None:
    if not len(values):
        return None
    rank = (len(values) - 1) * measure.share
    return float(values[math.floor(rank)]) / 2 + float(values[math.ceil(rank)]) / 2


def frequencies(values: np.ndarray, starts: Sequence[float]) -> list[int]:
    """How many values, as doubles, each bin has. The first has all that are below the second."""
    edges = [0, *(bisect_left(values, start, key=float) for start in starts[1:]), len(values)]
    return [end - start for start, end in pairwise(edges)]


def finite(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    return values[np.searchsorted(values, -np.inf, "right") : np.searchsorted(values, np.inf)]


def _sorted(values: np.ndarray, threads: int) -> np.ndarray:
    """Sort in place. NumPy sorts on one core, so each thread gets a share that is already between its neighbours."""
    if threads == 1 or len(values) < _WORTH_THREADS:
        values.sort()
        return values
    values.partition(cuts := [len(values) * share // threads for share in range(1, threads)])
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.ndarray.sort, np.split(values, cuts)))
    return values
