"""Distinct counts and quantiles from one sort in memory. NumPy is several times quicker at that than DuckDB."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.jobs.rows.measuring.measures import Distinct, Quantile

_BYTES_TO_SORT = 10  # for each row: its value, and two flags
_WORTH_THREADS = 100_000


def fits_in_memory(rows: int) -> bool:
    return rows * _BYTES_TO_SORT <= capacity().scanning_memory


def in_order(batches: pa.RecordBatchReader, rows: int) -> np.ndarray:
    """The sorted values of a column of machine numbers, without its nulls."""
    kind = batches.schema.types[0]
    machine_type = np.dtype(f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.byte_width}")
    values, end = np.empty(rows, machine_type), 0
    for batch in batches:
        found = batch.column(0).drop_null().view(pa.from_numpy_dtype(machine_type)).to_numpy()
        values[end : end + len(found)] = found
        end += len(found)
    values = values[:end]
    _sort(values, capacity().scanning_threads)
    return values


def distinct(values: np.ndarray, measure: Distinct) -> int:
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[:-1], values[1:], out=is_edge[1:-1])
    if measure.only_once:
        return int(np.count_nonzero(is_edge[:-1] & is_edge[1:]))
    return int(np.count_nonzero(is_edge)) - 1


def quantile(values: np.ndarray, measure: Quantile) -> float | None:
    if not len(values):
        return None
    rank = (len(values) - 1) * measure.share
    return float(values[math.floor(rank)]) / 2 + float(values[math.ceil(rank)]) / 2


def finite(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    return values[np.searchsorted(values, -np.inf, "right") : np.searchsorted(values, np.inf)]


def _sort(values: np.ndarray, threads: int) -> None:
    """Sort in place. NumPy sorts on one core, so each thread gets a share that is already between its neighbours."""
    if threads == 1 or len(values) < _WORTH_THREADS:
        values.sort()
        return
    values.partition(cuts := [len(values) * share // threads for share in range(1, threads)])
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.ndarray.sort, np.split(values, cuts)))
