"""Ends a rename whose old name is another table's, and so is not retired."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.ingest.rename import renaming
from airflow_provider_omgov.jobs.ingest.rename.succession import Succession
from airflow_provider_omgov.jobs.ingest.update import TableUpdate
from airflow_provider_omgov.jobs.source_tables import held, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server


@dataclass(frozen=True)
class Takeover:
    server: Server
    succession: Succession
    update_of: Callable[[str], TableUpdate | None]
    """By FQN, for any shard: the old name's is the one that knows when it has been taken."""

    def step(self, table: Asset, update: Step | None) -> Step:
        """For an entity that holds a renamed table's curation, or will after this update."""
        write = partial(self._end, table)
        return Step([Change(table.fqn, "unchanged")], write, counted=False, needs=[update] if update else [])

    def _end(self, planned: Asset) -> list[Change]:
        table, outcomes = self.server.assets.read(planned), []
        for former in renaming.held_for_others(table):
            heir = self._heir(former)
            if heir and renaming.original_of(heir, former) and (update := self.update_of(heir.fqn)):
                outcomes += replace(update, predecessor=former).write(heir)
        self.server.assets.update(table, self._let_go)
        return outcomes

    def _let_go(self, table: Asset) -> None:
        """Of the curation that a new name has fetched, up to its last edit."""
        heirs = ((it, self._heir(it)) for it in renaming.held_for_others(table))
        fetched = {uuid_of(it) for it, heir in heirs if heir and not renaming.original_of(heir, it)}
        if table.source:
            table.source.former = [it.as_json() for it in held(table) if uuid_of(it) not in fetched]

    def _heir(self, former: Asset) -> Asset | None:
        home = self.succession.homes.get(uuid_of(former) or "")
        heir = self.server.assets.find("table", home) if home else None
        return heir if heir and uuid_of(heir) == uuid_of(former) else None
