"""Finds the tables that a task reads rows of, in the source and in OpenMetadata."""

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.source_tables import Located, database_of, locate, named_tables, why_empty
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.sources.tables import Listing, Reader
from airflow_provider_omgov.spec.globs import is_plain, matches
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import CsvSource, Source


class TaskTables:
    """A source's tables on both sides, and those of them that one task works on. Each mapping is by FQN."""

    def __init__(self, server: Server, reader: Reader, scope: Scope) -> None:
        source, self.is_listed = reader.source, True
        try:
            listing = reader.list_tables()
        except OmgovError as error:  # purges must happen all the same
            listing = Listing(tables=(), failures={source.service: error}, covers=lambda _: False)
            self.is_listed = False
        stored = _by_name(server, source, listing, scope) or server.assets.inside(database_of(source), "table")
        self.stored = {it.fqn: it for it in stored}
        """The database's tables in OpenMetadata, or just those that `only` names."""
        located, self.failures = locate(source, listing, self.stored)
        self.located = {it.fqn: it for it in located}
        """Every table that the source lists."""
        self._reader, self._covers = reader, listing.covers
        keys = {fqn: self._key(it) or self._likely_key(it) for fqn, it in self.stored.items()}
        known = (fqn for fqn, key in keys.items() if key and fqn not in self.located and scope.holds(key, fqn))
        self.in_scope = dict.fromkeys(known) | {it.fqn: it for it in located if scope.holds(it.ref.key, it.fqn)}
        """The task's own. None stands for one that the source does not list now, which is only purged."""
        self.nothing_matched = why_empty(source, scope, located) if self.is_listed else None

    def was_missed(self, table: AnyAsset) -> bool:
        """Whether the table is in a part of the source that could not be listed."""
        return table.fqn not in self.located and (key := self._key(table)) is not None and not self._covers(key)

    def _key(self, table: AnyAsset) -> str | None:
        """The table's name in the source, if it was ingested from there and the source's globs select it."""
        it = table.source
        return it.key if it and it.origin == self._reader.origin and self._reader.source.selects(it.key) else None

    def _likely_key(self, table: StoredAsset) -> str | None:
        """The same for a table that another tool ingested, if its rows were read once and it cannot be listed now."""
        source = self._reader.source
        key = table.place[-1] if isinstance(source, CsvSource) else ".".join(table.place[-2:])
        if table.source or not self.failures or self._covers(key) or not source.selects(key):
            return None
        state = table.load().state
        return key if state.sample or state.profile or state.quality else None


def is_for(glob: str, table: Located) -> bool:
    """Whether a glob matches the table's name in the source, or its FQN."""
    return matches(table.ref.key, glob) or matches(table.fqn, glob)


def _by_name(server: Server, source: Source, listing: Listing, scope: Scope) -> list[StoredAsset]:
    """The tables that `only` names, each read by itself. Empty unless they are few, and both sides have them all."""
    is_named = scope.only and all(map(is_plain, scope.only))
    found = named_tables(server, source, Scope(only=scope.only), listing) if is_named else None
    live = [it for it in (found or {}).values() if not it.deleted]
    return live if len(live) == len(scope.only) else []
