"""`omgov verify`: the main jobs and the blocked-user check, on the user's own server."""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_omgov.cli.arguments import Commands, add_admin_connection, add_connection, add_format
from airflow_provider_omgov.cli.console import DONE, FAILED, INCOMPLETE, Console, Interrupted, Line, on_stop
from airflow_provider_omgov.cli.reports import show_answer
from airflow_provider_omgov.cli.session import Session

if TYPE_CHECKING:
    from airflow_provider_omgov.verify.verification import CheckResult

_STYLES = {"held": "created", "failed": "failed", "not checked": "warning"}


def add_commands(commands: Commands) -> None:
    parser = commands.add(
        "verify",
        _verify,
        "prove the main jobs on your own server, and clean up",
        "Runs the main jobs and the blocked-user check under throwaway names, shows what held, and removes what it "
        "made. Exit status: 0 if all held, 1 if anything failed, and 3 if nothing failed but something was not "
        "checked, as the users are without an admin's token.",
        "omgov verify --admin-conn-id openmetadata_admin",
    )
    add_format(parser, ("text", "json"))
    add_connection(parser)
    add_admin_connection(parser)


def _verify(arguments: argparse.Namespace, console: Console) -> int:
    stops: list[int] = []

    def stop(signal_number: int) -> None:
        """Let the request under way end, or it could land after the clean-up."""
        if stops:
            raise Interrupted(signal_number, "Stopped before the clean-up ended. Run omgov verify again to finish it.")
        stops.append(signal_number)
        console.tell("Stopping, and cleaning up.")

    with Session(console, arguments.verbose) as session, console.working("verifying"):
        runner, conn_id = session.runner(arguments.conn_id), arguments.admin_conn_id
        from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
        from airflow_provider_omgov.verify.cleanup import LONGEST_RUN_SECONDS
        from airflow_provider_omgov.verify.trial import Trial
        from airflow_provider_omgov.verify.verification import Verification

        server, deadline = runner.server, time.time() + LONGEST_RUN_SECONDS
        admin = Admin(server, partial(runner.environment.connect, conn_id) if conn_id else None)
        if admin.problem:
            raise admin.problem
        trial = Trial(
            bot=server.http,
            admin=admin.server.http if admin.server else None,
            admin_conn_id=conn_id,
            environment=runner.environment,
            is_stopped=lambda: bool(stops) or time.time() > deadline,
        )
        console.tell(f"Verifying OpenMetadata {server.version} at {server.http.endpoint.url}, as {trial.names.run}")
        with on_stop(stop):
            (verification := Verification(trial)).run()

    results = [replace(it, detail=console.redact(it.detail)) for it in verification.results]
    failed = [it.name for it in results if it.status == "failed"]
    show_answer(
        console,
        list(_lines(server.version, results, verification.notes)),
        [f"These did not hold: {', '.join(failed)}."] * bool(failed),
        server=server.version,
        checks=list(map(asdict, results)),
        notes=verification.notes,
        **{"status": "stopped"} if stops else {},
    )
    if stops:
        return Interrupted(stops[0]).status
    return FAILED if failed else DONE if all(it.status == "held" for it in results) else INCOMPLETE


def _lines(version: str, results: Sequence["CheckResult"], notes: Sequence[str]) -> Iterator[Line]:
    width, counts = max(len(it.name) for it in results), Counter[str](it.status for it in results)
    for it in results:
        yield _STYLES[it.status], f"{it.name:<{width}}  {it.status:<11}  {' '.join(it.detail.split())}"
    yield "", ""
    yield "heading", f"OpenMetadata {version}: {', '.join(f'{counts[it]} {it}' for it in _STYLES)}."
    yield from (("", it) for it in notes)
