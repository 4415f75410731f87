"""Profiles each table that has changed, and adds a point to every table's trend."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.column_paths import paths_of, top_of, walk
from airflow_provider_omgov.jobs.rows.base import RowsJob, Scan
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.filters.settings import SelectedRows, selection_of
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN, NUMBERS, RULES, Sensitivity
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
from airflow_provider_omgov.sources.pruning import ALWAYS, Needs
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
            sensitivity=self.sensitivity.digest,
            mark=before.mark,
            last_commit=before.last_commit,
            filtered_by=[] if self._was_filtered_by(self.sensitivity) else before.filtered_by,
        )

    def note_filter(self, paths: Collection[str]) -> None:
        """Record by which columns a profile's rows are chosen, before it is stored."""

        def edit(draft: Asset) -> None:
            state = draft.state.profile = draft.state.profile or ProfileState(sensitivity=self.sensitivity.digest)
            state.filtered_by = sorted({*state.filtered_by, *paths})

        if paths:
            self.server.assets.update(self.table, edit)

    def _was_filtered_by(self, sensitivity: Sensitivity) -> bool:
        """Whether the rows of a stored profile may have been chosen by a column that is sensitive now."""
        paths, known = self.table.state.profile.filtered_by if self.table.state.profile else (), self.table.parts()
        return bool(sensitivity.masked) and any(it not in known or sensitivity.touches(it) for it in paths)

    def delete(self, sensitivity: Sensitivity) -> None:
        sensitivity = EVERY_COLUMN if self._was_filtered_by(sensitivity) else sensitivity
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

    def _data(self, table: Asset, version: str, selection: SelectedRows, quick: bool) -> str:
        """A digest of all that a profile depends on, apart from what is sensitive."""
        settings, only = selection.settings, selection.filter
        chosen = {name: it for name, it in asdict(settings).items() if name not in ("query", "partitioning")}
        chosen["unsupported"] = [str(only)] if only else []  # the key that stored digests were made with
        return digest(table.id, version, quick, chosen, list(table.columns_by_path()))

    def plan_table(self, located: Located, values: StoredProfiles) -> Iterator[Step | Change]:
        table, state = values.table, values.table.state.profile
        spec = None if located.ref.version else self.reader.describe(located.ref)
        if spec and spec.is_view:
            yield Change(table.fqn, "skipped", "a view has no rows of its own")
            return
        settings, version = self.server.profiles.settings(table), spec.version if spec else located.ref.version or ""
        selection = SelectedRows(settings)
        if settings.query or settings.partitioning:
            columns = (spec or self.reader.describe(located.ref)).columns
            selection = selection_of(settings, table.place, columns, self.clock)
        # A full profile serves a quick task too, or the two would undo each other's work at every run.
        current = (self._data(table, version, selection, quick) for quick in (self.spec.quick, False))
        if state and any(state.data == it for it in current) and not (self.spec.force or values.needs_purge):
            yield Step([Change(table.fqn, "unchanged")], partial(self._continue_trend, located, state))
            return
        if spec:
            check_lined_up(table, spec)
        change = Change(table.fqn, "updated" if state else "created", "quick profile" if self.spec.quick else "profile")
        # With no filter, which may hold the clock.
        content = digest(self._data(table, version, SelectedRows(settings), self.spec.quick), asdict(settings))
        write = partial(self._write, located, settings, change.action)
        yield Scan([change], write, content=content, located=located, is_small=bool(spec and spec.is_small))

    def _continue_trend(self, located: Located, state: ProfileState) -> None:
        """Add a point with the last totals, unless an earlier try of this run has."""
        table = self.tables.stored[located.fqn].load()
        if not (self.run_started and self.server.profiles.has_any(table, self.run_started)):
            self.server.profiles.add(table, now(), state.totals, {})

    def _write(self, located: Located, settings: ProfilerSettings, action: Action) -> list[Change]:
        snapshot = self.reader.snapshot(located.ref)
        check_lined_up(self.tables.stored[located.fqn].load(), snapshot.table)
        facts = snapshot.facts()
        selection = selection_of(settings, self.tables.stored[located.fqn].place, snapshot.table.columns, self.clock)
        settings, only = selection.settings, selection.filter
        is_quick = facts.rows is not None and ((self.spec.quick and not only) or not settings.has_columns)
        total = self._count(snapshot, facts) if only and snapshot.scan and self.is_local else None
        with nullcontext() if is_quick else self._open(snapshot, settings, only) as rows:
            measured = _from_rows(rows, settings, only, total) if rows else _from_metadata(snapshot, facts, settings)
            values = self.read(located)
            detected = self.detect(rows, values.table, values.sensitivity) if rows else ()
        table = values.table
        check_lined_up(table, snapshot.table)
        sensitivity = values.sensitivity.also_masking(detected)
        is_withheld = only is not None and only.is_sensitive(sensitivity)
        specs = dict(walk(snapshot.table.columns))
        columns = {}
        for path, metrics in measured.columns.items():
            is_open = not is_withheld and _may_show(sensitivity, path, specs[path].data_type, metrics)
            safe = {name: it for name, it in metrics.items() if is_open or name in COUNTS}
            columns[path] = settings.chosen(path, safe)
        values.purge(detected)
        values.note_filter(only.paths if only and not is_withheld else ())

        known = table.state.profile.last_commit if table.state.profile else 0
        commits = [commit for commit in facts.commits if commit.at >= known]
        figures = {"rows": measured.rows, "bytes": facts.size, "files": facts.files, "partitions": facts.partitions}
        totals = {name: it for name, it in figures.items() if it is not None}
        self.server.profiles.add(table, now(), totals, columns, commits, measured.sample)

        state = ProfileState(
            sensitivity=values.sensitivity.digest,
            data=self._data(table, snapshot.table.version, selection, self.spec.quick and is_quick),
            mark=self.spec.claimant,
            totals=totals,
            last_commit=facts.commits[-1].at if facts.commits else 0,
        )

        def note(draft: Asset) -> None:
            state.filtered_by = draft.state.profile.filtered_by if draft.state.profile else []
            draft.state.profile = state

        self.record(values, detected, note)
        hidden = sum(map(sensitivity.hides, columns))
        notes = [f"{measured.rows} rows, {len(columns)} columns", *measured.notes]
        notes += [f"counts only for {hidden} sensitive"] * bool(hidden)
        if selection.is_ranked:
            notes.append("its query's LIMIT is not applied, as it has an ORDER BY")
        if only:
            notes.append("counts only, as its filter is sensitive" if is_withheld else f"its filter is {only}")
        return [Change(table.fqn, action, "; ".join(notes))]

    def _open(
        self, snapshot: Snapshot, settings: ProfilerSettings, only: RowFilter | None
    ) -> AbstractContextManager[MeasuredTable]:
        """The columns to profile and those of the filter, in the files that may have its rows."""
        filtered = set(map(top_of, only.paths)) if only else set()
        tops = {
            path: it.name for path, it in paths_of(snapshot.table.columns) if settings.wants(path) or path in filtered
        }
        needs = Needs(frozenset(tops.values()), only.condition if only else ALWAYS)
        return self.open_table(snapshot.narrowed(needs), tops.__contains__)

    def _count(self, snapshot: Snapshot, facts: Facts) -> int:
        """The rows of the whole table, which is what OpenMetadata's row count is whatever the settings."""
        batches = snapshot.narrowed(Needs(frozenset())).batches
        return sum(map(len, batches())) if facts.rows is None else facts.rows


def _from_metadata(snapshot: Snapshot, facts: Facts, settings: ProfilerSettings) -> _Measured:
    rows, columns = facts.rows or 0, {}
    for path, column in paths_of(snapshot.table.columns):
        if (known := facts.columns.get(column.name)) and settings.wants(path):
            columns[path] = null_metrics(rows, known.nulls) | dict(
                zip(("min", "max"), known.bounds or (), strict=False)
            )
    return _Measured(rows, columns, notes=["from metadata"])


def _from_rows(
    opened: MeasuredTable, settings: ProfilerSettings, only: RowFilter | None, total: int | None
) -> _Measured:
    """`total` is how many rows the table has, if not all of them were opened."""
    table = only.applied_to(opened) if only else opened
    sample, notes = settings.sample_of(table.rows), [f"columns of {table.rows} rows"] if only else []
    sampled = table.sampled(sample.rows_of(table.rows)) if sample else None
    if sample:
        size = f"sample of {sample.amount:g}{'%' if sample.is_percent else ' rows'}"
        notes.append(size if sampled else f"its {size} is not applied, as an engine measures every row")
    columns = {path: it for path, it in profile_columns(sampled or table).items() if settings.wants(path)}
    notes += [*describe_estimates(table), *table.describe_notes()]
    return _Measured(opened.rows if total is None else total, columns, sample if sampled else None, notes)


def _may_show(sensitivity: Sensitivity, path: str, data_type: str | None, metrics: Metrics) -> bool:
    return sensitivity.allows(path, data_type, map(metrics.get, _VALUES))
