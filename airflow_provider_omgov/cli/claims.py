"""`omgov claims`: who wrote what, and the ways to withdraw it or hand it over."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from airflow_provider_omgov.cli import applying
from airflow_provider_omgov.cli.arguments import (
    Commands,
    add_admin_connection,
    add_approval,
    add_connection,
    add_format,
    name,
)
from airflow_provider_omgov.cli.console import Console, Line
from airflow_provider_omgov.cli.reports import show_answer
from airflow_provider_omgov.cli.session import Session

if TYPE_CHECKING:
    from airflow_provider_omgov.rules.claims import ListedClaim


def add_commands(commands: Commands) -> None:
    parser = commands.add(
        "claims",
        _claims,
        "show who wrote what; withdraw it, or hand it over",
        "Every value that this provider writes is claimed under a mark: a rule set's name, or a task's "
        "dag_id.task_id. This counts each mark's claims, or lists those of one. --release, --move and --remove-all "
        "only show their plan, until you add --apply or --plan. A mark may be a glob, such as 'old_dag.*'.",
        "omgov claims",
        "omgov claims my_dag.tag_pii",
        "omgov claims --release my_dag.deleted_task --apply",
        "omgov claims --move 'my_dag.*' platform",
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument("mark", nargs="?", type=name, metavar="MARK", help="list the claims of this mark")
    marks = {"nargs": "+", "action": "extend", "type": name, "metavar": "MARK"}
    what.add_argument("--release", **marks, help="withdraw all that these marks wrote")  # type: ignore[arg-type]
    what.add_argument("--move", **marks, help="hand the claims of these marks to the last one")  # type: ignore[arg-type]
    what.add_argument("--remove-all", action="store_true", help="remove all that this provider has made")
    unused = "with --release: delete the teams, domains and tags that the marks declared and made, if nothing uses them"
    parser.add_argument("--delete-unused", action="store_true", help=unused)
    parser.add_argument("--apply", action="store_true", help="apply the plan, unless it needs approval")
    add_approval(parser, "apply the plan, if it is the one with this fingerprint")
    add_format(parser)
    add_connection(parser)
    add_admin_connection(parser)


def _claims(arguments: argparse.Namespace, console: Console) -> int:
    is_change, writes = arguments.release or arguments.move or arguments.remove_all, arguments.apply or arguments.plan
    if writes and not is_change:
        arguments.refuse("--apply and --plan need --release, --move or --remove-all")
    if arguments.delete_unused and not arguments.release:
        arguments.refuse("--delete-unused needs --release")
    if arguments.move and not arguments.move[1:]:
        arguments.refuse("--move needs the old mark and the new one")
    with Session(console, arguments.verbose) as session:
        if writes:
            return applying.apply(_planner(arguments), session, arguments, console)
        if is_change:
            return applying.preview(_planner(arguments), session, arguments, console, then="claims")
        return _show(session, arguments, console)


def _planner(arguments: argparse.Namespace) -> applying.Planner:
    from airflow_provider_omgov.rules.claims import plan_move, plan_release, plan_removal

    if arguments.release:
        return lambda runner: plan_release(runner, arguments.release, arguments.admin_conn_id, arguments.delete_unused)
    if arguments.move:
        return lambda runner: plan_move(runner, arguments.move[:-1], arguments.move[-1])
    return lambda runner: plan_removal(runner, arguments.admin_conn_id)


def _show(session: Session, arguments: argparse.Namespace, console: Console) -> int:
    from airflow_provider_omgov.rules.claims import Census

    with console.working("reading"):
        census = Census(session.runner(arguments.conn_id).server)
    claims = census.of(arguments.mark) if arguments.mark else census.claims
    lines = list(_lines(claims, each=bool(arguments.mark or arguments.verbose)))
    errors = [console.redact(f"{it.entity}: {it.detail}") for it in census.failures]
    return show_answer(console, lines or [("", "Nothing is claimed.")], errors, claims=list(map(asdict, claims)))


def _lines(claims: Sequence["ListedClaim"], each: bool) -> Iterator[Line]:
    """Under each mark, its claims or their counts."""
    for mark, group in groupby(sorted(claims, key=lambda it: it.mark), lambda it: it.mark):
        own = list(group)
        yield "heading", f"{mark} ({len(own):,})"
        if each:
            column = max(len(it.kind) for it in own)
            yield from (("", f"  {it.kind:<{column}}  {it.entity}: {it.detail}".removesuffix(": ")) for it in own)
        else:
            for (service, kind), count in sorted(Counter((it.service, it.kind) for it in own).items()):
                yield "", f"  {count:>7,}  {kind}" + f" in {service}" * bool(service)
