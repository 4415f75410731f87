"""The one path by which every command writes: plan, show, check the approval, apply, and say what happened."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_omgov.cli.arguments import command_line
from airflow_provider_omgov.cli.console import CHANGES, DONE, FAILED, Console, Interrupted, on_stop
from airflow_provider_omgov.cli.reports import Result, show_plan, show_result
from airflow_provider_omgov.cli.session import Session
from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.review import Review

if TYPE_CHECKING:
    from airflow_provider_omgov.engine.runner import Runner

Planner = Callable[["Runner"], Plan]


def preview(planner: Planner, session: Session, arguments: argparse.Namespace, console: Console, then: str) -> int:
    """Show the plan, and write nothing. `then` is the command that would apply it."""
    with console.working("planning"):
        plan = planner(session.runner(arguments.conn_id, dry_run=True))
    review = _shown(plan, arguments, console)
    status, exit_status = ("changes", CHANGES) if review.has_steps else ("unchanged", DONE)
    command = command_line(arguments, then, review.fingerprint) if review.has_steps else ""
    show_result(console, Result("error" if review.failures else status, review, command))
    return FAILED if review.failures else exit_status


def apply(planner: Planner, session: Session, arguments: argparse.Namespace, console: Console) -> int:
    """Show the plan, and apply it unless it lacks the approval that it needs."""
    from airflow_provider_omgov.engine.runner import NotApprovedError

    try:
        with console.working("planning"):
            plan = planner(runner := session.runner(arguments.conn_id, approved_plan=arguments.plan))
    except NotApprovedError as refusal:
        return _refuse(_shown(refusal.plan, arguments, console), arguments, console)
    review = _shown(plan, arguments, console)
    if not review.has_steps:
        show_result(console, Result("error" if review.failures else "unchanged", review))
        return FAILED if review.failures else DONE
    return _write(runner, plan, review, arguments, console)


def _shown(plan: Plan, arguments: argparse.Namespace, console: Console) -> Review:
    review = Review.of(plan)
    review = replace(review, failures=_redacted(review.failures, console))
    show_plan(console, review, arguments.verbose)
    return review


def _redacted(changes: Iterable[Change], console: Console) -> list[Change]:
    """A failure may quote a server's reply, and that may quote the request."""
    return [replace(it, detail=console.redact(it.detail)) if it.action == "failed" else it for it in changes]


def _refuse(review: Review, arguments: argparse.Namespace, console: Console) -> int:
    cause = f"The plan is no longer {arguments.plan}" if arguments.plan else "The plan needs approval"
    command = command_line(arguments, arguments.command, review.fingerprint) if review.has_steps else ""
    step = f"If the plan shown is meant, run: {command}" if command else "There is nothing left to apply."
    show_result(console, Result("refused", review, errors=[f"{cause}, so nothing was written. {step}"]))
    return FAILED


def _write(runner: "Runner", plan: Plan, review: Review, arguments: argparse.Namespace, console: Console) -> int:
    """Apply the plan, and say what happened. A signal lets the writes under way end, so that the report is true."""
    again = "To finish, plan again and apply what is left." if arguments.plan else "Run it again to finish."
    stops: list[Interrupted] = []
    runner.is_stopped = lambda: bool(stops)

    def stop(signal_number: int) -> None:
        stops.append(Interrupted(signal_number, f"Stopped before the end. {again}"))
        if stops[1:]:
            raise stops[0]

    with on_stop(stop):
        try:
            with console.working("writing"):
                runner.apply(plan)
            result = Result("error" if runner.report.failures else "applied", review)
        except Exception as error:
            cause = str(stops[0]) if stops else f"{console.redact(explain(error))} {again}"
            result = Result("stopped" if stops else "error", review, errors=[cause])
        outcomes = _redacted((it for it in runner.report if it.action != "unchanged"), console)
        show_result(console, replace(result, outcomes=outcomes))
    return stops[0].status if result.status == "stopped" else DONE if result.status == "applied" else FAILED
