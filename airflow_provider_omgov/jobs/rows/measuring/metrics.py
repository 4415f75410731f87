"""A profile's metrics of each column, by OpenMetadata's names and definitions."""

import math
from collections.abc import Sequence
from typing import Any

from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS, Bins, Distinct, Measure, Quantile
from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable

Metrics = dict[str, Any]

_MOST_BINS = 100
_QUARTILES = {"firstQuartile": 0.25, "median": 0.5, "thirdQuartile": 0.75}


def profile_columns(table: MeasuredTable) -> dict[str, Metrics]:
    """By path, every metric that suits the field's kind."""
    return {path: metrics for paths in table.shares() for path, metrics in _profile(table, paths).items()}


def _profile(table: MeasuredTable, paths: Sequence[str]) -> dict[str, Metrics]:
    wanted = {path: _measures(table.fields[path]) for path in paths}
    found = table.measure([ROWS, *(it for measures in wanted.values() for it in measures.values())])
    columns = {
        path: _derived(table.fields[path], found[ROWS], {name: found[it] for name, it in measures.items()})
        for path, measures in wanted.items()
    }
    starts = {path: it for path, metrics in columns.items() if (it := _bins(metrics))}
    bins = {path: Bins(table.fields[path].view, table.fields[path].finite, tuple(it)) for path, it in starts.items()}
    frequencies = table.frequencies(bins.values())
    # JSON has no infinity, which a sum of finite numbers can still reach.
    return {
        path: {name: it for name, it in metrics.items() if it is not None and math.isfinite(it)}
        | ({"histogram": _histogram(starts[path], frequencies[bins[path]])} if path in starts else {})
        for path, metrics in columns.items()
    }


def describe_estimates(table: MeasuredTable) -> list[str]:
    """A note for the report, if some of those metrics are estimates."""
    measures = (it for field in table.fields.values() for it in _measures(field).values())
    return ["quartiles and skew are the engine's estimates"] * any(map(table.is_estimate, measures))


def null_metrics(rows: int, nulls: int) -> Metrics:
    return {"valuesCount": rows - nulls, "nullCount": nulls} | ({"nullProportion": nulls / rows} if rows else {})


def _measures(field: Field) -> dict[str, Measure]:
    measures: dict[str, Measure] = {
        "valuesCount": field.count(field.present),
        "distinctCount": Distinct(field.view, field.identity),
        "uniqueCount": Distinct(field.view, field.identity, only_once=True),
    }
    if field.kind == "text":
        x, functions = f"length({field.value})", {"minLength": "min({})", "maxLength": "max({})", "mean": "avg({})"}
    elif field.number:
        x = field.finite if field.is_numeric else field.microseconds if field.kind == "moment" else field.number
        functions = {"validCount": "count({})", "min": "min({})", "max": "max({})"}
    else:
        x, functions = field.value, {"validCount": "count({})"}
    if field.is_numeric:
        functions |= {"sum": "fsum({}::DOUBLE)", "stddev": "stddev_pop({}::DOUBLE)"}
        measures |= {name: Quantile(field.view, x, share) for name, share in _QUARTILES.items()}
    return measures | {name: field.aggregate(sql.format(x)) for name, sql in functions.items()}


def _derived(field: Field, rows: int, found: Metrics) -> Metrics:
    """The measures, with the metrics that follow from them."""
    values, distinct, unique = found["valuesCount"], found["distinctCount"], found["uniqueCount"]
    metrics = null_metrics(rows, rows - values)
    metrics |= {"distinctCount": distinct, "uniqueCount": unique, "duplicateCount": values - distinct}
    if not values:
        return metrics
    metrics |= found | {"distinctProportion": distinct / values, "uniqueProportion": unique / values}
    if not (field.number and found["validCount"]):
        return metrics
    for end in ("min", "max"):
        it = found[end]
        metrics[end] = it // 1000 if field.kind == "moment" else it if isinstance(it, int) else float(it)
    if field.is_numeric:
        mean, deviation = found["sum"] / found["validCount"], found["stddev"]
        metrics |= {"mean": mean, "interQuartileRange": found["thirdQuartile"] - found["firstQuartile"]}
        metrics["nonParametricSkew"] = (mean - found["median"]) / deviation if deviation else None
    return metrics


def _bins(metrics: Metrics) -> list[float]:
    if (iqr := metrics.get("interQuartileRange")) is None:
        return []
    return _bin_starts(metrics["validCount"], float(metrics["min"]), float(metrics["max"]), iqr)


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


def _histogram(starts: list[float], frequencies: list[int]) -> Metrics:
    ends = [f"to {_label(start)}" for start in starts[1:]] + ["and up"]
    return {
        "boundaries": [f"{_label(start)} {end}" for start, end in zip(starts, ends, strict=True)],
        "frequencies": frequencies,
    }


def _label(number: float) -> str:
    for power, unit in enumerate(("", "K", "M", "B", "T")):
        if 1 <= abs(number) / 1000**power < 1000:
            return f"{number / 1000**power:.3f}{unit}"
    return f"{number:.4g}"
