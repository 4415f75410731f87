"""Sorts a listing's files into tables by their keys. It opens none of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate

from airflow_provider_omgov.sources.files.formats import format_of
from airflow_provider_omgov.sources.files.parts import folder_of_part
from airflow_provider_omgov.sources.files.table_formats import DELTA, folders_above, logged_folders
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.source import FileSource, workbook_of

_BOOKKEEPING = re.compile(r"|_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|\..*\.crc|.*\$folder\$", re.DOTALL)
"""Matches what writers leave beside a table, and the empty objects that stand for folders."""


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
        unseen = [f"{key}v0.metadata.json" for key in unreadable if key.endswith("/")]  # it may be a table's log
        self._logged = logged_folders([*(it.key for it in found), *unseen])
        self._unlisted = tuple(f"{key.rstrip('/')}/" for key in unreadable)
        self.failures = {key: reason for key, reason in unreadable.items() if self._needs(key)}
        # A folder that lacks some of its parts is not listed at all.
        self._partial = {self._table_of(f"{key}part-0" if key.endswith("/") else key) for key in self.failures}

        self.tables: dict[str, list[File]] = defaultdict(list)
        """The files of each selected table, by its path."""
        self.left_out: list[File] = []
        """The files that the globs select, and that are in no table."""
        self._taken: set[str] = set()
        for file in found:
            if (table := self._table_of(file.key)) is None:
                self.left_out += [file] * self._is_left_out(file.key)
            elif table not in self._partial and self._selects(table, file.key):
                self.tables[table].append(file)
            if format_of(file.key) or table is not None or "_temporary/" in file.key:
                self._taken.update((file.key, *folders_above(file.key)))

    def key_of(self, path: str) -> str:
        return path or self._bucket

    def is_delta(self, path: str) -> bool:
        return self._logged.get(path) == DELTA

    def other_tables(self) -> dict[str, str]:
        """The format of each selected table that has a log and is not read, by its key."""
        unread = {self.key_of(path): kind for path, kind in self._logged.items() if path not in self.tables}
        return {key: kind for key, kind in unread.items() if self._source.selects(key) and key not in self._partial}

    def is_gone(self, key: str) -> bool:
        """Whether a table with this key would be this source's, and no file is left that it could have been made of."""
        path = workbook_of(key) or ("" if key == self._bucket and not self._root and key not in self._taken else key)
        is_seen = self._reaches(f"{path}/" if path else "") and not f"{path}/".startswith(self._unlisted)
        if not is_seen or self._is_hidden(path) or path in self._taken or path in self._partial:
            return False
        could_be_folder = self._source.finds_folders or self._named_folder(f"{path}/") == path
        is_ours = format_ in self._formats if (format_ := format_of(path)) else could_be_folder
        return is_ours and self._source.selects(key)

    def _table_of(self, key: str) -> str | None:
        """The path of the table that a file is, or is a part of, whatever the globs say."""
        name, format_ = key.rpartition("/")[2], format_of(key)
        if format_ not in ("csv", "excel") and (folder := self._logged_folder(key)) is not None:
            return folder if self.is_delta(folder) and "delta" in self._formats else None
        if _BOOKKEEPING.fullmatch(name) or self._is_hidden(key) or (format_ and format_ not in self._formats):
            return None
        if key == self._path or format_ == "excel":
            return key if format_ else None
        if not format_ and "." in name:
            return None
        if (folder := self._named_folder(key)) is not None:
            return None if _has_marker(key[len(folder) :]) else folder
        if self._source.finds_folders:
            folder = folder_of_part(key[len(self._root) :], self._root, merges=format_ not in ("csv", None))
        return key if folder is None and format_ else folder

    def _selects(self, table: str, key: str) -> bool:
        """Whether the globs select a table's file. `include` is about tables, and `exclude` about parts too."""
        if format_of(table) == "excel" and key == table:  # `include` may name its sheets alone
            return self._source.may_select_sheets_of(key)
        is_excluded_part = not self.is_delta(table) and matches(key, self._source.exclude)
        return self._source.selects(self.key_of(table)) and not is_excluded_part

    def _is_left_out(self, key: str) -> bool:
        return self._source.selects(key) and not _BOOKKEEPING.fullmatch(key.rpartition("/")[2])

    def _needs(self, key: str) -> bool:
        """Whether a file, or the files in a folder that ends in a slash, could be selected."""
        if not key.endswith("/"):
            return (table := self._table_of(key)) is not None and self._selects(table, key)
        if (folder := self._logged_folder(key)) is not None or (folder := self._named_folder(key)) is not None:
            return self._selects(folder, key)
        return self._reaches(key) and not self._is_hidden(key) and not matches(key, self._source.exclude)

    def _reaches(self, key: str) -> bool:
        return key == self._path or key.startswith(self._root)

    def _is_hidden(self, key: str) -> bool:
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
