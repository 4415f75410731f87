"""Follows tables through renames by their UUIDs. OpenMetadata cannot rename one, so its curation moves instead."""

from collections.abc import Mapping

from airflow_provider_omgov.jobs.ingest.rename import renaming
from airflow_provider_omgov.jobs.source_tables import curation_in, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset

MAX_HELD = 3


class Succession:
    def __init__(
        self, stored: Mapping[str, Asset], homes: Mapping[str, str], listed: Mapping[str, str | None], complete: bool
    ) -> None:
        """All but `stored` are those of a `Sighting`."""
        self.stored, self.homes, self._listed, self._complete = stored, homes, listed, complete
        self._resumed = {old.id for old, _ in renaming.going_on(stored, listed)}
        tables = sorted(stored.values(), key=lambda table: table.updated_at)
        by_rising_authority = [
            *(table for table in tables if table.deleted),
            *(former for table in tables for former in renaming.held_for_others(table)),
            *(table for table in tables if not table.deleted),
            *filter(self._is_leaving, tables),
        ]
        self._holders = {uuid: table for table in by_rising_authority if (uuid := uuid_of(table))}

    def predecessor(self, fqn: str, uuid: str | None) -> Asset | None:
        """This table's curation where it is not in its place: under another name, or held since it lost this one."""
        if uuid and (old := self._yet_to_follow(fqn, uuid)):
            return old
        holder = self._holders.get(uuid or "")
        if holder is None or holder is self.stored.get(fqn):
            return None
        return holder if self._is_leaving(holder) or not self._is_settled(fqn, uuid) else None

    def will_retire(self, predecessor: Asset) -> bool:
        """If not, its name is another table's."""
        return predecessor.fqn not in self._listed and uuid_of(self.stored[predecessor.fqn]) == uuid_of(predecessor)

    def will_be_taken(self, predecessor: Asset) -> bool:
        """Whether its entity has yet to be given to the table that has its name now."""
        uuid, fqn = uuid_of(predecessor), predecessor.fqn
        is_open = uuid_of(self.stored[fqn]) == uuid and not renaming.has_lost_entity(predecessor)
        return is_open and self._listed.get(fqn, uuid) != uuid

    def returns(self, fqn: str, uuid: str | None) -> bool:
        """Whether the table's entity at this name was deleted while it still had the table."""
        table = self.stored.get(fqn)
        return table is not None and table.deleted and uuid_of(table) == uuid

    def to_hold(self, table: Asset, new_uuid: str | None) -> list[Asset]:
        """When another table takes this name, the curation that its new name has yet to fetch."""
        kept = renaming.held_for_others(table)
        if uuid_of(table) not in (None, new_uuid):
            kept.append(table)
        return [it for it in kept if self._is_awaited(it, new_uuid)][-MAX_HELD:]

    def _is_awaited(self, former: Asset, new_uuid: str | None) -> bool:
        if (uuid := uuid_of(former)) == new_uuid:
            return False
        if (home := self.homes.get(uuid or "")) is None:
            return not self._complete
        return not self._is_settled(home, uuid) or bool(self._yet_to_follow(home, uuid))

    def _yet_to_follow(self, fqn: str, uuid: str | None) -> Asset | None:
        """The curation under a name in use, which people may have edited since the table at `fqn` copied it."""
        if not self._is_settled(fqn, uuid):
            return None
        olds = (self.stored.get(it.fqn) for it in renaming.originals(self.stored[fqn], name_in_use=True))
        return next((it for old in olds if old and (it := curation_in(old, uuid))), None)

    def _is_leaving(self, table: Asset) -> bool:
        """Until an old name has been retired, people may still edit it."""
        return (table.id in self._resumed or not table.deleted) and table.fqn not in self._listed

    def _is_settled(self, fqn: str, uuid: str | None) -> bool:
        table = self.stored.get(fqn)
        return table is not None and not table.deleted and uuid_of(table) == uuid
