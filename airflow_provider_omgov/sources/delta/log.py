"""A table's state: its newest whole checkpoint, with the commits after it applied."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.delta.actions import Actions, DataFile, read_actions
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.stores import File

_COMMIT = re.compile(r"_delta_log/(\d{20})\.json")
_CHECKPOINT = re.compile(
    r"_delta_log/(?P<version>\d{20})\.checkpoint(\.\d{10}\.(?P<parts>\d{10})|\.[\da-f-]{36})?\.(parquet|json)"
)
_DEFINITION = ("metaData", "protocol")
_MOST_BYTES_AHEAD = 8 << 20


class Log:
    """The commits and checkpoints that were listed. `_last_checkpoint` is only a hint for those who do not list."""

    def __init__(self, folder: TableFolder) -> None:
        self._folder = folder
        self.commits = {int(it[1]): file for path, file in folder.files.items() if (it := _COMMIT.fullmatch(path))}
        self.checkpoints = _whole_checkpoints(folder)
        if not self.commits and not self.checkpoints:
            raise ContentError(f"{folder.location}: its _delta_log has no commit; write to the table, or exclude it")
        self.version = max([*self.commits, *self.checkpoints])
        self._base = max(self.checkpoints, default=-1)
        self.oldest = self.version + 1
        """The first of the unbroken run of commits that ends at `version`."""
        while self.oldest - 1 in self.commits:
            self.oldest -= 1
        if self.oldest > self._base + 1:
            raise ContentError(
                f"{folder.location}: its _delta_log lacks commit {self.oldest - 1}, and has no whole checkpoint after "
                "it; restore the file, or exclude the table"
            )

    def definition(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The newest `metaData` and `protocol` actions."""
        newest_first = [self.commits[it] for it in range(self.version, self._base, -1)]
        found: dict[str, Any] = {}
        for actions in self.read([*newest_first, *self.checkpoints.get(self._base, ())], _DEFINITION):
            found = actions.single | found
            if len(found) == len(_DEFINITION):
                return found["metaData"], found["protocol"]
        raise ContentError(f"{self._folder.location}: its _delta_log lacks a schema or a protocol; exclude the table")

    def live_files(self) -> list[DataFile]:
        live = {file.key: file for file in self.files_in(self._base)}
        for commit in self.commits_from(self._base + 1):
            for file in commit.removed:
                live.pop(file.key, None)
            live.update((file.key, file) for file in commit.added)
        if len({file.path for file in live.values()}) < len(live):
            raise ContentError(f"{self._folder.location}: its log adds a file twice, so its rows are not known")
        return list(live.values())

    def commits_from(self, version: int) -> Iterator[Actions]:
        files = [self.commits[it] for it in range(version, self.version + 1)]
        return self.read(files, ("add", "remove", "commitInfo"))

    def files_in(self, checkpoint: int) -> Iterator[DataFile]:
        for part in self.read(self.checkpoints.get(checkpoint, ()), ("add", "sidecar")):
            sidecars = [self._folder.find(path, "_delta_log/_sidecars/") for path in part.sidecars]
            for actions in chain([part], self.read(sidecars, ("add",))):
                yield from actions.added

    def read(self, files: Sequence[File], kinds: Collection[str]) -> Iterator[Actions]:
        """The actions of each file, in order. Small ones are fetched side by side, as a log may have thousands."""
        threads = capacity().waiting_threads

        def read_share(share: Sequence[File]) -> list[Actions]:
            return [read_actions(self._folder.store, file, kinds) for file in share]

        with ThreadPoolExecutor(threads) as pool:
            for group in _groups(files):
                size = -(-len(group) // threads)
                shares = (group[start : start + size] for start in range(0, len(group), size))
                yield from chain.from_iterable(pool.map(read_share, shares))


def _groups(files: Sequence[File]) -> Iterator[list[File]]:
    """Groups that double in length, so that a reader who stops early has fetched little too much."""
    group: list[File] = []
    size, most = 0, 4
    for file in files:
        if group and (len(group) == most or size + file.size > _MOST_BYTES_AHEAD):
            yield group
            group, size, most = [], 0, 2 * len(group)
        group.append(file)
        size += file.size
    if group:
        yield group


def _whole_checkpoints(folder: TableFolder) -> dict[int, list[File]]:
    """The files of one checkpoint for each version. A writer that failed may have left an empty file, or some parts."""
    found: dict[tuple[int, int, str], list[File]] = defaultdict(list)
    for path, file in folder.files.items():
        if file.size and (name := _CHECKPOINT.fullmatch(path)):
            found[int(name["version"]), int(name["parts"] or 1), "" if name["parts"] else path].append(file)
    return {version: files for (version, parts, _), files in found.items() if len(files) == parts}
