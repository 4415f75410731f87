"""`omgov demo` and `omgov sandbox`: two ways to try the provider with no server."""

import argparse
import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

from airflow_provider_omgov.cli.arguments import Commands
from airflow_provider_omgov.cli.console import Console


def add_commands(commands: Commands) -> None:
    demo = commands.add(
        "demo",
        _demo,
        "see the provider at work, in Airflow on a small lakehouse",
        "Runs the example DAGs in a temporary Airflow, and shows what they wrote. It needs no server.",
        "omgov demo --ui",
    )
    demo.add_argument("--openmetadata", metavar="URL", help="write to this server instead of the sandbox")
    demo.add_argument("--token", metavar="JWT", help="that server's token (default: $OPENMETADATA_TOKEN)")
    demo.add_argument("--clean", action="store_true", help="only remove what the demo made on that server")
    demo.add_argument("--csv", type=_folder, metavar="FOLDER", help="also ingest and sample the CSV files in here")
    demo.add_argument("--ui", action="store_true", help="then leave Airflow's web UI up, on loopback")
    demo.add_argument("--port", type=_port, default=0, help="the web UI's port (default: a free one)")

    sandbox = commands.add(
        "sandbox",
        _sandbox,
        "serve a test double of OpenMetadata",
        "Serves an in-memory test double of OpenMetadata on loopback, and prints its URL and tokens.",
        "omgov sandbox --port 8585",
    )
    sandbox.add_argument("--port", type=_port, default=8585, help="0 picks a free one (default: %(default)s)")
    sandbox.add_argument("--latency-ms", type=float, default=0, metavar="M", help="delay each reply by this long")
    sandbox.add_argument(
        "--version", metavar="V", help="pose as 1.12, 1.13, 2.0, 2.1 or a full version (default: the SDK's)"
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port (0 to 65535)")
    return int(text)


def _folder(text: str) -> Path:
    if not text or not (folder := Path(text).expanduser()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return folder


def _stop_on_signals() -> None:
    """Make SIGINT and SIGTERM unwind as Ctrl-C does. A background job starts out ignoring SIGINT."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)


def _demo(arguments: argparse.Namespace, _: Console) -> int:
    url, token = arguments.openmetadata, arguments.token or os.environ.get("OPENMETADATA_TOKEN", "")
    if url is not None and not (url and token):
        arguments.refuse("--openmetadata needs a URL and a token: set OPENMETADATA_TOKEN, or give --token")
    if not url and (arguments.clean or arguments.token):
        arguments.refuse("--clean and --token need --openmetadata; the sandbox keeps nothing")
    if arguments.clean and (arguments.csv or arguments.ui):
        arguments.refuse("--clean runs nothing, so it takes neither --csv nor --ui")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_REGION="us-east-1")

    from airflow_provider_omgov.common.errors import OmgovError
    from airflow_provider_omgov.demo import command

    _stop_on_signals()
    signal.signal(signal.SIGHUP, signal.default_int_handler)  # Airflow's processes would outlive a closed terminal
    try:
        if arguments.clean:
            command.clean(url, token)
        else:
            command.run(url, token, arguments.csv, arguments.port if arguments.ui else None)
    except OmgovError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _sandbox(arguments: argparse.Namespace, _: Console) -> int:
    from airflow_provider_omgov.common.gc import rare_gc
    from airflow_provider_omgov.sandbox.server import Sandbox

    try:
        sandbox = Sandbox(arguments.port, arguments.latency_ms, version=arguments.version)
    except ValueError as error:
        arguments.refuse(str(error))
    try:
        with contextlib.suppress(KeyboardInterrupt), sandbox:
            _stop_on_signals()
            print(f"This is a test double of OpenMetadata {sandbox.version}, kept in memory. Ctrl-C stops it.")
            print(f"URL:         {sandbox.url}")
            print(f"Bot token:   {sandbox.bot_token}")
            print(f"Admin token: {sandbox.admin_token}", flush=True)
            with rare_gc():
                threading.Event().wait()
    except OSError as error:
        print(f"Cannot listen on port {arguments.port}: {error.strerror}. Choose another with --port.", file=sys.stderr)
        return 1
    return 0
