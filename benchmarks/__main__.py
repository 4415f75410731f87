"""Runs the works and prints a row for each, as it ends. A missed target shows in its row, and fails nothing."""

import argparse
import os
import pkgutil
import tempfile
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from benchmarks import works
from benchmarks.bench import Bench, sandbox

WORKS = {it.name: import_module(f"{works.__name__}.{it.name}") for it in pkgutil.iter_modules(works.__path__)}


def main():
    usual = [name for name, work in WORKS.items() if not getattr(work, "ONLY_ON_REQUEST", False)]
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description="Time each job beside its peer.")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=usual)
    parser.add_argument("--size", type=float, default=1, help="the share of the published sizes to run, such as 0.2")
    arguments = parser.parse_args()
    if arguments.size <= 0:
        parser.error("--size must be above 0")

    print("| Work | Ours | Beside | Result |\n|---|---|---|---|", flush=True)
    for work in map(WORKS.get, arguments.only):
        url = None if getattr(work, "ONLY_ON_SANDBOX", False) else os.environ.get("OPENMETADATA_URL")
        with tempfile.TemporaryDirectory() as folder, nullcontext(url) if url else sandbox() as server:
            for row in work.rows(Bench.on(server, Path(folder), arguments.size)):
                print(row, flush=True)


main()
