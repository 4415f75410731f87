"""Profiling one large table, beside bare DuckDB queries that have all the machine's memory."""

from urllib.parse import quote

import pytest

from benchmarks import trips
from benchmarks.bench import new_service
from benchmarks.rows import Row, Within, expect


def rows(bench):
    for count in map(bench.sized, (3_000_000, 30_000_000)):
        for name in ("CSV", "Parquet"):
            file = trips.local_file(name.lower(), count)
            bench.ours("IngestTables", service := new_service(), files=file.parent.as_uri())
            (table,) = bench.tables(service)
            measure = bench.ours("ProfileTables", service, files=file.parent.as_uri())
            ours = _latest_profile(bench, table, count)
            peer = bench.script("bare_profile", file, table["id"])
            theirs = _latest_profile(bench, table, count)
            expect("columns whose two profiles agree", len(trips.COLUMNS), map(_agree, ours, theirs))
            work = f"Profile {count:,} rows of {name}"
            yield Row(work, measure, "bare DuckDB", peer, Within(1.2), {"mebibytes": 1024})


def _latest_profile(bench, table, count):
    route = f"/tables/{quote(table['fullyQualifiedName'], safe='')}/tableProfile/latest?includeColumnProfile=true"
    latest = bench.bot.ok("GET", route)
    expect("rows in the profile", count, [latest["profile"]["rowCount"]])
    return [column["profile"] for column in latest["columns"]]


def _agree(ours, theirs):
    """Whether the later profile has the same metrics. A value on the edge of a bin may fall to either side."""
    bins = [it.pop("histogram", {}).get("frequencies", []) for it in (ours, theirs)]
    is_later = theirs.pop("timestamp") > ours.pop("timestamp")
    is_same = ours.pop("name") == theirs.pop("name") and ours == pytest.approx(theirs, rel=1e-9, abs=1e-6)
    return is_later and is_same and bins[0] == pytest.approx(bins[1], rel=1e-3, abs=2)
