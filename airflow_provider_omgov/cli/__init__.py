"""The `omgov` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import signal
import sys
from collections.abc import Sequence

from airflow_provider_omgov import __version__
from airflow_provider_omgov.cli import access, claims, export, rules, trying, verify
from airflow_provider_omgov.cli.arguments import Commands, Parser, format_in
from airflow_provider_omgov.cli.console import FAILED, Console, Interrupted
from airflow_provider_omgov.cli.reports import show_error

_ABOUT = """\
Govern OpenMetadata from a folder of YAML files: check the files, see what they
would change, and apply that."""
_START = """\
to start:
  export AIRFLOW_CONN_OPENMETADATA_DEFAULT='{"conn_type": "omgov",
    "host": "http://localhost:8585", "password": "<the bot token>"}'
  omgov validate governance/
  omgov plan governance/
  omgov apply governance/

`omgov COMMAND --help` explains each command."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = sys.argv[1:] if argv is None else argv
    console = Console(format_in(words))
    try:
        arguments = parser().parse_args(words or ["--help"])
        return arguments.run(arguments, console)
    except KeyboardInterrupt as signalled:
        stop = signalled if isinstance(signalled, Interrupted) else Interrupted(signal.SIGINT, "Stopped.")
        show_error(console, stop)
        return stop.status
    except Exception as error:  # a traceback could show a token
        show_error(console, error)
        return FAILED


def parser() -> argparse.ArgumentParser:
    top = Parser(prog="omgov", description=_ABOUT, epilog=_START)
    top.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = Commands(top)
    for module in (rules, export, claims, access, verify, trying):
        module.add_commands(commands)
    return top
