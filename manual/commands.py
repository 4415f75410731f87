"""The reference of the command line, from its parser."""

import argparse
import re
from collections.abc import Iterator

from airflow_provider_omgov.cli import parser


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "[The command line](../command-line.md) says how they connect, what their exit statuses mean, and their JSON."
    [commands] = (it for it in parser()._actions if isinstance(it, argparse._SubParsersAction))
    for command in commands.choices.values():
        yield f"## {command.prog}"
        yield _with_code(" ".join(command.description.split()))
        yield "\n".join(["```sh", *(it.strip() for it in command.epilog.splitlines()[1:]), "```"])
        actions = sorted((it for it in command._actions if it.dest != "help"), key=lambda it: bool(it.option_strings))
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *map(_row, actions)])


def _row(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    value += "…" if action.nargs == "+" else ""
    forms = [f"`{option} {value}`".replace(" `", "`") for option in action.option_strings] or [f"`{value}`"]
    meaning = _with_code(action.help % vars(action))
    choices = f". One of {', '.join(f'`{it}`' for it in action.choices)}" if action.choices else ""
    return f"| {', '.join(forms)} | {meaning[0].upper()}{meaning[1:]}{choices}. |"


def _with_code(text: str) -> str:
    """Put options, variables and globs in backticks, which a terminal's help goes without."""
    return re.sub(r"`.*?`|(--[\w-]+|\$?[A-Z]+_[A-Z_<>]+|'\S*\*')", lambda it: f"`{it[1]}`" if it[1] else it[0], text)
