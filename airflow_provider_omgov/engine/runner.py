"""Runs jobs: plans each, checks the guards, applies the one plan that they make together, and reports."""

import logging
from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from math import inf
from pkgutil import resolve_name

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import Progress, each
from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.job import Environment, Job
from airflow_provider_omgov.engine.merging import merge
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.review import as_paragraph, fingerprint
from airflow_provider_omgov.openmetadata.drafts import Drafts
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.jobs import IngestSpec, JobSpec

log = logging.getLogger(__name__)


class NotApprovedError(ConfigurationError):
    """The plan needs approval, or is not the approved one."""

    def __init__(self, message: str, plan: Plan) -> None:
        super().__init__(message)
        self.plan = plan


@dataclass
class Runner:
    """One run of one or more jobs, as in `Runner(server, environment).run([ingest, tag])`."""

    server: Server
    environment: Environment = field(default_factory=Environment)
    _: KW_ONLY
    dry_run: bool = False
    approved_plan: str | None = None
    """A plan's fingerprint. If it is given, any other plan is refused."""
    earlier_drafts: Drafts | None = None
    """What earlier dry runs would have written, for this one to plan against."""
    report: Report = field(default_factory=Report)
    is_stopped: Callable[[], bool] = lambda: False
    jobs: list[Job] = field(default_factory=list, init=False)
    """Those that have been planned."""
    plans: list[tuple[JobSpec, Plan]] = field(default_factory=list, init=False)
    """Each job's own plan, before they were merged."""
    last_plan: Plan = field(default_factory=Plan, init=False)
    """That of the job that was planned last."""
    page: tuple[str, str] | None = field(default=None, init=False)
    """The kind and FQN of the entity whose page best shows the result, even if a guard refuses the plan."""

    @cached_property
    def catalog(self) -> Catalog:
        """The view of the server that the jobs share."""
        return Catalog(self.server, self.earlier_drafts)

    def run(self, specs: Sequence[JobSpec]) -> Report:
        """Plan the jobs and apply the plan. A guard's refusal is raised; an entity's failure is in the report."""
        self.apply(self.plan(specs))
        return self.report

    def plan(self, specs: Iterable[JobSpec], guard: WithdrawalGuard | None = None) -> Plan:
        """Plan the jobs in order, and return their one plan if it passes the guards. Nothing is written.

        A generator of specs may choose the next one by `last_plan`.
        """
        count = len(specs) if isinstance(specs, Sized) else inf
        planned: list[tuple[JobSpec, Plan]] = []
        for spec in specs:
            self.last_plan = self._plan_job(spec) if count == 1 else self._plan_among_others(spec)
            planned.append((spec, self.last_plan))
            if self.last_plan.holds_withdrawals:
                self.environment = replace(self.environment, may_withdraw=False)
            if guard or len(planned) < count:
                self.catalog.hold(self.last_plan)
        self.plans += planned
        plan = merge([it for _, it in planned], self.catalog)
        if guard:
            pruning = [it for spec, it in self.plans if not isinstance(spec, IngestSpec)]
            plan.needs_approval = guard.reasons(pruning, self.catalog)
        if plan.needs_approval and not self.dry_run and self.approved_plan is None:
            log.info("The plan is:\n%s", "\n".join(map(str, plan.changes)))
            raise NotApprovedError(
                f"The plan needs approval, because it {'; '.join(plan.needs_approval)}. Nothing was written; "
                f"if that is meant, apply it with its fingerprint, {fingerprint(plan)}.",
                plan,
            )
        if self.approved_plan is not None and fingerprint(plan) != self.approved_plan:
            log.info("The plan is now:\n%s", "\n".join(map(str, plan.changes)))
            raise NotApprovedError(
                "The plan is no longer the one that was approved, so nothing was written; plan and approve again. "
                "(The planning and the applying task need the same arguments and ownership_mark.)",
                plan,
            )
        return plan

    def apply(self, plan: Plan) -> None:
        """Log the plan and, unless the run is dry, write it."""
        self.catalog.start_writing()
        apply_plan(plan, self.report, dry_run=self.dry_run, is_stopped=self.is_stopped)

    def _plan_among_others(self, spec: JobSpec) -> Plan:
        """Plan one job of several. Its error names it, and ends the run unless the others can do without it."""
        try:
            return self._plan_job(spec, warns=spec.fails_alone)  # a section of a rule set may well be empty
        except OmgovError as error:
            if spec.fails_alone:
                return Plan(findings=[Change.failure(spec.subject, error, "source")])
            kind = ConfigurationError if isinstance(error, ConfigurationError) else OmgovError
            raise kind(f"{spec.subject}: {error}") from error

    def _plan_job(self, spec: JobSpec, *, warns: bool = True) -> Plan:
        """Plan one job, and refuse it if it found nothing: with pruning on, a typo would remove everything."""
        job = resolve_name(f"airflow_provider_omgov.{spec.job}")(spec, self.catalog, self.environment, self.dry_run)
        self.jobs.append(job)
        plan = job.plan()
        self.page = self.page or plan.page
        if plan.nothing_matched and not spec.allow_empty:
            self.report.record(plan.findings)
            raise ConfigurationError(
                f"{plan.nothing_matched}. Nothing was written; if that is expected, set allow_empty=True."
            )
        if plan.nothing_matched and warns:
            log.warning("%s.", plan.nothing_matched)
        return plan


def apply_plan(plan: Plan, report: Report, *, dry_run: bool, is_stopped: Callable[[], bool] = lambda: False) -> None:
    """Log a plan and apply it. The report fills as the work goes, so a task that is stopped knows what it did."""
    log.info("This worker's %s.", capacity())
    title = "Plan of a dry run, which writes nothing" if dry_run else "Plan"
    log.info("%s:%s", title, "" if plan.changes else " nothing to change.")
    for change in plan.changes:
        log.info("  %s", as_paragraph(change))
    report.record(plan.findings)
    if dry_run:
        report.record(change for step in plan.steps for change in _reported(step, step.changes))
        return

    def write(step: Step) -> Iterable[Change]:
        if not plan.failed.isdisjoint(step.needs):
            plan.failed.add(step)
            return step.held_back()
        outcomes = () if is_stopped() else (*step.changes, *(step.write() or ()))
        return {(change.kind, change.entity): change for change in outcomes}.values()

    progress = Progress("Writing", len(plan.steps))  # over all stages: profiles and tests have one for each table
    threads = capacity().editing_threads if plan.only_edits else None
    for stage in plan.stages:
        for step, result in each(stage, write, progress, threads):
            if isinstance(result, Exception):
                entities = [(it.entity, it.kind) for it in step.changes] or [("a step", "task")]
                result = [Change.failure(entity, result, kind) for entity, kind in entities]
            if any(change.action == "failed" for change in result):
                plan.failed.add(step)
            report.record(_reported(step, result))
        if is_stopped():
            raise OmgovError("The task was stopped before its end; run again.")


def _reported(step: Step, changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if step.counted or change.action == "failed"]
