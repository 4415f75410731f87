"""Profiles, and the settings that people give them in the UI."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import MaskedError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.sources.tables import Commit

FAR_FUTURE = 2**45
COUNTS = (
    *("valuesCount", "validCount", "nullCount", "nullProportion", "duplicateCount"),
    *("distinctCount", "distinctProportion", "uniqueCount", "uniqueProportion"),
)
"""The only metrics that a sensitive column gets."""
_EARLIEST = 10**12  # the server takes anything less for seconds, and refuses it


@dataclass(frozen=True)
class SampleSize:
    amount: float
    is_percent: bool
    from_rows: int = 0
    """The fewest rows of a table to which it applies."""

    def rows_of(self, total: int) -> int:
        return math.ceil(self.amount * total / 100 if self.is_percent else self.amount)


@dataclass(frozen=True)
class Partitioning:
    column: str | None
    kind: str | None
    """OpenMetadata's interval type. It says which of the other fields count."""
    interval: int | None
    unit: str | None
    values: tuple[str, ...]
    start: int | None
    end: int | None

    @classmethod
    def of(cls, setting: Mapping[str, Any]) -> "Partitioning":
        return cls(
            column=setting.get("partitionColumnName"),
            kind=setting.get("partitionIntervalType"),
            interval=setting.get("partitionInterval"),
            unit=setting.get("partitionIntervalUnit"),
            values=tuple(str(it) for it in setting.get("partitionValues") or () if it is not None),
            start=setting.get("partitionIntegerRangeStart"),
            end=setting.get("partitionIntegerRangeEnd"),
        )


@dataclass(frozen=True)
class ProfilerSettings:
    samples: tuple[SampleSize, ...]
    included: dict[str, list[str]]
    """Column names, and the metrics chosen for each. Empty means all."""
    excluded: list[str]
    has_columns: bool
    query: str | None = None
    partitioning: Partitioning | None = None

    def wants(self, path: str) -> bool:
        """Whether this column is to be profiled. A field follows its top-level column."""
        column = names.split(path)[0]
        return self.has_columns and (not self.included or column in self.included) and column not in self.excluded

    def chosen(self, path: str, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the column's metrics that are asked for."""
        asked = {name.lower() for name in self.included.get(names.split(path)[0], ())}
        return {name: value for name, value in metrics.items() if not asked or asked & {"all", name.lower()}}

    def sample_of(self, rows: int) -> SampleSize | None:
        """The size that applies to a table of so many rows. None if it is measured whole."""
        size = max((it for it in self.samples if it.from_rows <= rows), key=lambda it: it.from_rows, default=None)
        return size if size and size.rows_of(rows) < rows else None


@dataclass(frozen=True)
class Point:
    """A table's totals at one time. A profiler may leave either out."""

    at: int
    rows: int | None
    size: int | None


class Profiles:
    def __init__(self, http: Http) -> None:
        self._http = http

    def settings(self, table: Asset) -> ProfilerSettings:
        config = self._http.get(f"/tables/{table.id}/tableProfilerConfig").get("tableProfilerConfig") or {}
        sampling = (config.get("profileSampleConfig") or {}).get("config") or config  # it moved in 1.13
        sizes = sampling.get("thresholds") or [sampling]
        partitioning = config.get("partitioning") or {}
        return ProfilerSettings(
            samples=tuple(
                SampleSize(it["profileSample"], it.get("profileSampleType") != "ROWS", it.get("rowCountThreshold", 0))
                for it in sizes
                if it.get("profileSample")
            ),
            included={it.get("columnName"): it.get("metrics") or [] for it in config.get("includeColumns") or ()},
            excluded=config.get("excludeColumns") or [],
            has_columns=config.get("computeColumnMetrics") is not False,
            query=(config.get("profileQuery") or "").strip() or None,
            partitioning=Partitioning.of(partitioning) if partitioning.get("enablePartitioning") else None,
        )

    def has_any(self, table: Asset, start: int, end: int = FAR_FUTURE) -> bool:
        return bool(self.trend(table.fqn, start, end))

    def trend(self, fqn: str, start: int, end: int = FAR_FUTURE) -> list[Point]:
        """Return a table's totals between two times, oldest first."""
        profiles = self._http.get(f"/tables/{segment(fqn)}/tableProfile", startTs=start, endTs=end)["data"]
        points = (Point(it["timestamp"], _whole(it.get("rowCount")), _whole(it.get("sizeInByte"))) for it in profiles)
        return sorted(points, key=lambda point: point.at)

    def add(
        self,
        table: Asset,
        at: int,
        totals: Mapping[str, int],
        columns: Mapping[str, Mapping[str, Any]],
        commits: Iterable[Commit] = (),
        sample: SampleSize | None = None,
    ) -> None:
        """Post a profile. `totals` needs only rows, and `columns` has each path's metrics under the server's names."""
        profile: dict[str, Any] = {"timestamp": at, "rowCount": totals["rows"], "columnCount": len(table.columns)}
        if "bytes" in totals:
            profile["sizeInByte"] = totals["bytes"]
        if metrics := [{"name": name, "value": totals[name]} for name in ("files", "partitions") if name in totals]:
            profile["customMetrics"] = metrics
        if sample:
            profile["profileSample"] = sample.amount
            profile["profileSampleType"] = "PERCENTAGE" if sample.is_percent else "ROWS"
        body = {
            "tableProfile": profile,
            "columnProfile": [{"name": ".".join(names.split(it)), "timestamp": at, **columns[it]} for it in columns],
            "systemProfile": _operations(commits),
        }
        self._http.insert("PUT", f"/tables/{table.id}/tableProfile", body, lambda: self.has_any(table, at, at))

    def purge(self, table: Asset, path: str, may_stay: Callable[[dict[str, Any]], bool] = lambda _: False) -> None:
        """Delete each profile of a column that holds more than counts, unless it may stay."""
        route = f"/tables/{segment(f'{table.fqn}.{path}')}"
        allowed = {"name", "timestamp", *COUNTS}

        def revealing() -> list[int]:
            profiles = self._http.get(f"{route}/columnProfile", startTs=0, endTs=FAR_FUTURE)["data"]
            if any("timestamp" not in it for it in profiles):
                raise MaskedError(f"the earlier profiles of its column {path}")
            full = (it for it in profiles if any(it[key] not in (None, []) for key in it.keys() - allowed))
            return [it["timestamp"] for it in full if not may_stay(it)]

        for timestamp in (found := revealing()):
            self._http.delete(f"{route}/column/{timestamp}/profile")
        if found and revealing():
            raise OmgovError(f"OpenMetadata kept earlier profiles of its column {path}; delete them by hand")


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)


def _operations(commits: Iterable[Commit]) -> list[dict[str, Any]]:
    rows: dict[tuple[int, str], int] = {}  # the server keeps one of a kind for each millisecond
    for commit in commits:
        for operation, count in (("INSERT", commit.inserted), ("DELETE", commit.deleted)):
            if count and commit.at >= _EARLIEST:
                rows[commit.at, operation] = rows.get((commit.at, operation), 0) + count
    return [{"timestamp": at, "operation": kind, "rowsAffected": count} for (at, kind), count in rows.items()]
