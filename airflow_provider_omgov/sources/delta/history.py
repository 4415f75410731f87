"""What a table's newest commits did to its rows, and when the rows that are left were written."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from airflow_provider_omgov.sources.delta.actions import Actions, DataFile
from airflow_provider_omgov.sources.delta.log import Log
from airflow_provider_omgov.sources.tables import Commit

MOST_COMMITS = 1000
_WRITE_NO_ROWS = ("DELETE", "RESTORE", "CLONE", "CONVERT")
_COPIED = ("numCopiedRows", "numTargetRowsCopied", "num_copied_rows", "num_target_rows_copied")
_Partition = frozenset[tuple[str, str | None]]


class _Rows:
    """The rows that one commit put in one partition, as runs of (time written, count), oldest first.

    The log does not say which of them leave later, so the newest are taken to go first: freshness is never overstated.
    """

    def __init__(self, runs: list[tuple[int, int]]) -> None:
        self._runs = runs
        self.left = 0
        """How many are still in the files that they were put in."""

    def newest(self, count: int) -> list[tuple[int, int]]:
        return _between(self._runs, self.left - count, self.left)


class History:
    """Follows the last `length` commits. A file from before them has no known time, which is 0 here."""

    def __init__(self, log: Log, length: int) -> None:
        self._log, self._first = log, max(log.oldest, log.version + 1 - length)
        self.commits: list[Commit] = []
        """Those that inserted or deleted a known number of rows, oldest first."""
        self._live: dict[str, DataFile] = {}
        self._rows: dict[str, _Rows] = {}
        for commit in log.commits_from(self._first):
            self._apply(commit)

    def newest_write(self) -> int | None:
        return max((at for rows in set(self._rows.values()) for at, _ in rows.newest(1)), default=0) or None

    def _apply(self, commit: Actions) -> None:
        info = commit.info
        at = int(info.get("inCommitTimestamp") or info.get("timestamp") or commit.file.modified)
        removed, copied = {file.path: self._counted(file) for file in commit.removed}, _copied_rows(info)
        inserted, deleted = _changed_rows(commit.added, removed, copied)
        if inserted is not None and deleted is not None and (inserted or deleted):
            self.commits.append(Commit(at=at, inserted=inserted, deleted=deleted))

        moved = self._remove(removed.values(), {file.path for file in commit.added})
        new: dict[_Partition, list[DataFile]] = defaultdict(list)
        for file in commit.added:
            if file.path not in self._rows and file.path not in removed and info.get("operation") != "RESTORE":
                new[_partition(file)].append(file)
        writes = inserted != 0 and info.get("operation") not in _WRITE_NO_ROWS
        for partition, files in new.items():
            count = sum(map(_weight, files))
            fresh = min(count, max(count - copied, 1)) if writes else 0
            rows = _Rows([*_survivors(moved[partition], count - fresh, all_stay=deleted == 0), (at, fresh)])
            self._rows |= {file.path: rows for file in files}
        for file in commit.added:
            if file.path in self._rows:
                replaced = self._live.get(file.path)
                self._rows[file.path].left += _weight(file) - (_weight(replaced) if replaced else 0)
            self._live[file.path] = file

    def _remove(self, files: Iterable[DataFile], added: set[str]) -> dict[_Partition, list[tuple[int, int]]]:
        """Take files out. Returns the rows of those that are not added again, as they may have been copied."""
        moved: dict[_Partition, list[tuple[int, int]]] = defaultdict(list)
        for removed in files:
            file = self._live.pop(removed.path, removed)
            runs = [(0, _weight(file))]
            if rows := self._rows.get(file.path):
                runs = rows.newest(_weight(file))
                rows.left -= _weight(file)
            if file.path not in added:
                moved[_partition(file)] += runs
        return moved

    def _counted(self, file: DataFile) -> DataFile:
        """A removed file with its row count, which many writers give only where they add it."""
        if file.stored_rows is not None or not file.changes_data:
            return file
        added = self._live.get(file.path)
        return replace(file, stored_rows=added.stored_rows if added else self._earlier_rows.get(file.path))

    @cached_property
    def _earlier_rows(self) -> dict[str, int | None]:
        checkpoint = min((it for it in self._log.checkpoints if it >= self._first - 1), default=None)
        return {} if checkpoint is None else {it.path: it.stored_rows for it in self._log.live_files(checkpoint)}


def _partition(file: DataFile) -> _Partition:
    return frozenset(file.partition.items())


def _weight(file: DataFile) -> int:
    return 1 if file.rows is None else file.rows


def _survivors(moved: list[tuple[int, int]], count: int, *, all_stay: bool) -> list[tuple[int, int]]:
    """The `count` rows that were copied. They are the oldest, unless none was deleted: a count may be unknown."""
    by_time: Counter[int] = Counter()
    for at, rows in moved:
        by_time[at] += rows
    total = by_time.total()
    end = total if all_stay else min(count, total)
    return [(0, max(0, count - total)), *_between(sorted(by_time.items()), end - count, end)]


def _between(runs: Iterable[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """The rows from one position up to another."""
    found, position = [], 0
    for at, count in runs:
        if (inside := min(position + count, end) - max(position, start)) > 0:
            found.append((at, inside))
        position += count
    return found


def _changed_rows(
    added: Iterable[DataFile], removed: Mapping[str, DataFile], copied: int
) -> tuple[int | None, int | None]:
    """The rows that a commit inserted and deleted, or None where a file has no count. An update is one of each."""
    new = {file.path: file for file in added if file.changes_data}
    old = {path: file for path, file in removed.items() if file.changes_data}
    by_vectors = [new[path].deleted_rows - old[path].deleted_rows for path in new.keys() & old.keys()]
    inserted = [new[path].rows for path in new.keys() - old.keys()] + [-rows for rows in by_vectors if rows < 0]
    deleted = [old[path].rows for path in old.keys() - new.keys()] + [rows for rows in by_vectors if rows > 0]
    return _total(inserted, copied), _total(deleted, copied)


def _total(counts: list[int | None], copied: int) -> int | None:
    return None if None in counts else max(0, sum(filter(None, counts)) - copied)


def _copied_rows(info: Mapping[str, Any]) -> int:
    """The rows that were only rewritten, because others in their files changed."""
    metrics = info.get("operationMetrics") or {}
    return next((int(metrics[name]) for name in _COPIED if metrics.get(name)), 0)
