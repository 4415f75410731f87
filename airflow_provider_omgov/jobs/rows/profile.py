"""Profiles each table that has changed, and adds a point to every table's trend."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.jobs.rows.base import RowsJob, Scan
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.jobs.rows.masking.cells import mask_columns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import NUMBERS, RULES, Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.metrics import (
    Metrics,
    describe_estimates,
    null_metrics,
    profile_columns,
)
from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.profiles import COUNTS, ProfilerSettings, SampleSize
from airflow_provider_omgov.openmetadata.state import ProfileState, State
from airflow_provider_omgov.sources.tables import Facts, Snapshot
from airflow_provider_omgov.spec.jobs import ProfileSpec

_VALUES = ("min", "max", "firstQuartile", "median", "thirdQuartile")
"""The metrics that can be the value of a cell."""


@dataclass(frozen=True)
class _Measured:
    """A table's metrics, before the sensitive ones are taken out."""

    rows: int
    columns: dict[str, Metrics]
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
        with nullcontext() if is_quick else self.open_table(snapshot, settings.wants) as rows:
            measured = _from_rows(rows, settings) if rows else _from_metadata(snapshot, facts, settings)
            values = self.read(located)
            seen = rows.first_values(values.sensitivity) if rows else {}
        table = values.table
        check_lined_up(table, snapshot.table)
        detected = mask_columns(snapshot.table.columns, seen, values.sensitivity).detected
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
            columns[path] = null_metrics(rows, known.nulls) | dict(
                zip(("min", "max"), known.bounds or (), strict=False)
            )
    return _Measured(rows, columns, notes=["from metadata"])


def _from_rows(table: MeasuredTable, settings: ProfilerSettings) -> _Measured:
    sample, notes = settings.sample_of(table.rows), []
    sampled = table.sampled(sample.rows_of(table.rows)) if sample else None
    if sample:
        size = f"sample of {sample.amount:g}{'%' if sample.is_percent else ' rows'}"
        notes.append(size if sampled else f"its {size} is not applied, as an engine measures every row")
    columns = profile_columns(sampled or table)
    notes += [*describe_estimates(table), *table.describe_notes()]
    return _Measured(table.rows, columns, sample if sampled else None, notes)


def _may_show(sensitivity: Sensitivity, path: str, data_type: str | None, metrics: Metrics) -> bool:
    return sensitivity.allows(path, data_type, map(metrics.get, _VALUES))
