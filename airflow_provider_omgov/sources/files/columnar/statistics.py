"""The counts and bounds that Parquet's footers give exactly."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from airflow_provider_omgov.sources.files.columnar.calendars import REFORM

_MILLIS_A_DAY = 86_400_000
_IN_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class ColumnTally:
    values: int
    """How many cells are not null."""
    bounds: tuple[float, float] | None = None
    """In a profile's units. None if they are not known."""

    def __add__(self, other: "ColumnTally") -> "ColumnTally":
        if not self.values or not other.values:
            return self if self.values else other
        ends = (*self.bounds, *other.bounds) if self.bounds and other.bounds else ()
        return ColumnTally(self.values + other.values, (min(ends), max(ends)) if ends else None)


def tallies_of(file: pq.ParquetFile, groups: Iterable[pq.RowGroupMetaData]) -> dict[str, ColumnTally]:
    """By name, each flat column whose nulls are counted. Not floats: a profile takes NaN for null, and Parquet not."""
    kinds, found = dict(zip(file.schema_arrow.names, file.schema_arrow.types, strict=True)), {}
    for leaf, (name, *inner) in enumerate(file.reader.column_paths):
        if not inner and not types.is_nested(kinds[name]) and not types.is_floating(kinds[name]):
            tallies = [_tally(group, leaf, kinds[name]) for group in groups]
            if all(tallies):
                found[name] = reduce(ColumnTally.__add__, filter(None, tallies), ColumnTally(0))
    return found


def _tally(group: pq.RowGroupMetaData, leaf: int, kind: pa.DataType) -> ColumnTally | None:
    known = group.column(leaf).statistics
    if known is None or not known.has_null_count or not 0 <= known.null_count <= group.num_rows:
        return None
    values = group.num_rows - known.null_count
    if not known.has_min_max or known.physical_type not in ("INT32", "INT64"):
        return ColumnTally(values)
    ends = known.min_raw, known.max_raw
    if types.is_date(kind) and min(ends) >= REFORM:  # earlier days may be by the Julian calendar
        return ColumnTally(values, (ends[0] * _MILLIS_A_DAY, ends[1] * _MILLIS_A_DAY))
    if types.is_timestamp(kind) and min(ends) >= 0:  # before 1970, engines round to milliseconds in different ways
        least, greatest = (end * 1000 // _IN_A_SECOND[kind.unit] for end in ends)
        return ColumnTally(values, (least, greatest))
    return ColumnTally(values, ends if types.is_signed_integer(kind) else None)
