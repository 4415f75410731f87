"""Stores the first rows of each table, with the sensitive values masked."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import paths_of
from airflow_provider_omgov.jobs.rows.base import RowsJob
from airflow_provider_omgov.jobs.rows.masking.cells import MASK, mask_column
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up, old_names
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.state import SampleState
from airflow_provider_omgov.sources.tables import Sample
from airflow_provider_omgov.spec.jobs import SampleSpec


class SampleJob(RowsJob[SampleSpec]):
    def plan(self) -> Plan:
        plan, tables = self.start_plan(even_unlisted=True)  # samples that have become sensitive still have to go
        stored, mine = tables.stored, tables.mine
        named = {table.fqn for table in mine}
        in_scope = [it for it in stored.values() if it.fqn in named or self._ingested_here(it)]
        exposed = [(it, now) for it, now in self.sensitivities(in_scope) if now.is_stricter_than(_stored_under(it))]
        exposed += [(it, self.marked(it)) for it in in_scope if self._awaits_tag(it, stored)]
        purges = {table.fqn: self._plan_purge(table, sensitivity) for table, sensitivity in exposed}
        plan.add(*purges.values())
        planned = each(mine, lambda it: self._plan_sample(it, stored, purges.get(it.fqn)), "Reading tables")
        plan.add(*(Change.failure(it.fqn, item) if isinstance(item, Exception) else item for it, item in planned))
        return plan

    def _mark(self, table: Asset, version: str) -> SampleState:
        data = digest(version, self.spec.rows, list(table.columns_by_path()))
        return SampleState(sensitivity=self.sensitivity(table).digest, data=data)

    def _ingested_here(self, table: Asset) -> bool:
        source = table.source
        if not source or source.origin != self.reader.origin:
            return False
        return self.reader.source.selects(source.key) and self.spec.scope.holds(source.key, table.fqn)

    def _awaits_tag(self, table: Asset, stored: Mapping[str, Asset]) -> bool:
        return any(self.not_copied(table, old, original) for old, original in old_names(table, stored))

    def _plan_purge(self, table: Asset, sensitivity: Sensitivity) -> Step:
        def purge() -> None:
            self.server.delete_rows(table)
            self.server.assets.update(table, lambda draft: setattr(draft.state, "sample", mark))

        mark = SampleState(sensitivity=sensitivity.digest)
        action: Action = "updated" if table.state.sample else "created"
        return Step([Change(table.fqn, action, "any earlier sample is deleted first, as it may show too much")], purge)

    def _is_intact(self, table: Asset) -> bool:
        """The mark cannot say. Another tool may have stored a sample over ours, or another run deleted it and died."""
        sensitivity, stored = self.sensitivity(table), self.server.samples.columns(table)
        return stored is not None and all(
            cell == MASK for name, cells in stored.items() if sensitivity.hides(names.join(name)) for cell in cells
        )

    def _plan_sample(self, located: Located, stored: Mapping[str, Asset], purge: Step | None) -> Step | Change:
        table = self.ingested(located, stored)

        self.sensitivity(table)  # a dry run, too, fails if the lineage cannot be read

        def is_current(version: str | None) -> bool:
            mark = table.state.sample and table.state.sample.as_json()
            is_same = version and not self.spec.force and mark == self._mark(table, version).as_json()
            return bool(is_same) and self._is_intact(table)

        if is_current(located.ref.version):
            return Change(table.fqn, "unchanged")
        spec = self.reader.describe(located.ref)
        if spec.is_view:
            return Change(table.fqn, "skipped", "a view has no rows of its own")
        check_lined_up(table, spec)
        if is_current(spec.version):
            return Change(table.fqn, "unchanged")
        change = Change(table.fqn, "updated" if table.state.sample else "created", f"up to {self.spec.rows} rows")
        return Step([change], partial(self._write, located, table, change.action), needs=[purge] if purge else [])

    def _write(self, located: Located, table: Asset, action: Action) -> list[Change]:
        sample = self.reader.sample(located.ref, self.spec.rows)
        table = self.server.assets.read(table)  # after the slow part, so that a tag added meanwhile counts
        check_lined_up(table, sample.table)
        sensitivity = self.sensitivity(table)
        detected: dict[str, str] = {}
        cells = _masked_columns(sample, self.marked(table), detected)  # a link must not hide what the values show
        if sensitivity.linked:
            cells = _masked_columns(sample, sensitivity, {})
        if detected or sensitivity.is_stricter_than(_stored_under(table)):
            self.server.delete_rows(table)
        in_order = (cells[names.join(column.name)] for column in table.columns)
        self.server.samples.store(table, [list(row) for row in zip(*in_order, strict=True)])

        suggested = {**sensitivity.named, **detected}

        def record(draft: Asset) -> None:
            now = self.sensitivity(draft)  # may have our suggestions already, after a lost reply or from another run
            if now.also_masking(detected) != sensitivity.also_masking(detected):
                self.server.delete_rows(draft)
                raise OmgovError("its tags changed while it was sampled, so the sample was deleted; run again")
            suggestion = Label.automated(SENSITIVE, state="Suggested")
            Labeller(self.spec.claimant, self.server.vocabulary).keep(
                draft, [(suggestion, path) for path in sorted(suggested.keys() & draft.parts())]
            )
            draft.state.sample = self._mark(draft, sample.table.version)

        self.server.assets.update(table, record)
        why = {path: f" (linked to {origin})" for path, origin in sensitivity.linked.items()}
        why |= {path: f" ({kind}, so {SENSITIVE} is suggested)" for path, kind in suggested.items()}
        masked = [(names.dotted(it) or "every column") + why.get(it, "") for it in sorted({*sensitivity.masked, *why})]
        notes = [f"{len(sample.rows)} rows", *([f"masked {listed(masked)}"] if masked else [])]
        notes += [f"{name} was not read: {reason}" for name, reason in sample.unreadable.items()]
        return [Change(table.fqn, action, "; ".join(notes))]


def _masked_columns(sample: Sample, sensitivity: Sensitivity, detected: dict[str, str]) -> dict[str, list[Any]]:
    return {
        path: mask_column(path, column, [row[index] for row in sample.rows], sensitivity, detected)
        for index, (path, column) in enumerate(paths_of(sample.table.columns))
    }


def _stored_under(table: Asset) -> str | None:
    return table.state.sample.sensitivity if table.state.sample else None
