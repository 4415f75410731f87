"""The measures that need a sort or a hash table. They are exact, and spill to disk."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pyarrow as pa

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy

_BYTES_TO_SORT = 10  # for each row: its value, and two flags


class Statistics:
    """A field's distinct counts and quantiles, which share one sort of its values."""

    def __init__(self, copy: LocalCopy, field: Field) -> None:
        self._copy, self._field = copy, field

    @cached_property
    def _values(self) -> np.ndarray | None:
        return _in_order(self._copy, self._field.view, self._field.value)

    def distinct_and_unique(self) -> tuple[int, int]:
        """How many values differ, and how many occur only once."""
        field = self._field
        if field.number and not field.misfit and (values := self._values) is not None:
            is_edge = np.ones(len(values) + 1, bool)
            np.not_equal(values[:-1], values[1:], out=is_edge[1:-1])
            return int(np.count_nonzero(is_edge)) - 1, int(np.count_nonzero(is_edge[:-1] & is_edge[1:]))
        groups = f"SELECT count(*) AS times FROM {field.view} WHERE {field.present} GROUP BY {field.identity}"
        return self._copy.one(f"SELECT count(*), count(*) FILTER (times = 1) FROM ({groups})")

    def quantiles(self, number: str, count: int, shares: Sequence[float]) -> list[float]:
        """The quantiles of an expression that has `count` values. Each is the midpoint of its two neighbours."""
        ranks = [(math.floor((count - 1) * share), math.ceil((count - 1) * share)) for share in shares]
        found = self._ranked(number, {rank for pair in ranks for rank in pair})
        return [float(found[low]) / 2 + float(found[high]) / 2 for low, high in ranks]

    def _ranked(self, number: str, ranks: set[int]) -> np.ndarray | dict[int, float]:
        """The expression's values by rank. DuckDB's own function for quantiles cannot spill."""
        copy, view = self._copy, self._field.view
        if number == self._field.finite and (values := self._values) is not None:
            return values[np.searchsorted(values, -np.inf, "right") if values.dtype.kind == "f" else 0 :]
        if (values := _in_order(copy, view, f"{number}::DOUBLE")) is not None:
            return values
        numbers = f"SELECT {number}::DOUBLE AS x FROM {view}"
        ranked = f"SELECT row_number() OVER (ORDER BY x) - 1 AS rank, x FROM ({numbers}) WHERE x IS NOT NULL"
        return dict(copy.all(f"SELECT rank, x FROM ({ranked}) WHERE rank IN ({', '.join(map(str, ranks))})"))


def _in_order(copy: LocalCopy, view: str, value: str) -> np.ndarray | None:
    """The sorted values, if they are machine numbers that fit in memory. NumPy is several times quicker than DuckDB."""
    if copy.rows * _BYTES_TO_SORT > capacity().scanning_memory:
        return None
    with copy.stream(f"SELECT {value} FROM {view}") as batches:
        if not pa.types.is_primitive(kind := batches.schema.types[0]):  # a decimal
            return None
        machine_type = np.dtype(f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.byte_width}")
        values, end = np.empty(copy.rows, machine_type), 0
        for batch in batches:
            found = batch.column(0).drop_null().view(pa.from_numpy_dtype(machine_type)).to_numpy()
            values[end : end + len(found)] = found
            end += len(found)
    values = values[:end]
    _sort(values, capacity().scanning_threads)
    return values


def _sort(values: np.ndarray, threads: int) -> None:
    """Sort in place. NumPy sorts on one core, so each thread gets a share that is already between its neighbours."""
    cuts = [len(values) * share // threads for share in range(1, threads) if len(values)]
    if cuts:
        values.partition(cuts)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.ndarray.sort, np.split(values, cuts)))
