"""A mark's claims on entities that have no custom properties. They are kept on the mark's record pipeline."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.pipelines import fqn_of
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EntityNotes
from airflow_provider_omgov.openmetadata.wire import edited
from airflow_provider_omgov.spec.names import RECORDS_SERVICE
from airflow_provider_omgov.spec.workflow import record_of

Key = tuple[str, str]
"""A kind and an FQN."""
Notes = Mapping[Key, EntityNotes]
NO_NOTES = EntityNotes()


class MarkRecord:
    """One mark's notes, with those of the other marks to read. Threads share it."""

    def __init__(self, server: Server, mark: str) -> None:
        self.mark, self._server, self._lock = mark, server, threading.Lock()
        new = _empty_record(mark)
        pipelines = {it.fqn: it for it in records(server)}
        self._pipeline = pipelines.pop(new.fqn, new)
        if self._pipeline.state_error:
            raise ConfigurationError(f"The pipeline {new.fqn}: {self._pipeline.state_error}.")
        self.notes = notes_in(self._pipeline)
        self._others = {names.unescape(it.name): notes_in(it) for it in pipelines.values()}

    def of(self, key: Key) -> EntityNotes:
        return self.notes.get(key, NO_NOTES)

    def others(self, key: Key) -> dict[str, EntityNotes]:
        """The other marks' notes on an entity, by mark."""
        return {mark: notes[key] for mark, notes in sorted(self._others.items()) if key in notes}

    def has_made(self, unit: Unit) -> bool:
        """Whether the mark created this very entity, and not an earlier one of its name."""
        notes = self.of(unit.key)
        return notes.made == unit.id or bool(notes.maker and notes.maker == self._server.units.creator(unit))

    def opening(self) -> list[Step]:
        """The step, if one is needed, that creates or restores the pipeline."""
        return PipelineRecord(self._server, record_of(self.mark), self.mark).keep()

    def _drafts(self, notes: Notes) -> list[Draft]:
        return [draft_of(edited(self._pipeline, partial(_put, notes)), self._pipeline)] if notes else []

    def step(self, write: Callable[[], object], needs: Sequence[Step], leaves: Notes) -> Step:
        """A step that writes notes. `leaves` are those that later jobs are to see."""

        def only_write() -> None:
            write()

        # Not named as the pipeline, or other jobs' edits of that would wait for this step.
        change = Change(self.mark, "updated", kind="notes of")
        return Step([change], only_write, counted=False, needs=needs, drafts=partial(self._drafts, leaves))

    def write(self, notes: Notes) -> bool:
        """Store these entities' notes in one patch, and return whether they all are stored now.

        Those that an overlapping run has changed since they were read stay as they are, and `of` gives them from now.
        """
        with self._lock:
            changed = {key: it for key, it in notes.items() if it != self.of(key)}
            theirs: dict[Key, EntityNotes] = {}

            def edit(pipeline: Asset) -> None:
                stored = notes_in(pipeline)
                theirs.clear()
                theirs.update((key, it) for key in changed if (it := stored.get(key, NO_NOTES)) != self.of(key))
                _put(changed | theirs, pipeline)

            if changed:
                self._update(edit)
                self.notes = self.notes | changed | theirs
            return all(self.of(key) == it for key, it in changed.items())

    def forget(self, keys: Iterable[Key]) -> None:
        """Remove these entities' notes, whatever they are."""
        self._update(partial(_put, dict.fromkeys(keys, NO_NOTES)))

    def _update(self, edit: Callable[[Asset], None]) -> None:
        self._server.assets.update(self._server.assets.read(self._pipeline), edit)


def record_for(server: Server, mark: str) -> Asset:
    """A mark's record pipeline, or an empty one."""
    empty = _empty_record(mark)
    return server.assets.find(empty.kind, empty.fqn, deleted_too=True) or empty


def _empty_record(mark: str) -> Asset:
    return Asset.new("pipeline", *names.split(fqn_of(record_of(mark))))


def records(server: Server) -> list[Asset]:
    """Every mark's record pipeline."""
    service = Asset.new("pipelineService", RECORDS_SERVICE)
    return [it.load() for it in server.assets.inside(service, "pipeline", deleted_too=True)]


def notes_in(pipeline: Asset) -> dict[Key, EntityNotes]:
    return {(it.partition(":")[0], it.partition(":")[2]): notes for it, notes in pipeline.state.organization.items()}


def count_claims(notes: EntityNotes) -> int:
    return sum(bool(it.value) for it in notes.fields.values())


def _put(notes: Notes, pipeline: Asset) -> None:
    merged = pipeline.state.organization | {":".join(key): it for key, it in notes.items()}
    pipeline.state.organization = {key: it for key, it in merged.items() if it != NO_NOTES}
