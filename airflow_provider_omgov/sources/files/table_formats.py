"""Finds the folders in which a log says which files count. Read as loose files, they would show deleted rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

DELTA = "Delta"
_MARKS = {  # Delta is last, so that it wins where a table has two kinds of log
    "Hive ACID": r"([^/]+=[^/]*/)*(base_\d{7}|(delete_)?delta_\d{7}_\d{7})[^/]*/.*",
    "Paimon": r"snapshot/snapshot-\d+",
    "Hudi": r"\.hoodie/.*",
    "Iceberg": r"metadata/(v?[\da-f][^/]*\.metadata\.json(\.gz)?|snap-\d[^/]*\.avro|version-hint\.text)",
    DELTA: r"_delta_log/.*",
}
_PATTERNS = {kind: re.compile(rf"(?P<folder>.*?/)??(?:{mark})", re.DOTALL) for kind, mark in _MARKS.items()}
_ANY_MARK = re.compile(r"delta_|base_|snapshot/|\.hoodie/|metadata/")
LOG_FOLDERS = ("_delta_log/", "metadata/", ".hoodie/")


def logged_folders(keys: Iterable[str]) -> dict[str, str]:
    """The table format of each such folder that these keys show."""
    marked = list(filter(_ANY_MARK.search, keys))
    return {
        (found["folder"] or "").rstrip("/"): kind
        for kind, pattern in _PATTERNS.items()
        for found in filter(None, map(pattern.fullmatch, marked))
    }


def folders_above(key: str) -> Iterator[str]:
    """The folders that hold a key, from the nearest to the bucket's own, which is empty."""
    while key:
        yield (key := key.rpartition("/")[0])


def enclosing_table(uri: str, keys_in: Callable[[str], Iterable[str]]) -> Mapping[str, str]:
    """The URI and format of the nearest such table above a file or folder. `keys_in` lists the URI of a folder."""
    scheme, _, path = uri.rstrip("/").partition("://")
    for folder in filter(None, folders_above(path)):
        keys = (log + key for log in LOG_FOLDERS for key in keys_in(f"{scheme}://{folder}/{log}"))
        if kind := logged_folders(keys).get(""):
            return {f"{scheme}://{folder}": kind}
    return {}
