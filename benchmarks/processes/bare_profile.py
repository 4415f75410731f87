"""The same metrics by Arrow and DuckDB alone, with all rows in memory. Prints as our_scan.py does."""

import math
import os
import sys
import time

import duckdb
from pyarrow import csv, fs

bucket = fs.S3FileSystem(endpoint_override=os.environ["S3_ENDPOINT"])

started = time.monotonic()
with bucket.open_input_stream(sys.argv[1].removeprefix("s3://")) as file:
    rows = csv.read_csv(file)


def one(query):
    return duckdb.sql(query).fetchall()[0]


distinct_counts = []
for name, kind in zip(rows.column_names, map(str, rows.schema.types), strict=True):
    duckdb.register("t", rows.select([name]).rename_columns(["x"]))
    groups = "SELECT count(*) AS times FROM t WHERE x IS NOT NULL GROUP BY x"
    distinct_counts.append(one(f"SELECT count(*), count(*) FILTER (times = 1) FROM ({groups})")[0])
    if kind == "string":
        one("SELECT count(x), min(length(x)), max(length(x)), avg(length(x)) FROM t")
    elif kind.startswith("timestamp"):
        one("SELECT count(x), min(x), max(x) FROM t")
    else:
        count, least, greatest, (first, _, third), *_ = one(
            "SELECT count(x), min(x), max(x), quantile_cont(x, [0.25, 0.5, 0.75]), fsum(x), stddev_pop(x) FROM t"
        )
        width = 2 * (third - first) * count ** (-1 / 3)
        if (greatest - least) / width > 100:
            width = (greatest - least) / math.ceil(math.log2(count) + 1)
        duckdb.sql(f"SELECT floor((x - {least}) / {width}), count(x) FROM t GROUP BY ALL").fetchall()
print(len(rows), *distinct_counts, time.monotonic() - started)
