"""`omgov export`: what people have curated in a service, as rules files."""

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path

from airflow_provider_omgov.cli.arguments import Commands, add_connection, add_format, name
from airflow_provider_omgov.cli.console import Console, Line
from airflow_provider_omgov.cli.reports import show_answer
from airflow_provider_omgov.cli.session import Session


def add_commands(commands: Commands) -> None:
    parser = commands.add(
        "export",
        _export,
        "write what people have curated as rules files",
        "Writes the descriptions, tags, owners and domains that people have set in a service as rules files, "
        "to start a rule set from. It changes nothing in OpenMetadata, and names all that it leaves out.",
        "omgov export lake --out governance/",
    )
    parser.add_argument("service", type=name, metavar="SERVICE", help="the service's name in OpenMetadata")
    about = "where to write the files (default: %(default)s)"
    parser.add_argument("--out", type=name, default="governance", metavar="FOLDER", help=about)
    parser.add_argument("--name", type=name, help="the name of the new rule set (default: SERVICE-curation)")
    parser.add_argument("--force", action="store_true", help="replace files that are already there")
    add_format(parser, ("text", "json"))
    add_connection(parser)


def _export(arguments: argparse.Namespace, console: Console) -> int:
    from airflow_provider_omgov.rules.export import export_service

    with Session(console, arguments.verbose) as session, console.working("reading"):
        export = export_service(session.runner(arguments.conn_id).server, arguments.service, arguments.name)
    files = export.write(Path(arguments.out), overwrite=arguments.force)

    lines: list[Line] = [("heading", f"Left out ({len(export.omitted):,})")] if export.omitted else []
    lines += [("skipped", f"  {it.entity}: {it.what}: {it.why}") for it in export.omitted]
    lines += [("heading", f"Files ({len(files):,})"), *(("created", f"  {it}") for it in files)]
    counts = ", ".join(f"{what}: {count:,}" for what, count in export.counts.items() if count) or "it declares nothing"
    lines += [("", f'Wrote the rule set "{export.name}" ({counts}). Next: omgov plan {shlex.quote(arguments.out)}')]
    omitted = list(map(asdict, export.omitted))
    return show_answer(
        console, lines, name=export.name, files=list(map(str, files)), counts=export.counts, omitted=omitted
    )
