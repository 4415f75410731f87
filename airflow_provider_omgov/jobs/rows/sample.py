"""Stores the first rows of each table, with the sensitive values masked."""

from collections.abc import Iterator, Mapping
from functools import partial

from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.rows.base import RowsJob
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.jobs.rows.masking.cells import MASK, mask_rows
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.state import SampleState, State
from airflow_provider_omgov.sources.tables import Sample
from airflow_provider_omgov.spec.jobs import SampleSpec


class StoredSample(StoredValues):
    """A table's sample, and the failed rows of its tests, which a task with no tests must not leave behind."""

    kind = "sample and failed rows of"
    section = "sample"

    def set_digest(self, state: State) -> None:
        state.sample = SampleState(sensitivity=self.sensitivity.digest)

    def delete(self, sensitivity: Sensitivity) -> None:
        self.server.delete_rows(self.table, sensitivity.touches)

    def is_intact(self) -> bool:
        """Whether a sample is there, and masked. Another tool may have stored one over ours, or a run deleted it."""
        columns = self.server.samples.columns(self.table.id)
        hidden = (cells for name, cells in (columns or {}).items() if self.sensitivity.hides(names.join(name)))
        return columns is not None and all(cell == MASK for cells in hidden for cell in cells)


class SampleJob(RowsJob[SampleSpec, StoredSample]):
    """Samples each table whose data, or whose sensitive columns, have changed."""

    stores = StoredSample

    def plan(self) -> Plan:
        plan = super().plan()
        plan.prepare(*MARKED["sample"].plan_adopting(self.server, self.tables, self.spec.claimant))
        return plan

    @property
    def sample_rows(self) -> int:
        return self.spec.rows

    def plan_table(self, located: Located, values: StoredSample) -> Iterator[Step | Change]:
        table, state = values.table, values.table.state.sample

        def is_current(version: str | None) -> bool:
            if not (version and state) or self.spec.force or values.needs_purge:
                return False
            return state.data == self.sample_digest(table, version) and values.is_intact()

        if is_current(located.ref.version):
            yield Change(table.fqn, "unchanged")
        elif (spec := self.reader.describe(located.ref)).is_view:
            yield Change(table.fqn, "skipped", "a view has no rows of its own")
        else:
            check_lined_up(table, spec)
            change = Change(table.fqn, "updated" if state else "created", f"up to {self.spec.rows} rows")
            step = Step([change], partial(self._write, located, change.action))
            yield Change(table.fqn, "unchanged") if is_current(spec.version) else step

    def _write(self, located: Located, action: Action) -> list[Change]:
        sample = self.reader.sample(located.ref, self.spec.rows)
        values = self.read(located)
        table, sensitivity = values.table, values.sensitivity
        check_lined_up(table, sample.table)
        mask = partial(mask_rows, sample.table.columns, sample.rows)
        masked = mask(sensitivity)
        # A column that is masked for its lineage still gets the suggestion that its own values call for.
        detected = (mask(self.own_sensitivity(table)) if sensitivity.linked else masked).detected
        suggested = {**sensitivity.named, **detected}
        values.purge(detected)
        paths = [names.join(column.name) for column in table.columns]
        for path in set(paths) - masked.columns.keys():  # only later rows have it
            masked.columns[path] = [MASK if sensitivity.hides(path) else None] * len(sample.rows)
        self.server.samples.store(table, masked.rows(paths))

        def edit(draft: Asset) -> None:
            label = Label.automated(SENSITIVE, state="Suggested")
            labels = [(label, path) for path in sorted(suggested.keys() & draft.parts())]
            Labeller(self.spec.claimant, self.server.vocabulary).keep(draft, labels)
            now = self.sensitivity(draft) if detected else sensitivity
            draft.state.sample = SampleState(
                sensitivity=now.digest, data=self.sample_digest(draft, sample.table.version), mark=self.spec.claimant
            )

        self.record(values, detected, edit)
        return [Change(table.fqn, action, _summary(sample, sensitivity, suggested))]


def _summary(sample: Sample, sensitivity: Sensitivity, suggested: Mapping[str, str]) -> str:
    """The report's words: how many rows, and why each masked column is masked."""
    why = {path: f" (linked to {origin})" for path, origin in sensitivity.linked.items()}
    why |= {path: f" ({kind}, so {SENSITIVE} is suggested)" for path, kind in suggested.items()}
    masked = [(names.dotted(it) or "every column") + why.get(it, "") for it in sorted({*sensitivity.masked, *why})]
    notes = [f"{len(sample.rows)} rows", *([f"masked {listed(masked)}"] if masked else [])]
    notes += [f"{name} was not read: {reason}" for name, reason in sample.unreadable.items()]
    return "; ".join(notes)
