"""Keeps OpenMetadata's KPIs at their targets. A KPI has no custom properties, so its description holds our note."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.addons.owner_reports.survey import DAY
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.openmetadata.insights import CHARTS, KPI_NOTE, Insights, Kpi, day_of
from airflow_provider_omgov.openmetadata.wire import edited

log = logging.getLogger(__name__)

TERM = 365 * DAY


@dataclass(frozen=True)
class Kpis:
    insights: Insights
    claimant: str
    now: int
    force: bool

    def plan(self, targets: Mapping[str, float]) -> list[Step | Change]:
        wanted = {measure: target for measure, target in targets.items() if measure in CHARTS}
        try:
            stored = self.insights.kpis() if wanted else []
        except OmgovError as error:
            return [Change.failure("KPIs", error, "reading")]
        return [self._plan(measure, target, stored) for measure, target in wanted.items()]

    def _plan(self, measure: str, target: float, stored: list[Kpi]) -> Step | Change:
        name = f"omgov-{measure}-coverage"
        if ours := next((kpi for kpi in stored if kpi.name == name), None):
            if (draft := edited(ours, partial(self._edit, target))).as_json() == ours.as_json():
                return self._left(ours, target)
            detail = "renewed" if draft.target_value == ours.target_value else f"target {target:g}%"
            change = Change(name, "updated", detail, "KPI")
            return Step([change], partial(self._update, ours, target), content=target)
        # The UI offers each chart to one KPI only.
        running = (it for it in stored if not it.deleted and it.end_date > self.now)
        if theirs := next((it for it in running if it.measures(measure)), None):
            return self._left(theirs, target)
        end = self.now + TERM
        new = Kpi(name=name, target_value=target, end_date=end, description=self._note(target, day_of(end)))
        write = partial(self._create, new, measure, target)
        return Step([Change(name, "created", f"target {target:g}%", "KPI")], write, content=target)

    def _edit(self, target: float, kpi: Kpi) -> None:
        """Set the target, and renew a KPI that has ended. What differs from this task's note is a person's."""
        note = KPI_NOTE.search(kpi.description)
        if kpi.deleted or not (self.force or (note and note["task"] == self._task)):
            return
        noted, end = (float(note["target"]), note["end"]) if note else (target, day_of(kpi.end_date))
        if self._may_set(kpi.target_value, target, noted):
            noted = kpi.target_value = target
        if kpi.end_date <= self.now and self._may_set(day_of(kpi.end_date), day_of(self.now + TERM), end):
            kpi.end_date, end = self.now + TERM, day_of(self.now + TERM)
        new = self._note(noted, end)
        kpi.description = KPI_NOTE.sub(new, kpi.description) if note else f"{kpi.description}\n\n{new}".strip()

    def _may_set(self, stored: float | str | None, wanted: float | str, noted: float | str) -> bool:
        return Claims([noted]).decide(stored, wanted, overwrite=self.force, keep_cleared=True) is not Action.REFUSE

    def _create(self, kpi: Kpi, measure: str, target: float) -> list[Change]:
        """Create a KPI, and correct its target if another run has just made it with another."""
        self.insights.create_kpi(kpi, measure, self.now)
        if not (stored := next((it for it in self.insights.kpis() if it.name == kpi.name), None)):
            raise OmgovError("OpenMetadata accepted it, but it does not read back; run again")
        return [] if stored.target_value == target else self._update(stored, target)

    def _update(self, kpi: Kpi, target: float) -> list[Change]:
        self.insights.update_kpi(kpi, edit := partial(self._edit, target))
        stored = next(it for it in self.insights.kpis() if it.id == kpi.id)
        if edited(stored, edit).as_json() != stored.as_json():
            raise OmgovError("OpenMetadata accepted the change but did not store it; run again")
        return [] if stored.target_value == target else [self._left(stored, target)]

    def _left(self, kpi: Kpi, target: float) -> Change:
        if kpi.deleted:
            reason = "somebody deleted it; restore it, or set keep_kpis=False"
        elif kpi.target_value != target:
            remedy = "force=True sets it" if kpi.name.startswith("omgov-") else "change it there, or delete the KPI"
            reason = f"somebody else set it to {kpi.target_value or 0:g}%, not {target:g}%; {remedy}"
        else:
            return Change(kpi.name, "unchanged", kind="KPI")
        log.warning("The KPI %s is left alone: %s.", kpi.name, reason)
        return Change(kpi.name, "skipped", reason, "KPI")

    @property
    def _task(self) -> str:
        return digest(self.claimant, length=8)

    def _note(self, target: float, end: str) -> str:
        return f"Airflow task {self._task} set this to {target:g} percent until {end}"
