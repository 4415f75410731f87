"""Sorts a listing's files into tables by their keys. It opens none of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.formats import format_of, is_bare_gzip, unpacked
from airflow_provider_omgov.sources.files.parts import folder_of_part
from airflow_provider_omgov.sources.files.table_formats import (
    DELTA,
    folders_above,
    is_delta_file,
    is_iceberg_data,
    logged_folders,
)
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.source import FileSource

_BOOKKEEPING = re.compile(r"|_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|\..*\.crc|.*\$folder\$", re.DOTALL)
"""Matches the names of what writers leave beside a table, and of the empty objects that stand for folders."""
_WRITE_UNDER_WAY = re.compile(r"/(_temporary/|__magic[^/]*/|\.(spark|hive)-staging|_started_|\.[^/]*\.inprogress)")


class Layout:
    """Which files make which table. A table's *path* is the key of its file or its folder."""

    def __init__(
        self, source: FileSource, bucket: str, path: str, files: Iterable[File], unreadable: Mapping[str, str]
    ) -> None:
        """`path` is the source's own file or folder, and `unreadable` says why a key could not be listed."""
        self._source, self._bucket, self._path = source, bucket, path.rstrip("/")
        self._root = f"{self._path}/" if self._path else ""  # so that "data" leaves "data-old" alone
        self._formats = source.format_names()
        found = sorted((it for it in files if self._reaches(it.key)), key=lambda it: it.key)
        self._logged = self._find_logs(found, unreadable) if source.finds_folders else {}
        self._unlisted = tuple(f"{key.rstrip('/')}/" for key in unreadable)
        self.failures: dict[str, str | ContentError] = {key: why for key, why in unreadable.items() if self._needs(key)}
        self._incomplete = set(map(self._table_lacking, self.failures))

        self.tables: dict[str, list[File]] = defaultdict(list)
        """The files of each selected table, by its path. A table that lacks some is not among them."""
        self.left_out: list[File] = []
        """The files that the globs select, and that are in no table."""
        self._occupied: set[str] = set()
        """The keys of the files that hold rows, or soon will, and of the folders above them."""
        for file in found:
            self._place(file)
        for file in found if source.finds_folders else ():
            self._refuse_if_packed_part(file.key)

    def key_of(self, path: str) -> str:
        return path or self._bucket

    def is_delta(self, path: str) -> bool:
        return self._logged.get(path) == DELTA

    def other_tables(self) -> dict[str, str]:
        """The format of each selected table that has a log and is not read, by its key."""
        unread = self._logged.keys() - self.tables.keys() - self._incomplete
        emptied = {path for path in unread if self.is_delta(path) and path not in self._occupied}
        kinds = {self.key_of(path): self._logged[path] for path in sorted(unread - emptied)}
        return {key: kind for key, kind in kinds.items() if self._source.selects(key)}

    def is_gone(self, key: str) -> bool:
        """Whether the source could have a file or folder of this key as a table, and sees nothing of one there."""
        path = "" if key == self._bucket and not self._root and key not in self._occupied else key
        is_seen = self._reaches(path) and not f"{path}/".startswith(self._unlisted) and not self._is_hidden(path)
        if not is_seen or path in self._occupied or path in self._incomplete:
            return False
        return self._source.finds_folders or path in (self._table_of(path), self._named_folder(f"{path}/"))

    def _find_logs(self, files: Iterable[File], unreadable: Iterable[str]) -> dict[str, str]:
        unseen = [f"{key}v0.metadata.json" for key in unreadable if key.endswith("/")]  # it may be a table's log
        found = logged_folders([*(it.key for it in files), *unseen])
        return {folder: kind for folder, kind in found.items() if not self._is_hidden(f"{folder}/")}

    def _place(self, file: File) -> None:
        key, table = file.key, self._table_of(file.key)
        if table is None:
            if self._source.selects(key) and not _BOOKKEEPING.fullmatch(key.rpartition("/")[2]):
                self.left_out.append(file)
        elif table not in self._incomplete and self._selects(table, key):
            self.tables[table].append(file)
        if table is not None or self._is_unread_data(key) or _WRITE_UNDER_WAY.search(f"/{key}"):
            self._occupied.add(key)
            if key.rpartition("/")[0] not in self._occupied:
                self._occupied.update(folders_above(key))

    def _is_unread_data(self, key: str) -> bool:
        """Whether a file that is in no table here holds rows all the same."""
        name = key.rpartition("/")[2]
        if format_of(key) or unpacked(key):
            return True
        return "." not in name and not _BOOKKEEPING.fullmatch(name) and self._logged_folder(key) is not None

    def _refuse_if_packed_part(self, key: str) -> None:
        """Fail a folder that has a part in a compression which is not read. Without it, its rows would be too few."""
        if not (plain := unpacked(key)) or (table := self._table_of(plain)) in (None, plain):
            return
        if table in self.tables and not self.is_delta(table) and self._selects(table, key):
            del self.tables[table]
            self.failures[self.key_of(table)] = ContentError(
                f"its part {key} is in a compression that is not read; gzip it instead, or exclude it"
            )

    def _table_of(self, key: str) -> str | None:
        """The path of the table that a file is, or is a part of, whatever the globs say."""
        name, format_ = key.rpartition("/")[2], format_of(key)
        if (folder := self._logged_folder(key)) is not None and format_ not in ("csv", "excel"):
            is_read = self.is_delta(folder) and "delta" in self._formats and self._reaches(folder)
            return folder if is_read and is_delta_file(key[len(folder) :].lstrip("/")) else None
        if not self._may_hold_rows(name, format_) or _BOOKKEEPING.fullmatch(name) or self._is_hidden(key):
            return None
        alone = key if format_ else None
        if key == self._path or format_ == "excel" or folder is not None:
            return alone
        if (folder := self._named_folder(key)) is not None:
            return None if _has_marker(key[len(folder) :]) else folder
        if not self._source.finds_folders:
            return alone
        if is_iceberg_data(name):
            return None
        folder = folder_of_part(key[len(self._root) :], self._root, merges=format_ not in ("csv", None))
        return alone if folder is None else folder

    def _may_hold_rows(self, name: str, format_: str | None) -> bool:
        if format_ is None:
            return "." not in name  # Hive's 000000_0
        return format_ in self._formats or ("json" in self._formats and is_bare_gzip(name))

    def _table_lacking(self, key: str) -> str | None:
        """The path of the table that would have a file, or the parts in a folder that ends in a slash."""
        if not key.endswith("/"):
            return self._table_of(key)
        return self._table_of(f"{key}part-0") if (folder := self._logged_folder(key)) is None else folder

    def _selects(self, table: str, key: str) -> bool:
        """Whether the globs select a table's file. `include` is about tables, and `exclude` about parts too."""
        if key == table and format_of(key) == "excel":  # `include` may name its sheets alone
            return self._source.may_select_sheets_of(key)
        is_excluded_part = not self.is_delta(table) and matches(key, self._source.exclude)
        return self._source.selects(self.key_of(table)) and not is_excluded_part

    def _needs(self, key: str) -> bool:
        """Whether a file, or the files in a folder that ends in a slash, could be selected."""
        if key.endswith("/") and self._logged_folder(key) is None and self._named_folder(key) is None:
            return self._reaches(key) and not self._is_hidden(key) and not matches(key, self._source.exclude)
        return self._reaches(key) and (table := self._table_lacking(key)) is not None and self._selects(table, key)

    def _reaches(self, key: str) -> bool:
        return key == self._path or key.startswith(self._root)

    def _is_hidden(self, key: str) -> bool:
        """Whether a name below the source's folder says to pass over it. `~$` starts Excel's lock files."""
        path = f"/{key[len(self._root) :]}"
        return "/." in path or (self._source.finds_folders and (_has_marker(path) or "/~$" in path))

    def _logged_folder(self, key: str) -> str | None:
        return next(filter(self._logged.__contains__, folders_above(key)), None) if self._logged else None

    def _named_folder(self, key: str) -> str | None:
        """The outermost folder of the key that `folders` matches. `*` also matches the partitions inside it."""
        if not self._source.folders:
            return None
        folders = accumulate(key.split("/")[:-1], lambda parent, name: f"{parent}/{name}")
        return next((f for f in folders if f"{f}/".startswith(self._root) and self._source.names_folder(f)), None)


def _has_marker(path: str) -> bool:
    """Whether a step starts with an underscore, which tells Hadoop's readers to pass over it."""
    *steps, name = path.split("/")
    return name.startswith("_") or any(step.startswith("_") and "=" not in step for step in steps)
