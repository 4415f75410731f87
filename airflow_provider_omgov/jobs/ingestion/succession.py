"""Follows tables through renames by their UUIDs. OpenMetadata cannot rename one, so its curation moves instead."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.jobs.ingestion import renaming
from airflow_provider_omgov.jobs.ingestion.foreign_keys import Referrers
from airflow_provider_omgov.jobs.tables import held, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset

MAX_HELD = 3


@dataclass
class Succession:
    stored: dict[str, Asset]
    homes: Mapping[str, str]
    """For each UUID seen in the source, the FQN that it belongs at now."""
    listed: Collection[str]
    """The FQNs of all the source's tables."""
    complete: bool
    """Whether every table of the source was seen."""
    referrers: Referrers = field(init=False)
    _resumed: set[str] = field(init=False)
    _holders: dict[str, Asset] = field(init=False)

    def __post_init__(self) -> None:
        self._resumed = renaming.resume(self.stored, self.listed)
        self.referrers = Referrers(self.stored.values())
        tables = sorted(self.stored.values(), key=lambda table: table.updated_at)
        by_rising_authority = [
            *(table for table in tables if table.deleted),
            *(former for table in tables for former in held_by(table)),
            *(table for table in tables if not table.deleted),
            *filter(self._is_leaving, tables),
        ]
        self._holders = {uuid: table for table in by_rising_authority if (uuid := uuid_of(table))}

    def predecessor(self, fqn: str, uuid: str | None) -> Asset | None:
        """The entity under another name that has this table's curation."""
        holder = self._holders.get(uuid or "")
        if holder is None or holder.fqn == fqn:
            return None
        return holder if self._is_leaving(holder) or not self._is_settled(fqn, uuid) else None

    def to_hold(self, table: Asset, new_uuid: str | None) -> list[dict[str, Any]]:
        """When another table takes this name, the curation that its new name has yet to fetch."""
        kept = list(held_by(table))
        if uuid_of(table) not in (None, new_uuid):
            kept = [it for it in kept if uuid_of(it) != uuid_of(table)] + [table]
        return [_curation(it) for it in kept if self._is_awaited(it, new_uuid)][-MAX_HELD:]

    def original(self, predecessor: Asset | None) -> list[dict[str, Any]]:
        """What the heir is to hold until this old name has been retired, if it will be."""
        if predecessor is None or predecessor.fqn in self.listed:
            return []
        return [_curation(predecessor)] if uuid_of(self.stored[predecessor.fqn]) == uuid_of(predecessor) else []

    def _is_awaited(self, former: Asset, new_uuid: str | None) -> bool:
        uuid = uuid_of(former)
        home = self.homes.get(uuid or "")
        return uuid != new_uuid and (not self._is_settled(home, uuid) if home else not self.complete)

    def _is_leaving(self, table: Asset) -> bool:
        """Until an old name has been retired, people may still edit it."""
        return (table.id in self._resumed or not table.deleted) and table.fqn not in self.listed

    def _is_settled(self, fqn: str, uuid: str | None) -> bool:
        table = self.stored.get(fqn)
        return table is not None and not table.deleted and uuid_of(table) == uuid


def held_by(table: Asset) -> Iterator[Asset]:
    """Other tables' curation."""
    return (it for it in held(table) if uuid_of(it) != uuid_of(table))


def latest(predecessor: Asset, now: Asset) -> Asset:
    """The predecessor's curation in a fresh read of its entity, which another table may have taken over by now."""
    if now.state.source and now.state.source.moved_to and now.id == predecessor.id and not uuid_of(now):
        now.state.source.uuid = uuid_of(predecessor)
    return next((it for it in (now, *held_by(now)) if uuid_of(it) == uuid_of(predecessor)), predecessor)


def _curation(table: Asset) -> dict[str, Any]:
    copy = table.model_copy(update={"extension": table.custom_properties, "schema_definition": None}).clone()
    if copy.state.source:
        copy.state.source.former = []
    return copy.as_json()
