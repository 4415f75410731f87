"""Dates that Spark counted by the Julian calendar, where they are before the 15th of October 1582."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pyarrow import types

REFORM = -141_427
"""That day, counted from 1970."""
_VERSION, _LEGACY = b"org.apache.spark.version", b"org.apache.spark.legacyDateTime"
_JULIAN_EPOCH = 719_470  # the days from the Julian 1st of March of the year 0 to 1970


def is_julian(format_: str, notes: Mapping[bytes, bytes]) -> bool:
    """Whether a file's metadata says so. Spark 3 stopped by default, except in ORC."""
    return _VERSION in notes and (format_ == "orc" or _LEGACY in notes or notes[_VERSION].startswith(b"2."))


def as_gregorian(array: pa.Array) -> pa.Array:
    """The values, which have a plain type, with each date at any depth as its writer showed it."""
    kind, nulls = array.type, array.is_null()
    if types.is_date(kind):
        days = array.view(pa.int32()).fill_null(0).to_numpy().astype(np.int64)
        if (is_early := days < REFORM).any():
            days[is_early] = _rebased(days[is_early])
            return pa.array(days.astype(np.int32), kind, mask=np.asarray(nulls))
    elif types.is_struct(kind) and kind.num_fields:
        return pa.StructArray.from_arrays(list(map(as_gregorian, array.flatten())), fields=list(kind), mask=nulls)
    elif types.is_map(kind):
        array = pa.concat_arrays([array])  # a slice shares its parent's members
        return pa.MapArray.from_arrays(array.offsets, as_gregorian(array.keys), as_gregorian(array.items), mask=nulls)
    elif types.is_large_list(kind):
        array = pa.concat_arrays([array])
        return pa.LargeListArray.from_arrays(array.offsets, as_gregorian(array.values), mask=nulls)
    return array


def _rebased(days: np.ndarray) -> np.ndarray:
    """The days that have the same year, month and day by today's calendar. These years start in March."""
    years, quarter_days = np.divmod(4 * (days + _JULIAN_EPOCH) + 3, 1461)
    months, fifth_days = np.divmod(5 * (quarter_days // 4) + 2, 153)
    firsts = (12 * (years - 1970) + months + 2).astype("datetime64[M]").astype("datetime64[D]")
    return firsts.astype(np.int64) + fifth_days // 5
