"""The `omgov` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import contextlib
import signal
import sys
import threading
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="omgov", description="Tools of the OpenMetadata governance provider.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sandbox = commands.add_parser("sandbox", help="serve an in-memory test double of OpenMetadata on loopback")
    sandbox.add_argument("--port", type=_port, default=8585, help="0 picks a free one (default: %(default)s)")
    sandbox.add_argument("--latency-ms", type=float, default=0, metavar="M", help="delay each reply by this long")
    sandbox.set_defaults(run=_sandbox)

    arguments = parser.parse_args(argv)
    return arguments.run(arguments)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port (0 to 65535)")
    return int(text)


def _sandbox(arguments: argparse.Namespace) -> int:
    from airflow_provider_omgov.sandbox.server import Sandbox

    try:
        with contextlib.suppress(KeyboardInterrupt), Sandbox(arguments.port, arguments.latency_ms) as sandbox:
            for stop in (signal.SIGINT, signal.SIGTERM):  # a background job starts out ignoring SIGINT
                signal.signal(stop, signal.default_int_handler)
            print(f"This is a test double of OpenMetadata {sandbox.version}, kept in memory. Ctrl-C stops it.")
            print(f"URL:         {sandbox.url}")
            print(f"Bot token:   {sandbox.bot_token}")
            print(f"Admin token: {sandbox.admin_token}", flush=True)
            threading.Event().wait()
    except OSError as error:
        print(f"Cannot listen on port {arguments.port}: {error.strerror}. Choose another with --port.", file=sys.stderr)
        return 1
    return 0
