"""Profiles each table that has changed, and adds a point to every table's trend."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.jobs.rows.base import RowsJob, Scan
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.jobs.rows.masking.cells import mask_columns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import NUMBERS, RULES, Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy, local_copy
from airflow_provider_omgov.jobs.rows.measuring.statistics import Statistics
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.profiles import COUNTS, ProfilerSettings, SampleSize
from airflow_provider_omgov.openmetadata.state import ProfileState, State
from airflow_provider_omgov.sources.tables import Facts, Snapshot
from airflow_provider_omgov.spec.jobs import ProfileSpec

_VALUES = ("min", "max", "firstQuartile", "median", "thirdQuartile")
"""The metrics that can be the value of a cell."""
Metrics = dict[str, Any]

_MOST_BINS = 100


@dataclass(frozen=True)
class _Measured:
    """A table's metrics, before the sensitive ones are taken out."""

    rows: int
    columns: dict[str, Metrics]
    seen: dict[str, list]
    """Some values of each top-level column, to tell whether it is personal."""
    sample: SampleSize | None = None
    notes: list[str] = field(default_factory=list)


class StoredProfiles(StoredValues):
    """The history of each column's profile."""

    kind = "profiles of"
    section = "profile"

    def set_digest(self, state: State) -> None:
        """The mark stays, as the other columns' profiles do."""
        before = state.profile or ProfileState(sensitivity="")
        state.profile = ProfileState(
            sensitivity=self.sensitivity.digest, mark=before.mark, last_commit=before.last_commit
        )

    def delete(self, sensitivity: Sensitivity) -> None:
        # Older rules knew fewer kinds of sensitive number.
        checks_numbers = self.stored_under is not None and not self.stored_under.startswith(RULES)
        for path, column in self.table.columns_by_path().items():
            if sensitivity.hides(path) or (checks_numbers and column.data_type in NUMBERS):
                self.server.profiles.purge(self.table, path, partial(_may_show, sensitivity, path, column.data_type))


class ProfileJob(RowsJob[ProfileSpec, StoredProfiles]):
    """Scans each table whose data, settings or sensitive columns have changed."""

    stores = StoredProfiles

    def plan(self) -> Plan:
        plan = super().plan()
        plan.prepare(*MARKED["profile"].plan_adopting(self.server, self.tables, self.spec.claimant))
        return plan

    def _data(self, table: Asset, version: str, settings: ProfilerSettings, quick: bool) -> str:
        """A digest of all that a profile depends on, apart from what is sensitive."""
        return digest(table.id, version, quick, asdict(settings), list(table.columns_by_path()))

    def plan_table(self, located: Located, values: StoredProfiles) -> Iterator[Step | Change]:
        table, state = values.table, values.table.state.profile
        spec = None if located.ref.version else self.reader.describe(located.ref)
        if spec and spec.is_view:
            yield Change(table.fqn, "skipped", "a view has no rows of its own")
            return
        settings, version = self.server.profiles.settings(table), spec.version if spec else located.ref.version or ""
        # A full profile serves a quick task too, or the two would undo each other's work at every run.
        data, full = (self._data(table, version, settings, quick) for quick in (self.spec.quick, False))
        if state and state.data in (data, full) and not (self.spec.force or values.needs_purge):
            yield Step([Change(table.fqn, "unchanged")], partial(self._continue_trend, located, state))
            return
        if spec:
            check_lined_up(table, spec)
        change = Change(table.fqn, "updated" if state else "created", "quick profile" if self.spec.quick else "profile")
        yield Scan([change], partial(self._write, located, settings, change.action), content=data, located=located)

    def _continue_trend(self, located: Located, state: ProfileState) -> None:
        """Add a point with the last totals, unless an earlier try of this run has."""
        table = self.tables.stored[located.fqn].load()
        if not (self.run_started and self.server.profiles.has_any(table, self.run_started)):
            self.server.profiles.add(table, now(), state.totals, {})

    def _write(self, located: Located, settings: ProfilerSettings, action: Action) -> list[Change]:
        snapshot = self.reader.snapshot(located.ref)
        check_lined_up(self.tables.stored[located.fqn].load(), snapshot.table)
        facts = snapshot.facts()
        is_quick = facts.rows is not None and (self.spec.quick or not settings.has_columns)
        measured = _from_metadata(snapshot, facts, settings) if is_quick else _from_rows(snapshot, settings)

        values = self.read(located)
        table = values.table
        check_lined_up(table, snapshot.table)
        detected = mask_columns(snapshot.table.columns, measured.seen, values.sensitivity).detected
        sensitivity = values.sensitivity.also_masking(detected)
        specs = dict(walk(snapshot.table.columns))
        columns = {}
        for path, metrics in measured.columns.items():
            is_open = _may_show(sensitivity, path, specs[path].data_type, metrics)
            safe = {name: it for name, it in metrics.items() if is_open or name in COUNTS}
            columns[path] = settings.chosen(path, safe)
        values.purge(detected)

        known = table.state.profile.last_commit if table.state.profile else 0
        commits = [commit for commit in facts.commits if commit.at >= known]
        figures = {"rows": measured.rows, "bytes": facts.size, "files": facts.files, "partitions": facts.partitions}
        totals = {name: it for name, it in figures.items() if it is not None}
        self.server.profiles.add(table, now(), totals, columns, commits, measured.sample)

        state = ProfileState(
            sensitivity=values.sensitivity.digest,
            data=self._data(table, snapshot.table.version, settings, self.spec.quick and is_quick),
            mark=self.spec.claimant,
            totals=totals,
            last_commit=facts.commits[-1].at if facts.commits else 0,
        )
        self.record(values, detected, lambda draft: setattr(draft.state, "profile", state))
        hidden = sum(map(sensitivity.hides, columns))
        notes = [f"{measured.rows} rows, {len(columns)} columns", *measured.notes]
        notes += [f"counts only for {hidden} sensitive"] * bool(hidden)
        notes += [f"its {setting} setting is not applied" for setting in settings.unsupported]
        return [Change(table.fqn, action, "; ".join(notes))]


def _from_metadata(snapshot: Snapshot, facts: Facts, settings: ProfilerSettings) -> _Measured:
    rows, columns = facts.rows or 0, {}
    for path, column in paths_of(snapshot.table.columns):
        if (known := facts.columns.get(column.name)) and settings.wants(path):
            columns[path] = _nulls(rows, known.nulls) | dict(zip(("min", "max"), known.bounds or (), strict=False))
    return _Measured(rows, columns, {}, notes=["from metadata"])


def _from_rows(snapshot: Snapshot, settings: ProfilerSettings) -> _Measured:
    with local_copy(snapshot, settings.wants) as copy:
        if sample := settings.sample_of(copy.rows):
            copy.keep_sample(sample.rows_of(copy.rows))
        columns = {path: measure(copy, it) for path, it in copy.fields.items()}
        notes = [f"sample of {sample.amount:g}{'%' if sample.is_percent else ' rows'}"] if sample else []
        return _Measured(copy.rows, columns, copy.first_values, sample, notes + copy.describe_notes())


def _may_show(sensitivity: Sensitivity, path: str, data_type: str | None, metrics: Metrics) -> bool:
    return sensitivity.allows(path, data_type, map(metrics.get, _VALUES))


def measure(copy: LocalCopy, field: Field) -> Metrics:
    """Every metric that suits the field's kind, by OpenMetadata's names and definitions."""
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
