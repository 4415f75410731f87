"""A column's metrics, by OpenMetadata's names and definitions."""

import math
from typing import Any

from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy
from airflow_provider_omgov.jobs.rows.measuring.statistics import Statistics
from airflow_provider_omgov.sources.tables import ColumnFacts

Metrics = dict[str, Any]

_MOST_BINS = 100


def measure(copy: LocalCopy, field: Field) -> Metrics:
    """Every metric that suits the field's kind."""
    rows, values = copy.one(f"SELECT count(*), count(*) FILTER ({field.present}) FROM {field.view}")
    statistics = Statistics(copy, field)
    distinct, unique = statistics.distinct_and_unique()
    metrics = _nulls(rows, rows - values)
    metrics |= {"distinctCount": distinct, "uniqueCount": unique, "duplicateCount": values - distinct}
    if values:
        metrics |= {"distinctProportion": distinct / values, "uniqueProportion": unique / values}
        if field.is_numeric:
            metrics |= _of_numbers(copy, field, statistics)
        elif field.kind == "text":
            x = f"length({field.value})"
            lengths = copy.one(f"SELECT min({x}), max({x}), avg({x}) FROM {field.view}")
            metrics |= dict(zip(("minLength", "maxLength", "mean"), lengths, strict=True))
        else:
            x = field.number or "NULL"
            found = copy.one(f"SELECT count({field.value}), min({x}), max({x}) FROM {field.view}")
            metrics |= dict(zip(("validCount", "min", "max"), found, strict=True))
    # JSON has no infinity, which a sum of finite numbers can still reach.
    return {name: it for name, it in metrics.items() if it is not None and (name == "histogram" or math.isfinite(it))}


def from_facts(rows: int, facts: ColumnFacts) -> Metrics:
    return _nulls(rows, facts.nulls) | dict(zip(("min", "max"), facts.bounds or (), strict=False))


def _nulls(rows: int, nulls: int) -> Metrics:
    return {"valuesCount": rows - nulls, "nullCount": nulls} | ({"nullProportion": nulls / rows} if rows else {})


def _of_numbers(copy: LocalCopy, field: Field, statistics: Statistics) -> Metrics:
    numbers = f"(SELECT {field.finite} AS x FROM {field.view})"
    count, least, greatest, total, deviation = copy.one(
        f"SELECT count(x), min(x), max(x), fsum(x::DOUBLE), stddev_pop(x::DOUBLE) FROM {numbers}"
    )
    if not count:
        return {"validCount": 0}
    least, greatest = (it if isinstance(it, int) else float(it) for it in (least, greatest))
    first, median, third = statistics.quantiles(field.finite, count, (0.25, 0.5, 0.75))
    return {
        **{"validCount": count, "min": least, "max": greatest, "sum": total, "mean": total / count},
        **{"firstQuartile": first, "median": median, "thirdQuartile": third, "interQuartileRange": third - first},
        "stddev": deviation,
        "nonParametricSkew": (total / count - median) / deviation if deviation else None,
        "histogram": _histogram(copy, numbers, _bin_starts(count, float(least), float(greatest), third - first)),
    }


def _bin_starts(count: int, least: float, greatest: float, iqr: float) -> list[float]:
    """Where each bin starts, by Freedman and Diaconis's rule, or by Sturges's where that gives too many."""
    span, width = greatest - least, 2 * iqr * count ** (-1 / 3) or 1
    if not math.isfinite(span + width):
        return []
    if span / width > _MOST_BINS:
        bins = math.ceil(math.log2(count) + 1)
        width = span / bins
    else:
        bins = math.ceil(span / width)
    return [index * width + least for index in range(bins)]


def _histogram(copy: LocalCopy, numbers: str, starts: list[float]) -> Metrics | None:
    """How many of the subquery's `x` fall in each bin."""
    if not starts:
        return None

    def bin_among(low: int, high: int) -> str:
        """SQL that finds a value's bin by binary search. Dividing by the width would misplace values on an edge."""
        if (middle := (low + high) // 2) == low:
            return str(low)
        return f"if(x < '{starts[middle]!r}'::DOUBLE, {bin_among(low, middle)}, {bin_among(middle, high)})"

    doubles = f"SELECT x::DOUBLE AS x FROM {numbers}"
    found = dict(copy.all(f"SELECT {bin_among(0, len(starts))}, count(x) FROM ({doubles}) GROUP BY ALL"))
    ends = [f"to {_label(start)}" for start in starts[1:]] + ["and up"]
    return {
        "boundaries": [f"{_label(start)} {end}" for start, end in zip(starts, ends, strict=True)],
        "frequencies": [found.get(index, 0) for index in range(len(starts))],
    }


def _label(number: float) -> str:
    for power, unit in enumerate(("", "K", "M", "B", "T")):
        if 1 <= abs(number) / 1000**power < 1000:
            return f"{number / 1000**power:.3f}{unit}"
    return f"{number:.4g}"
