"""Samples and profiles carry their task's mark. They go when the task does, as nothing would purge them any more."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from functools import partial
from typing import ClassVar

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.rows.base import TaskTables
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import ProfileState, State, ValuesState
from airflow_provider_omgov.openmetadata.stored import StoredAsset


class MarkedValues(ABC):
    """One kind of stored values, as a claim."""

    job: ClassVar[str]
    """The name of the job, of its part of a table's state, and of the claim."""
    kind: ClassVar[str]
    """How a plan names them, before the table's name."""
    going: ClassVar[str]
    """What a plan says of their deletion."""

    @abstractmethod
    def delete(self, server: Server, table: Asset) -> None:
        """Delete all that shows a cell's value."""

    @abstractmethod
    def forget(self, state: State) -> None:
        """Note that they are deleted, so that no mark claims them and the next task reads the table again."""

    def note_in(self, state: State) -> ValuesState | None:
        return getattr(state, self.job)

    def mark_in(self, state: State) -> str:
        return note.mark if (note := self.note_in(state)) else ""

    def move(self, state: State, old: Collection[str], new: str) -> None:
        if (note := self.note_in(state)) and note.mark in old:
            note.mark = new

    def deletion(self, table: StoredAsset) -> Change:
        return Change(table.fqn, "deleted", self.going, self.kind)

    def plan_adopting(self, server: Server, tables: TaskTables, mark: str) -> Iterator[Step]:
        """The steps that give a task's mark to the values that its tables got without one."""

        def write(table: StoredAsset) -> None:
            server.assets.update(server.assets.read(table), lambda draft: self.move(draft.state, [""], mark))

        for table in filter(None, map(tables.stored.get, tables.in_scope)):
            if (note := self.note_in(table.load().state)) and note.data and not note.mark:
                yield Step([Change(table.fqn, "updated", ONLY_STATE, self.kind)], partial(write, table), counted=False)


class MarkedSample(MarkedValues):
    job, kind, going = "sample", "sample of", "no task would purge it any more"

    def delete(self, server: Server, table: Asset) -> None:
        server.samples.delete(table)

    def forget(self, state: State) -> None:
        state.sample = None


class MarkedProfiles(MarkedValues):
    job, kind, going = "profile", "profiles of", "those that show values, which no task would purge any more"

    def delete(self, server: Server, table: Asset) -> None:
        for path in table.columns_by_path():
            server.profiles.purge(table, path)

    def forget(self, state: State) -> None:
        """The commits that were posted stay, and are not to be posted again."""
        last_commit = state.profile.last_commit if state.profile else 0
        state.profile = ProfileState(sensitivity=EVERY_COLUMN.digest, last_commit=last_commit)


MARKED: dict[str, MarkedValues] = {it.job: it for it in (MarkedSample(), MarkedProfiles())}
"""By job."""
