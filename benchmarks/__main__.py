"""Runs the works and prints a row for each, as it ends. A missed target shows in its row, and fails nothing."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import estate, feeds, works
from benchmarks.bench import Bench, server

WORKS = {
    work.__name__: work
    for work in (
        *(works.iceberg, works.csv, works.profile, works.tags, works.parse),
        *(estate.estate, feeds.reports, feeds.glossary),
    )
}
POD_MEBIBYTES = 1024


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description="Time each job beside its peer.")
    parser.add_argument("--peers", type=Path, required=True, help="the Python that has OpenMetadata's connectors")
    parser.add_argument("--sandbox", required=True, help="the omgov command whose sandbox matches those connectors")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--stock-profiler", action="store_true", help="run it too, although it is very slow")
    parser.add_argument("--scale", type=int, default=1, metavar="N", help="run ours alone, at 1 and N times the size")
    arguments = parser.parse_args()
    if os.environ.get("OPENMETADATA_URL") and not os.environ.get("OPENMETADATA_TOKEN"):
        parser.error("OPENMETADATA_URL needs a bot's token in OPENMETADATA_TOKEN")
    if arguments.scale < 1:
        parser.error("--scale must be 1 or more")

    print("| Work | Ours | Peer | Result |\n|---|---|---|---|", flush=True)
    for name in arguments.only:
        work = partial(works.profile, stock=arguments.stock_profiler) if name == "profile" else WORKS[name]
        with tempfile.TemporaryDirectory() as folder, server(arguments.sandbox) as bot:
            bench = Bench(bot, arguments.peers.absolute(), Path(folder))
            if arguments.scale == 1:
                lines = map(_against_peer, work(bench, 1, peers=True))
            else:
                small, large = list(work(bench, 1, peers=False)), work(bench, arguments.scale, peers=False)
                lines = map(partial(_against_itself, arguments.scale), small, large)
            for cells in lines:
                print(f"| {' | '.join(cells)} |", flush=True)


def _against_peer(row):
    results = _limits(row.ours, row.limits)
    if row.peer:
        speed = row.peer.seconds / row.ours.seconds
        target = _verdict(f", target {row.speed:.3g}×", speed >= row.speed) if row.speed else ""
        results.insert(0, f"{speed:.3g}× as fast{target}")
    return row.work, _shown(row.ours), f"{row.peer_name}: {_shown(row.peer)}", "; ".join(results)


def _against_itself(scale, small, large):
    growth = large.ours.seconds / small.ours.seconds
    results = [_verdict(f"{growth:.1f}× the time", growth <= scale)]
    results.append(f"{large.ours.cpu_seconds / small.ours.cpu_seconds:.1f}× the CPU")
    results += _limits(large.ours, {"mebibytes": POD_MEBIBYTES, **large.limits})
    return f"{large.work}, {scale}×", _shown(large.ours), f"ours at 1×: {_shown(small.ours)}", "; ".join(results)


def _limits(measure, limits):
    return [_verdict(f"at most {most} {name}", getattr(measure, name) <= most) for name, most in limits.items()]


def _verdict(target, is_met):
    return f"{target}: {'met' if is_met else '**missed**'}"


def _shown(measure):
    if measure is None:
        return "not run"
    parts = [
        f"{measure.seconds:.3g} s" if measure.seconds < 100 else f"{measure.seconds:.0f} s",
        measure.cpu_seconds and f"{measure.cpu_seconds:.1f} s of CPU",
        measure.requests and f"{measure.requests} requests",
        measure.mebibytes and f"{measure.mebibytes:.0f} MiB",
    ]
    return ", ".join(filter(None, parts))


main()
