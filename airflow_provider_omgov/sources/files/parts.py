"""Tells the parts of a table from whole tables by their names alone, so that no later file can change the answer."""

import re
from urllib.parse import unquote

UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_WRITERS = re.compile(
    r"part-([mr]-)?\d{5}.*|part([-_.]\d+)+"  # Spark, Hadoop; Arrow, Dask
    rf"|(part-|data_|[\d_-]*){UUID}([-_.]c?\d+)*"  # Flink, Arrow, AWS's pandas, StarRocks, Ray
    r"|run-.*-part-([a-z]+-|\d).*"  # Glue
    r"|data_\d{1,3}(_\d+)*"  # DuckDB, Snowflake
    r"|0\d{5,}(_\d+)?(_copy_\d+)?|\d{4}_part_\d+"  # Hive, BigQuery, Polars; Redshift
    r"|\d{8}_\d{6}_\d{5}_[a-z0-9]{5}[-_].*"  # Trino, Athena
    r"|[0-9a-f]{16}-[0-9a-f]{16}_\d+_data\.\d+"  # Impala
    rf"|.*-\d{{4}}(-\d\d){{5}}-{UUID}"  # Firehose
    r"|LOAD0[0-9a-f]{7}"  # AWS's Database Migration Service
    r"|.*\+\d+\+\d{10}"  # Kafka Connect
    r"|\d{10}\.\d+\.[0-9a-f]{10}",  # dlt
    re.IGNORECASE | re.DOTALL,
)
_NUMBERED = re.compile(rf"(part|data|file|chunk|batch|shard)?[\W_]*(\d[\W\d_]*(of-\d+)?|{UUID})", re.IGNORECASE)
_DATE = re.compile(r"(19|20)\d\d([-_]?\d\d){0,3}")
_EXTENSION = re.compile(r"[a-z][a-z0-9]*", re.IGNORECASE)


def folder_of_part(path: str, root: str, *, merges: bool) -> str | None:
    """The folder of the table that the file at `root + path` is a part of, or None if it is a table by itself.

    Where the format `merges` parts with different columns, a number or a date makes a part too, alone or after the
    folder's name. So does the folder's name, or `data`, in a folder of a date.
    """
    *steps, name = path.split("/")
    depth = _depth_of_table(steps)
    folder, stem = (root + "/".join(steps[:depth])).rstrip("/"), _stem(name)
    if any("=" in step for step in steps[depth:]) or _WRITERS.fullmatch(stem):
        return folder
    table = folder.rpartition("/")[2]
    is_dated = depth < len(steps) and stem in (table, "data")
    is_numbered = _NUMBERED.fullmatch(stem) or _NUMBERED.fullmatch(stem.removeprefix(table))
    return folder if merges and (is_dated or is_numbered) else None


def _depth_of_table(steps: list[str]) -> int:
    """How many of a part's folders are left without those at the end that divide a table: `day=1`, or `2024/01/31`."""
    depth = len(steps)
    for index, step in reversed(list(enumerate(steps))):
        if "=" in step[1:] or _DATE.fullmatch(step):
            depth = index
        elif not (step.isdecimal() and len(step) <= 2):  # a month, a day or an hour
            break
    return depth


def _stem(name: str) -> str:
    """A name without its last two extensions, as in `.snappy.parquet` or `.json.gz`."""
    for _ in range(2):
        stem, dot, extension = name.rpartition(".")
        name = stem if dot and _EXTENSION.fullmatch(extension) and len(extension) < 8 else name
    return name


def partition_of(key: str, folder: str) -> dict[str, str]:
    """The `name=value` folders between a table's folder and one of its parts. A null is an empty text."""
    pairs = (step.partition("=") for step in key[len(folder) :].split("/")[:-1])
    return {
        unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }
