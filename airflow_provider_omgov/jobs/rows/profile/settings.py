"""Applies the profiler settings of a table's page."""

import math
from itertools import count

from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy
from airflow_provider_omgov.jobs.rows.profile.metrics import Metrics
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.profiles import ProfilerSettings, SampleSize


def wants(settings: ProfilerSettings, path: str) -> bool:
    """Whether the settings let this column be profiled. A field follows its top-level column."""
    column = names.split(path)[0]
    is_included = not settings.included or column in settings.included
    return settings.has_columns and is_included and column not in settings.excluded


def chosen(settings: ProfilerSettings, path: str, metrics: Metrics) -> Metrics:
    """Those of the column's metrics that the settings ask for."""
    asked = {name.lower() for name in settings.included.get(names.split(path)[0], ())}
    return {name: value for name, value in metrics.items() if not asked or asked & {"all", name.lower()}}


def take_sample(settings: ProfilerSettings, copy: LocalCopy) -> SampleSize | None:
    """Narrow the copy to exactly that many rows, spread over all of it, and the same ones each time."""
    fitting = (size for size in settings.samples if size.from_rows <= copy.rows)
    if not (size := max(fitting, key=lambda size: size.from_rows, default=None)):
        return None
    rows = math.ceil(size.amount * copy.rows / 100 if size.is_percent else size.amount)
    if rows >= copy.rows:
        return None
    # The rows 0, stride, 2 * stride and so on, wrapping around. The golden ratio spreads them best.
    stride = next(it for it in count(int(copy.rows * 0.618)) if math.gcd(it, copy.rows) == 1)
    copy.narrow(f"n::HUGEINT * {pow(stride, -1, copy.rows)} % {copy.rows} < {rows}")
    return size
