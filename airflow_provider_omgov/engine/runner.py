"""Shows a plan, and applies it."""

import logging
from collections.abc import Callable, Sequence

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import Progress, each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.review import as_paragraph

log = logging.getLogger(__name__)


def run(plan: Plan, report: Report, *, dry_run: bool, is_stopped: Callable[[], bool] = lambda: False) -> None:
    """The report fills as the work goes, so that a task that is stopped still knows what it did."""
    log.info("This worker allows %s.", capacity())
    title = "Plan of a dry run, which writes nothing" if dry_run else "Plan"
    log.info("%s:%s", title, "" if plan.changes else " nothing to change.")
    for change in plan.changes:
        log.info("  %s", as_paragraph(change))
    report.record(plan.findings)
    if dry_run:
        report.record(change for step in plan.steps for change in _reported(step, step.changes))
        return
    failed: set[Step] = set()
    progress = Progress("Writing", len(plan.steps))  # over all stages: profiles and tests have one for each table
    threads = capacity().editing_threads if plan.only_edits else None
    for stage in plan.stages:
        failed.update(step for step in stage if failed.intersection(step.needs))
        ready = [step for step in stage if step not in failed]
        for step, result in each(ready, lambda step: [] if is_stopped() else _write(step), progress, threads):
            if isinstance(result, Exception):
                result = [Change.failure(change.entity, result, change.kind) for change in step.changes]
            if any(change.action == "failed" for change in result):
                failed.add(step)
            report.record(_reported(step, result))
        if is_stopped():
            raise OmgovError("The task was stopped before its end; run again.")


def _write(step: Step) -> list[Change]:
    outcomes = [*step.changes, *(step.write() or ())]
    return list({(change.kind, change.entity): change for change in outcomes}.values())


def _reported(step: Step, changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if step.counted or change.action == "failed"]
