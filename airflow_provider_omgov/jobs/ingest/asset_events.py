"""Remembers the changes that have no asset event yet, since Airflow records events only for a task that succeeds."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Unannounced

log = logging.getLogger(__name__)

_Notes = dict[str, Unannounced]
"""One task's notes, by the index of the shard."""


class Backlog:
    """One task's note on its database. It is written before the tables are, so that even a kill loses no event."""

    def __init__(self, database: Asset, claimant: str, shard: tuple[int, int], most: int) -> None:
        """At most `most` tables are named; the rest are counted."""
        self._database, self._claimant, self._shard, self._most = database, claimant, shard, most
        self._earlier = Unannounced()
        self._unnoted: list[Change] = []
        self.stored: _Notes = {}
        """The note as this run last read or wrote it."""

    def follow(self, server: Server, plan: Plan) -> Plan:
        """Read what earlier runs have left, and add a step that notes the plan's changes before the first is made."""
        if database := server.assets.find("database", self._database.fqn):
            self.stored = self._mine(database)
            self._earlier = self._joined(*self.stored.values())
        stages = [self._of_tables(it for step in stage for it in step.changes) for stage in plan.stages]
        self._unnoted = [change for changes in stages for change in changes]
        if not self._unnoted:
            return plan
        first = next(index for index, changes in enumerate(stages) if changes)
        step = Step([], lambda: self.note(server))
        return replace(plan, stages=[*plan.stages[:first], [step], *plan.stages[first:]])

    def note(self, server: Server) -> None:
        """Add the planned changes to the note, unless that is done."""

        def add(found: _Notes) -> _Notes:
            self._earlier = self._joined(*found.values())
            return {str(self._shard[0]): self.due(self._unnoted)}

        if self._unnoted and self._update(server, add):
            self._unnoted = []

    def due(self, changes: Iterable[Change]) -> Unannounced:
        """What earlier runs have left, together with these changes."""
        actions: dict[str, str] = {it.entity: it.action for it in self._of_tables(changes)}
        return self._joined(self._earlier, Unannounced(tables=actions))

    def clear(self, server: Server) -> None:
        """Remove the note, once Airflow has the events. One that an overlapping run has added to stays."""
        self._update(server, lambda found: {} if found == self.stored else found)

    def _mine(self, database: Asset) -> _Notes:
        """This shard's note. When there are fewer shards than before, it also takes some of the former ones'."""
        index, count = self._shard
        notes = database.state.unannounced.get(self._claimant, {})
        return {key: it for key, it in notes.items() if key.isdecimal() and int(key) % count == index}

    def _joined(self, *notes: Unannounced) -> Unannounced:
        tables: dict[str, str] = {}
        for fqn, action in (item for note in notes for item in note.tables.items()):
            # To somebody who has not heard of it yet, a table that was created and then updated is new.
            tables[fqn] = "created" if (tables.get(fqn), action) == ("created", "updated") else action
        named = dict(list(tables.items())[: self._most])
        return Unannounced(tables=named, more=len(tables) - len(named) + sum(note.more for note in notes))

    def _update(self, server: Server, revise: Callable[[_Notes], _Notes]) -> bool:
        """Returns whether the note was stored. If not, the ingestion goes on: only a failed run would need it."""
        versions: list[_Notes] = []

        def edit(database: Asset) -> None:
            versions.append(revise(found := self._mine(database)))
            everyones = database.state.unannounced
            others = {key: it for key, it in everyones.pop(self._claimant, {}).items() if key not in found}
            if notes := others | versions[-1]:
                everyones[self._claimant] = notes

        try:
            server.assets.update(server.assets.read(self._database), edit)
        except OmgovError as error:
            log.warning("The note of asset events on %s was not updated: %s", self._database.fqn, error)
            return False
        self.stored = versions[-1]
        return True

    def _of_tables(self, changes: Iterable[Change]) -> list[Change]:
        """The writes to this database's tables."""
        own = (it for it in changes if it.kind == "table" and it.entity.startswith(f"{self._database.fqn}."))
        return [it for it in own if it.action in ("created", "updated", "deleted")]
