"""Tells the parts of a table from whole tables by their names alone, so that no later file can change the answer."""

import re
from urllib.parse import unquote

_ID = r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_WRITERS = re.compile(
    r"part[-_.]?([mr]-)?\d.*"  # Spark, Hadoop, Arrow, Dask, Flink
    r"|(run-.*-part-|data_)\d.*|run-.*-part-[a-z]+-\d.*"  # Glue, DuckDB, Snowflake
    r"|0\d{3,}(_\d+|_part_\d+|_copy_\d+)*"  # Hive, Redshift, BigQuery, Polars
    r"|\d{8}_\d{6}_\d{5}_[a-z0-9]{5}[-_].*"  # Trino, Athena
    rf"|([\d_-]*|part-){_ID}([-_.]\d+|[-_.]c\d+)*",
    re.IGNORECASE | re.DOTALL,
)
_EXTENSIONS = re.compile(r"(\.[a-z][a-z0-9]*)+$", re.IGNORECASE)
_COUNTED = re.compile(rf"(part|data|file|chunk|batch|shard)?[\W_]*\d[\W\d_]*|.*{_ID}.*", re.IGNORECASE | re.DOTALL)
_DATE = re.compile(r"(19|20)\d\d([-_]?\d\d){0,3}")


def folder_of_part(path: str, root: str, *, merges: bool) -> str | None:
    """The folder of the table that the file at `root + path` is a part of, or None if it is a table by itself.

    Where the format `merges` parts with different columns, any name that is only a number or a date makes a part.
    """
    *steps, name = path.split("/")
    depth = len(steps)
    for index in reversed(range(len(steps))):
        if "=" in steps[index][1:] or _DATE.fullmatch(steps[index]):
            depth = index
        elif not (steps[index].isdecimal() and len(steps[index]) <= 2):  # a month, a day or an hour
            break
    folder = (root + "/".join(steps[:depth])).rstrip("/")
    stem = _EXTENSIONS.sub("", name)
    is_counted = merges and _COUNTED.fullmatch(stem.removeprefix(folder.rpartition("/")[2]) or stem)
    is_partitioned = any("=" in step for step in steps[depth:])
    return folder if is_partitioned or is_counted or _WRITERS.fullmatch(stem) else None


def partition_of(key: str, folder: str) -> dict[str, str]:
    """The `name=value` folders between a table's folder and one of its parts. A null is an empty text."""
    pairs = (step.partition("=") for step in key[len(folder) :].split("/")[:-1])
    return {
        unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }
