"""Profiles each table that has changed, and adds a point to every table's trend."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import filterfalse

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.rows.base import RowsJob
from airflow_provider_omgov.jobs.rows.masking.cells import with_detected
from airflow_provider_omgov.jobs.rows.masking.sensitivity import NUMBERS, Sensitivity, has_older_rules
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.profile.metrics import Metrics, from_facts, measure
from airflow_provider_omgov.jobs.rows.profile.settings import chosen, take_sample, wants
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up, field_ids, paths_of, walk
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.profiles import COUNTS, ProfilerSettings, SampleSize
from airflow_provider_omgov.openmetadata.state import ProfileState
from airflow_provider_omgov.sources.base import Snapshot
from airflow_provider_omgov.sources.facts import Facts
from airflow_provider_omgov.sources.tables import ColumnSpec
from airflow_provider_omgov.spec.jobs import ProfileSpec

_VALUES = ("min", "max", "firstQuartile", "median", "thirdQuartile")
"""The metrics that can be the value of a cell."""


@dataclass(frozen=True)
class _Measured:
    rows: int
    columns: dict[str, Metrics]
    seen: dict[str, list]
    """Some values of each top-level column, to tell whether it is personal."""
    sample: SampleSize | None = None
    notes: list[str] = field(default_factory=list)


class ProfileJob(RowsJob[ProfileSpec]):
    def plan(self) -> Plan:
        plan, tables = self.start_plan()
        stored, mine = tables.stored, tables.mine
        known = self.sensitivities([stored[it.fqn] for it in mine if it.fqn in stored])
        plan.add(*(self._plan_purge(it, now) for it, now in known if now.is_stricter_than(_stored_under(it))))

        planned = each(mine, lambda it: self._plan_table(it, stored), "Reading tables")
        items = [Change.failure(it.fqn, item) if isinstance(item, Exception) else item for it, item in planned]
        plan.add(*filterfalse(_is_scan, items))
        for scan in filter(_is_scan, items):
            plan.add(scan)  # one at a time, so that memory does not grow with the number of tables
        return plan

    def _plan_purge(self, table: Asset, sensitivity: Sensitivity) -> Step:
        change = Change(table.fqn, "deleted", "earlier values of its sensitive columns", "profiles of")
        return Step([change], partial(self._purge, table, sensitivity), counted=False)

    def _purge(self, table: Asset, sensitivity: Sensitivity) -> None:
        """Delete the earlier profiles that show too much. An older release knew fewer kinds of sensitive number."""
        checks_numbers = has_older_rules(_stored_under(table))
        for path, column in table.columns_by_path().items():
            if sensitivity.hides(path) or (checks_numbers and column.data_type in NUMBERS):
                self.server.profiles.purge(table, path, partial(_may_show, sensitivity, path, column.data_type))

    def _data(self, table: Asset, version: str, settings: ProfilerSettings, quick: bool) -> str:
        return digest(table.id, version, quick, asdict(settings), list(table.columns_by_path()))

    def not_copied(self, table: Asset, old: Asset, original: Asset) -> str | None:
        """Settings arrive with a renamed table. A later change on its old name follows only as the rename ends."""
        if lacking := super().not_copied(table, old, original):
            return lacking
        earlier, settings = map(self.server.profiles.settings, (old, table))
        kept_out = {field_id for path, field_id in field_ids(old).items() if not wants(earlier, path)}
        bared = [path for path, it in field_ids(table).items() if it in kept_out and wants(settings, path)]
        return f"profiler settings that keep out {listed(bared)}, which a run without only copies" if bared else None

    def _plan_table(self, located: Located, stored: Mapping[str, Asset]) -> Step | Change:
        table = self.ingested(located, stored)
        settings, mark = self.server.profiles.settings(table), table.state.profile
        spec = None if located.ref.version else self.reader.describe(located.ref)
        if spec and spec.is_view:
            return Change(table.fqn, "skipped", "a view has no rows of its own")
        version = spec.version if spec else located.ref.version or ""
        # A full profile serves a quick task too, or the two would undo each other's work at every run.
        data, full = (self._data(table, version, settings, quick) for quick in (self.spec.quick, False))
        is_current = self.sensitivity(table).digest == _stored_under(table) and mark and mark.data in (data, full)
        if mark and is_current and not self.spec.force:
            return Step([Change(table.fqn, "unchanged")], partial(self._continue_trend, table, mark))
        if spec:
            check_lined_up(table, spec)
        change = Change(table.fqn, "updated" if mark else "created", "quick profile" if self.spec.quick else "profile")
        return Step([change], partial(self._write, located, table, settings, change.action), content=data)

    def _continue_trend(self, table: Asset, mark: ProfileState) -> None:
        if not (self.run_started and self.server.profiles.has_any(table, self.run_started)):
            self.server.profiles.add(table, now(), mark.totals, {})

    def _write(self, located: Located, table: Asset, settings: ProfilerSettings, action: Action) -> list[Change]:
        snapshot = self.reader.snapshot(located.ref)
        check_lined_up(table, snapshot.table)
        facts = snapshot.facts()
        is_quick = facts.rows is not None and (self.spec.quick or not settings.has_columns)
        measured = _from_metadata(snapshot, facts, settings) if is_quick else _from_rows(snapshot, settings)

        table = self.server.assets.read(table)  # after the slow part, so that a tag added meanwhile counts
        check_lined_up(table, snapshot.table)
        tagged = self.sensitivity(table)
        sensitivity = with_detected(tagged, snapshot.table.columns, measured.seen)
        specs = dict(walk(snapshot.table.columns))
        columns = {
            path: chosen(settings, path, _safe(path, specs[path], metrics, sensitivity))
            for path, metrics in measured.columns.items()
        }
        if sensitivity != tagged or tagged.is_stricter_than(_stored_under(table)):
            self._purge(table, sensitivity)

        known = table.state.profile.last_commit if table.state.profile else 0
        commits = [commit for commit in facts.commits if commit.at >= known]
        totals = {"rows": measured.rows, "bytes": facts.size, "files": facts.files, "partitions": facts.partitions}
        self.server.profiles.add(table, now(), totals, columns, commits, measured.sample)

        def record(draft: Asset) -> None:
            if self.sensitivity(draft) != tagged:
                self._purge(draft, self.sensitivity(draft))
                raise OmgovError("its tags changed while it was profiled; run again")
            data = self._data(draft, snapshot.table.version, settings, self.spec.quick and is_quick)
            last = facts.commits[-1].at if facts.commits else 0
            draft.state.profile = ProfileState(sensitivity=tagged.digest, data=data, totals=totals, last_commit=last)

        self.server.assets.update(table, record)
        hidden = sum(map(sensitivity.hides, columns))
        notes = [f"{measured.rows} rows, {len(columns)} columns", *measured.notes]
        notes += [f"counts only for {hidden} sensitive"] * bool(hidden)
        notes += [f"its {setting} setting is not applied" for setting in settings.unsupported]
        return [Change(table.fqn, action, "; ".join(notes))]


def _is_scan(item: Step | Change) -> bool:
    return isinstance(item, Step) and item.changes[0].action != "unchanged"


def _from_metadata(snapshot: Snapshot, facts: Facts, settings: ProfilerSettings) -> _Measured:
    known = {
        path: facts.columns[column.name]
        for path, column in paths_of(snapshot.table.columns)
        if column.name in facts.columns and wants(settings, path)
    }
    rows = facts.rows or 0
    return _Measured(rows, {path: from_facts(rows, it) for path, it in known.items()}, {}, notes=["from metadata"])


def _from_rows(snapshot: Snapshot, settings: ProfilerSettings) -> _Measured:
    with local_copy(snapshot, partial(wants, settings)) as copy:
        sample = take_sample(settings, copy)
        columns = {path: measure(copy, it) for path, it in copy.fields.items()}
        notes = [f"sample of {sample.amount:g}{'%' if sample.is_percent else ' rows'}"] if sample else []
        return _Measured(copy.rows, columns, copy.first_values, sample, notes + copy.describe_notes())


def _stored_under(table: Asset) -> str | None:
    return table.state.profile.sensitivity if table.state.profile else None


def _may_show(sensitivity: Sensitivity, path: str, data_type: str | None, metrics: Metrics) -> bool:
    return sensitivity.allows(path, data_type, map(metrics.get, _VALUES))


def _safe(path: str, column: ColumnSpec, metrics: Metrics, sensitivity: Sensitivity) -> Metrics:
    is_open = _may_show(sensitivity, path, column.data_type, metrics)
    return {name: value for name, value in metrics.items() if is_open or name in COUNTS}
