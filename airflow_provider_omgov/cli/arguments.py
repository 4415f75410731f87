"""The parser, and the options that several commands share."""

import argparse
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise
from textwrap import fill
from typing import Any, NoReturn

from airflow_provider_omgov.cli.console import Console
from airflow_provider_omgov.common.errors import ConfigurationError

FORMATS = ("text", "markdown", "json")
Run = Callable[[argparse.Namespace, Console], int]


class Parser(argparse.ArgumentParser):
    """Raises on wrong usage. argparse would exit with 2, which here means that a plan has changes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise ConfigurationError(f"{message}; see `{self.prog} --help`.")


class Commands:
    """The subcommands of a parser."""

    def __init__(self, parser: Parser) -> None:
        self._parsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(self, name: str, run: Run, summary: str, description: str, *examples: str) -> argparse.ArgumentParser:
        epilog = "\n  ".join(["examples:" if examples[1:] else "example:", *examples])
        parser = self._parsers.add_parser(name, help=summary, description=fill(description, 78), epilog=epilog)
        parser.set_defaults(run=run, refuse=parser.error, command=name, parser=parser)
        return parser


def add_format(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS) -> None:
    parser.add_argument("--format", choices=formats, default="text", help="how to print it (default: %(default)s)")


def add_connection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--conn-id",
        type=name,
        default="openmetadata_default",
        metavar="ID",
        help="the connection to OpenMetadata, read from the variable AIRFLOW_CONN_<ID> (default: %(default)s)",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="name every entity, and log more")


def add_admin_connection(parser: argparse.ArgumentParser) -> None:
    about = "a connection with an admin's token, for the steps of restrictions that need one"
    parser.add_argument("--admin-conn-id", type=name, metavar="ID", help=about)


def add_approval(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--plan", type=_fingerprint, metavar="FINGERPRINT", help=about)


def name(text: str) -> str:
    """Refuse an empty value, which is what an unset variable of the shell becomes."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def format_in(words: Sequence[str]) -> str:
    """The format that a command line asks for, even if the rest of it is wrong."""
    pairs = pairwise(part for word in words for part in word.split("=", 1))
    return ["text", *(value for option, value in pairs if option == "--format" and value in FORMATS)][-1]


def command_line(arguments: argparse.Namespace, command: str, fingerprint: str) -> str:
    """The command that applies this plan: the arguments that shaped it, and its fingerprint."""
    words = ["omgov", command]
    for action in arguments.parser._actions:
        value = getattr(arguments, action.dest, action.default)
        if value == action.default or action.dest in ("format", "verbose", "plan", "apply", "without_admin"):
            continue
        if isinstance(value, bool):
            words.append(action.option_strings[0 if value else 1])
        else:
            words += [*action.option_strings[:1], *(value if isinstance(value, list) else [value])]
    return shlex.join([*words, "--plan", fingerprint])


def _fingerprint(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", text := text.strip().lower()):
        raise argparse.ArgumentTypeError("a fingerprint is the 32 letters and digits that a plan ends with")
    return text
