"""The extent of a column in a file table's part, from its partition's value or from its writer's statistics."""

from datetime import date, datetime
from typing import Any

import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.sources.pruning import ONLY_NULLS, Extent, after_all_starting, micros

_SLACK = 1000  # writers cut a timestamp's bounds to milliseconds
_FIRST_SURE_YEAR = 1901  # before it, writers differ in calendar and in time zone


def of_constant(value: pa.Scalar) -> Extent:
    """For a column that holds only this value."""
    if not value.is_valid:
        return ONLY_NULLS
    if (wanted := _class_of(value.type)) is None:
        return Extent()
    if wanted in (date, datetime):
        moment = value.cast(pa.timestamp("us", getattr(value.type, "tz", None)), safe=False).value
        return Extent(moment - (is_cut := getattr(value.type, "unit", "") == "ns"), moment + is_cut, has_nulls=False)
    return Extent(value.as_py(), value.as_py(), has_nulls=False)


def of_statistics(kind: pa.DataType, low: Any, high: Any, nulls: int | None, rows: int | None) -> Extent:
    """For a column that the table gives this type. Bounds of floats and decimals are not used: writers round them."""
    if nulls is not None and nulls == rows:
        return ONLY_NULLS
    has_nulls, wanted = nulls != 0 or types.is_floating(kind), _class_of(kind)
    if not (wanted and all(isinstance(it, wanted) for it in (low, high))):
        return Extent(has_nulls=has_nulls)
    if isinstance(low, date):
        slack = _SLACK if wanted is datetime else 0
        is_sure = low.year >= _FIRST_SURE_YEAR
        low, high = (micros(low) - slack, micros(high) + slack) if is_sure else (None, None)
    elif isinstance(high, str):  # it may be only the start of the greatest
        low, high = low.partition("\ufffd")[0], after_all_starting(high.partition("\ufffd")[0].rstrip("\x7f"))
    return Extent(low, high, has_nulls)


def _class_of(kind: pa.DataType) -> type | None:
    classes = {types.is_integer: int, types.is_date: date, types.is_timestamp: datetime, types.is_boolean: bool}
    classes |= {types.is_string: str, types.is_large_string: str}
    return next((it for fits, it in classes.items() if fits(kind)), None)
