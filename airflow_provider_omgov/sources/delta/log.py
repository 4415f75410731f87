"""Which of a log's files give the table's state, and what `deltalake` makes of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from urllib.parse import unquote

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.decoding.files import read_ahead
from airflow_provider_omgov.sources.delta.actions import Actions, DataFile, data_file, read_actions
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.delta.replay import replay
from airflow_provider_omgov.sources.stores import File

_COMMIT = re.compile(r"_delta_log/(\d{20})\.json")
_CHECKPOINT = re.compile(
    r"_delta_log/(?P<version>\d{20})\.checkpoint(\.\d{10}\.(?P<parts>\d{10})|\.[\da-f-]{36})?\.(parquet|json)"
)
_FILE_NAME = re.compile(r"\w[\w.-]*")


class Log:
    """The commits and checkpoints that were listed. `_last_checkpoint` is only a hint for those who do not list."""

    def __init__(self, folder: TableFolder) -> None:
        self._folder = folder
        self.commits = {int(it[1]): file for path, file in folder.files.items() if (it := _COMMIT.fullmatch(path))}
        self.checkpoints = _whole_checkpoints(folder)
        if not self.commits and not self.checkpoints:
            raise ContentError(f"{folder.location}: its _delta_log has no commit; write to the table, or exclude it")
        self.version = max([*self.commits, *self.checkpoints])
        self.oldest = self.version + 1
        """The first of the unbroken run of commits that ends at `version`."""
        while self.oldest - 1 in self.commits:
            self.oldest -= 1
        if self.oldest > max(self.checkpoints, default=-1) + 1:
            raise ContentError(
                f"{folder.location}: its _delta_log lacks commit {self.oldest - 1}, and has no whole checkpoint after "
                "it; restore the file, or exclude the table"
            )
        [self.definition] = replay(folder, self._needed_for(self.version), "definition")

    def live_files(self, version: int) -> list[DataFile]:
        needed = self._needed_for(version)
        found: list[DataFile] = []
        lacks_vectors = False
        for action in replay(self._folder, needed, "files"):
            found.append(data_file(action, action["numRecords"]))
            lacks_vectors = "deletionVector" not in action
        if len({file.path for file in found}) < len(found):
            raise ContentError(
                f"{self._folder.location}: its log adds a file twice, so its rows are not known; restore the table"
            )
        if lacks_vectors and "deletionVectors" in self.definition["readerFeatures"]:
            # deltalake 1.6, the last for Python 3.10, does not give them. A live file's is in its newest `add`.
            vectors = {file.path: file.vector for it in self._read(needed, ("add",)) for file in it.added}
            return [replace(file, vector=vectors[file.path]) for file in found]
        return found

    def statistics(self, columns: Collection[str]) -> dict[str, dict[str, str | None]]:
        """By the path of each live file, texts under keys such as `min x`, for the columns' physical names."""
        found = replay(self._folder, self._needed_for(self.version), "files", *columns)
        return {unquote(it.pop("path")): it for it in found}

    def commits_from(self, version: int) -> Iterator[Actions]:
        files = [self.commits[it] for it in range(version, self.version + 1)]
        return self._read(files, ("add", "remove", "commitInfo"))

    def _needed_for(self, version: int) -> list[File]:
        """The files of the last checkpoint up to a version, and then the commits after it."""
        base = max((it for it in self.checkpoints if it <= version), default=-1)
        parts = self.checkpoints.get(base, [])
        names = sorted({name for part in self._read(parts, ("sidecar",)) for name in part.sidecars})
        if not all(map(_FILE_NAME.fullmatch, names)):  # deltalake would open it by itself, wherever it is
            raise ContentError(
                f"{self._folder.location}: its checkpoint names a sidecar by a path, which is never opened; "
                "write a new checkpoint, or exclude the table"
            )
        sidecars = [self._folder.find(f"_delta_log/_sidecars/{name}") for name in names]
        return [*parts, *sidecars, *(self.commits[it] for it in range(base + 1, version + 1))]

    def _read(self, files: Sequence[File], kinds: Collection[str]) -> Iterator[Actions]:
        with closing(read_ahead(self._folder.store, files)) as fetched:
            for file, stored in zip(files, fetched, strict=True):
                yield read_actions(file, stored, kinds)


def _whole_checkpoints(folder: TableFolder) -> dict[int, list[File]]:
    """The files of one checkpoint for each version. A writer that failed may have left an empty file, or some parts."""
    found: dict[tuple[int, int, str], list[File]] = defaultdict(list)
    for path, file in folder.files.items():
        if file.size and (name := _CHECKPOINT.fullmatch(path)):
            found[int(name["version"]), int(name["parts"] or 1), "" if name["parts"] else path].append(file)
    return {version: files for (version, parts, _), files in found.items() if len(files) == parts}
