"""What a table's newest commits did to its rows, and when the rows that are left were written."""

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


class History:
    """Replays the last `length` commits. A file from before them has no known time, which is 0 here."""

    def __init__(self, log: Log, length: int) -> None:
        self._log, self._first = log, max(log.oldest, log.version + 1 - length)
        self.commits: list[Commit] = []
        """Those that inserted or deleted a known number of rows, oldest first."""
        self._live: dict[str, DataFile] = {}
        self._written: dict[str, int] = {}
        for commit in log.commits_from(self._first):
            self._apply(commit)

    def newest_write(self) -> int | None:
        return max((self._written[path] for path, file in self._live.items() if file.rows != 0), default=0) or None

    def _apply(self, commit: Actions) -> None:
        info = commit.single.get("commitInfo", {})
        at = int(info.get("inCommitTimestamp") or info.get("timestamp") or commit.file.modified)
        removed = {file.path: self._counted(file) if file.changes_data else file for file in commit.removed}
        inserted, deleted = _changed_rows(commit.added, removed, _copied_rows(info))
        if inserted is not None and deleted is not None and (inserted or deleted):
            self.commits.append(Commit(at=at, inserted=inserted, deleted=deleted))

        if inserted == 0 or info.get("operation") in _WRITE_NO_ROWS:
            at = self._newest_survivor(removed.values(), deleted)
        for path in removed:
            self._live.pop(path, None)
        for file in commit.added:
            self._live[file.path] = file
            is_old = file.path in removed or info.get("operation") == "RESTORE"
            self._written.setdefault(file.path, 0 if is_old else at)

    def _newest_survivor(self, removed: Iterable[DataFile], deleted: int | None) -> int:
        """When the newest rows were written of which some must have been copied, as too few were deleted."""
        rows = 0
        for file in sorted(removed, key=lambda file: -self._written.get(file.path, 0)):
            rows += file.rows or 0
            if deleted == 0 or (deleted is not None and rows > deleted):
                return self._written.get(file.path, 0)
        return 0

    def _counted(self, file: DataFile) -> DataFile:
        """A removed file with its row count, which many writers give only where they add it."""
        if file.stored_rows is not None:
            return file
        added = self._live.get(file.path)
        return replace(file, stored_rows=added.stored_rows if added else self._earlier_rows.get(file.path))

    @cached_property
    def _earlier_rows(self) -> dict[str, int | None]:
        checkpoint = min((it for it in self._log.checkpoints if it >= self._first - 1), default=-1)
        return {file.path: file.stored_rows for file in self._log.files_in(checkpoint)}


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
