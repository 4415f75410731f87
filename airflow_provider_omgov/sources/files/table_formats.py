"""Finds the folders in which a log says which files count. Read as loose files, they would show deleted rows."""

import re
from collections.abc import Callable, Iterable, Iterator

from airflow_provider_omgov.sources.files.parts import UUID

DELTA = "Delta"
DELTA_LOG = "_delta_log/"
_MARKS = {  # Delta is last, so that it wins where a table has two kinds of log
    "Hive ACID": r"(base_\d{7}|(delete_)?delta_\d{7}_\d{7})[^/]*/",
    "Paimon": r"snapshot/snapshot-\d+$",
    "Hudi": r"\.hoodie/",
    "Iceberg": rf"metadata/((v\d+|(\d+-)?{UUID})(\.gz)?\.metadata\.json(\.gz)?|snap-\d[^/]*\.avro|version-hint\.text)$",
    DELTA: DELTA_LOG,
}
_PATTERNS = {kind: re.compile(f"/{mark}") for kind, mark in _MARKS.items()}
_LOG_FOLDERS = (DELTA_LOG, "metadata/", ".hoodie/")
_ICEBERG_DATA = re.compile(rf"\d{{5}}-\d+-{UUID}(-\d+)*(-deletes)?\.(parquet|orc|avro)")


def logged_folders(keys: Iterable[str]) -> dict[str, str]:
    """The table format of each such folder that these keys show."""
    paths, found = [f"/{key}" for key in keys], {}
    for kind, pattern in _PATTERNS.items():
        for mark in filter(None, map(pattern.search, paths)):
            steps = mark.string[1 : mark.start()].split("/")
            while kind == "Hive ACID" and steps and "=" in steps[-1]:  # each partition has its own marks
                steps.pop()
            found["/".join(steps)] = kind
    return found


def is_iceberg_data(name: str) -> bool:
    """Whether Iceberg's writers gave a file its name. The table's metadata may be elsewhere, or not written yet."""
    return bool(_ICEBERG_DATA.fullmatch(name))


def is_delta_file(path: str) -> bool:
    """Whether a file, by its path in a Delta table's folder, is of the log, the data or the deletion vectors."""
    return path.endswith((".parquet", ".bin")) or (path.startswith(DELTA_LOG) and not path.endswith("/"))


def folders_above(key: str) -> Iterator[str]:
    """The folders that hold a key, from the nearest to the bucket's own, which is empty."""
    while key:
        yield (key := key.rpartition("/")[0])


def enclosing_table(uri: str, keys_in: Callable[[str], Iterable[str]]) -> tuple[str, str] | None:
    """The URI and format of the nearest such table above a file or folder. `keys_in` lists the URI of a folder."""
    scheme, _, path = uri.rstrip("/").partition("://")
    for folder in filter(None, folders_above(path)):
        keys = (log + key for log in _LOG_FOLDERS for key in keys_in(f"{scheme}://{folder}/{log}"))
        if kind := logged_folders(keys).get(""):
            return f"{scheme}://{folder}", kind
    return None
