"""`omgov access`: what is hidden from whom, and by which rule."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from airflow_provider_omgov.cli.arguments import Commands, add_admin_connection, add_connection, add_format, name
from airflow_provider_omgov.cli.console import Console, Line
from airflow_provider_omgov.cli.reports import show_answer
from airflow_provider_omgov.cli.session import Session

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.govern.visibility import Hiding, Visibility

_BRIEF_NAMES = 10


def add_commands(commands: Commands) -> None:
    parser = commands.add(
        "access",
        _access,
        "show what is hidden from whom, and by which rule",
        "Shows what is hidden from a user or a team, or from whom an asset is hidden, with the rule behind it. "
        "--asset may go with --user or --team. It writes nothing.",
        "omgov access --team marketing",
        "omgov access --asset lake.default.hr.salaries",
    )
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--user", type=name, metavar="NAME", help="what is hidden from this user")
    who.add_argument("--team", type=name, metavar="NAME", help="what is hidden from this team's members")
    parser.add_argument("--asset", type=name, metavar="FQN", help="from whom the asset of this full name is hidden")
    add_format(parser, ("text", "json"))
    add_connection(parser)
    add_admin_connection(parser)


def _access(arguments: argparse.Namespace, console: Console) -> int:
    if not (arguments.user or arguments.team or arguments.asset):
        arguments.refuse("give --user, --team or --asset")
    from airflow_provider_omgov.jobs.govern.visibility import explain_access

    with Session(console, arguments.verbose) as session, console.working("reading"):
        runner = session.runner(arguments.conn_id)
        admin = runner.environment.connect(arguments.admin_conn_id) if arguments.admin_conn_id else None
        found = explain_access(
            runner.server, user=arguments.user, team=arguments.team, asset=arguments.asset, admin=admin
        )
    return show_answer(console, list(_lines(found, arguments.verbose)), access=asdict(found))


def _lines(found: "Visibility", verbose: bool) -> Iterator[Line]:
    unsure = f", and {len(found.unjudged)} not judged" * bool(found.unjudged)
    yield "heading", f"Rules that hide assets, for {found.subject}: {len(found.hidden) or 'none'}{unsure}."
    for hiding in found.hidden:
        yield from _hiding_lines(hiding, verbose)
    for it in found.unjudged:
        yield from (("", ""), ("warning", f"Not judged: the rule {it.rule} of the policy {it.policy}"))
        yield from (("", f"  Condition:    {it.condition}"), ("", f"  Why:          {it.why}"))
    for note in found.notes:
        yield from (("", ""), ("", note))


def _hiding_lines(it: "Hiding", verbose: bool) -> Iterator[Line]:
    yield from (("", ""), ("heading", f"The rule {it.rule} of the policy {it.policy}"))
    yield "", f"  Hides from:   {it.hidden_from}"
    yield "", f"  Condition:    {it.condition or 'none'}"
    for claim in it.claims:
        yield "", f"  Written by:   {claim.mark}, for {'; '.join(claim.selectors)}".removesuffix(", for ")
    if it.confirmed is not None:
        yield ("", "  The server:   agrees") if it.confirmed else ("warning", "  The server:   does not hide a sample")
    yield from _names("", "Hidden", it.assets, verbose)
    if it.exposed:
        yield from _names("warning", "Selected, but visible for lack of the tag", it.exposed, verbose)


def _names(style: str, title: str, names: Sequence[str], verbose: bool) -> Iterator[Line]:
    shown = names if verbose else names[:_BRIEF_NAMES]
    yield style, f"  {title} ({len(names):,})"
    yield from ((style, f"    {it}") for it in shown)
    if len(names) > len(shown):
        yield "skipped", f"    and {len(names) - len(shown):,} more (--verbose names them all)"
