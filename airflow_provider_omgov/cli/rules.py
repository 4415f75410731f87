"""`omgov validate`, `plan` and `apply`: the commands on a folder of rules files."""

import argparse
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
from airflow_provider_omgov.cli.console import Console
from airflow_provider_omgov.cli.reports import show_answer
from airflow_provider_omgov.cli.session import Session

if TYPE_CHECKING:
    from airflow_provider_omgov.spec.rules import RuleSet

_WITHOUT_ADMIN = {"admin_conn_id": None, "enable_search_access_control": False, "search_access_control_is_on": True}


def add_commands(commands: Commands) -> None:
    validate = commands.add(
        "validate",
        _validate,
        "check rules files, with no server",
        "Checks the rules files, and names the file and line of each mistake. It needs no server. "
        "Exit status: 0 if they are valid, and 1 if not.",
        "omgov validate governance/",
    )
    plan = commands.add(
        "plan",
        _plan,
        "show what rules files would change",
        "Compares the rules files with OpenMetadata, and shows what `omgov apply` would do. It writes nothing. "
        "Exit status: 0 if there is nothing to do, 2 if there are changes, and 1 on any error.",
        "omgov plan governance/",
        "omgov plan governance/ --format markdown",
    )
    apply = commands.add(
        "apply",
        _apply,
        "make OpenMetadata agree with rules files",
        "Shows the plan, and applies it without asking. A plan that lifts a restriction, takes off a sensitive tag or "
        "withdraws much is applied only with --plan. Exit status: 0 if all was done, and 1 if not.",
        "omgov apply governance/",
        "omgov apply governance/ --plan 5d41402abc4b2a76b9719d911017c592",
    )
    add_approval(apply, "apply only the plan with this fingerprint, which `omgov plan` shows")
    for parser in (validate, plan, apply):
        parser.add_argument(
            "rules", type=name, metavar="FOLDER", help="the rules files: a folder, a file, or a prefix in a bucket"
        )
        add_format(parser)
        parser.add_argument("--aws-conn-id", type=name, metavar="ID", help="the connection for files in a bucket")
    for parser in (plan, apply):
        add_connection(parser)
        _add_settings(parser)
    about = "use no admin's token, and skip the checks of restrictions that need one"
    plan.add_argument("--without-admin", action="store_true", help=about)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add_admin_connection(parser)
    switches = {
        "--enable-search-access-control": "turn on the server setting without which search ignores restrictions",
        "--search-access-control-is-on": "your word that this setting is on, for a token that cannot read it",
        "--delete-unused": "delete the teams, domains and tags that have left the files, if nothing uses them",
        "--allow-mass-deletion": "soft-delete a source's missing tables even if they are all, or over 30 in 100",
        "--force": "ingest every table again, and skip the safety checks whose errors name force",
    }
    group = parser.add_argument_group("settings", "These, and the connections above, override what the files say.")
    for option, about in switches.items():
        group.add_argument(option, action=argparse.BooleanOptionalAction, help=about)


def _validate(arguments: argparse.Namespace, console: Console) -> int:
    with Session(console) as session:
        rules = _load(arguments, session)
    sections = {name: len(value) for name, value in rules.organization if isinstance(value, dict)}
    sections |= {name: len(getattr(rules, name)) for name in ("sources", "glossaries", "rules", "assets", "edges")}
    sections["assets"] += len(rules.services)
    sections |= {name: sum(len(getattr(it, name)) for it in rules.sources.values()) for name in ("tests", "contracts")}
    counts = ", ".join(f"{name}: {count}" for name, count in sections.items() if count) or "it declares nothing"
    verdict = f'The rule set "{rules.name}" is valid ({counts}).'
    return show_answer(console, [("", verdict)], name=rules.name, counts=sections)


def _plan(arguments: argparse.Namespace, console: Console) -> int:
    with Session(console, arguments.verbose) as session:
        return applying.preview(_planner(arguments, session), session, arguments, console, then="apply")


def _apply(arguments: argparse.Namespace, console: Console) -> int:
    with Session(console, arguments.verbose) as session:
        return applying.apply(_planner(arguments, session), session, arguments, console)


def _load(arguments: argparse.Namespace, session: Session) -> "RuleSet":
    from airflow_provider_omgov.rules.loading import load_rules

    return load_rules(arguments.rules, session.store_client, arguments.aws_conn_id)


def _planner(arguments: argparse.Namespace, session: Session) -> applying.Planner:
    """Read the files, and put the options over their settings."""
    rules = _load(arguments, session)
    from airflow_provider_omgov.rules.overrides import with_settings
    from airflow_provider_omgov.rules.planning import plan_rules

    settings = {option: value for option, value in vars(arguments).items() if value is not None}
    if settings.get("without_admin"):
        settings |= _WITHOUT_ADMIN
    return lambda runner: plan_rules(runner, with_settings(rules, settings))
