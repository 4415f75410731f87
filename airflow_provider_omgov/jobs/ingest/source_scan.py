"""Lists and reads the source's tables, and compares their names with those in OpenMetadata."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.limits import is_large_share
from airflow_provider_omgov.common.spool import SpooledDict
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.jobs.ingest.rename.snapshots import versions_in
from airflow_provider_omgov.jobs.source_tables import (
    Located,
    all_tables,
    key_in,
    list_for,
    locate,
    moved_from,
    moved_to,
    named_tables,
    uuid_of,
)
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.files.formats import TableFiles
from airflow_provider_omgov.sources.tables import Listing, ListsByKey, Reader, TableSpec
from airflow_provider_omgov.spec.scope import Scope


def scan_source(server: Server, reader: Reader, scope: Scope, *, force: bool) -> "SourceScan":
    """Read as little of both sides as the scope allows. Looking for a rename takes the names of both."""
    if scope.only:
        listing = list_for(reader, scope)
        if (stored := named_tables(server, reader.source, scope, listing)) is not None:
            scan = SourceScan(server, reader, scope, stored, listing, force)
            # A new folder's table gets the sensitive tags of any entities of its parts, and a new parent is
            # restricted by all that it will hold.
            new = [it for it in scan.mine if it.fqn not in stored]
            needs_others = any(map(_is_folder, new)) or (new and isinstance(reader, ListsByKey))
            if not (scan.displaced() or scan.has_unfinished_renames() or needs_others):
                return scan
    # OpenMetadata first: a table that an overlapping run creates after the listing must not look dropped.
    stored = {it.fqn: it for it in all_tables(server, reader.source)}
    scan = SourceScan(server, reader, scope, stored, reader.list_tables(), force)
    if scan.suspects_renames():
        scan.trace_renames()
    return scan


def is_mass_deletion(lost: int, live: int) -> bool:
    return lost == live or is_large_share(lost, live)


def _is_folder(table: Located) -> bool:
    return isinstance(table.ref.handle, TableFiles) and table.ref.handle.is_folder


def _is_unfinished(entity: StoredAsset) -> bool:
    """Whether it has something left of a rename, to get or to give."""
    return entity.source is not None and bool(entity.source.moved_from or entity.source.holds_snapshots)


class SourceScan:
    """What one run knows of the source. Each mapping is by FQN, unless it says otherwise."""

    def __init__(
        self,
        server: Server,
        reader: Reader,
        scope: Scope,
        stored: Mapping[str, StoredAsset],
        listing: Listing,
        force: bool,
    ) -> None:
        self._people = server.people
        self._reader, self.scope, self.stored, self.listing = reader, scope, stored, listing
        self.located, self.failures = locate(reader.source, scope, listing, stored)
        self.mine = [it for it in self.located if scope.holds(it.ref.key, it.fqn)]
        """The tables that this run and shard are for."""
        self.definitions: SpooledDict[str, TableSpec] = SpooledDict()
        self._uuids: dict[str, str | None] = {}
        self.errors: dict[str, Exception] = {}
        """Why a table could not be read."""
        self.names: dict[str, str] = {}
        """By UUID, the FQN that each table has now, as far as that was found out."""
        self.describe(it for it in self.mine if force or not self._is_current(it))
        # A former origin may have been several sources'. It is this one's only if it marks a table that was just read.
        marks = {it.source.origin for it in stored.values() if it.source and it.source.uuid in self.names}
        self.origins = [reader.origin, *(marks & {listing.former_origin} - {reader.origin})]
        """Those that mark a stored table as this source's, today's first."""
        ours = {it: key for it in stored.values() if (key := key_in(listing, self.origins, it))}
        self.covered = [it for it, key in ours.items() if listing.covers(key)]
        """The entities, of every shard, that this source made and would list if their tables existed."""
        keys, fqns = {ref.key for ref in listing.tables}, {it.fqn for it in self.located}
        self._unlisted = {it: key for it, key in ours.items() if key not in keys and it.fqn not in fqns}

    def describe(self, tables: Iterable[Located]) -> None:
        """Read those of these tables that have not been tried."""
        unread = [it for it in tables if it.fqn not in self.definitions and it.fqn not in self.errors]
        for table, spec in each(unread, lambda it: self._reader.describe(it.ref), "Reading tables"):
            if isinstance(spec, Exception):
                self.errors[table.fqn] = spec
            else:
                self.definitions[table.fqn], self._uuids[table.fqn] = spec, spec.uuid
                self.names.update({spec.uuid: table.fqn} if spec.uuid else {})

    def trace_renames(self) -> None:
        """Read the tables that renames may concern, whatever their shard.

        A missing table is sought only where names are unsettled. If it has taken a settled one, its entity is deleted
        here, and restored and moved by the shard of that name. The other tables are searched only before something
        that cannot be undone or would fail the run: handing over an entity whose table was not found, or deleting many.
        """
        told = {it.fqn: uuid for it in self.located if (uuid := self.listing.uuids.get(it.ref.key))}
        self.names = {uuid: fqn for fqn, uuid in told.items()} | self.names
        unsettled = {it.fqn for it in self.located if not self._is_settled(it.fqn, told.get(it.fqn))}
        unsettled |= {*self.displaced(), *(fqn for fqn, it in self.stored.items() if _is_unfinished(it))}
        missing = {it.fqn for it in self._unlisted if not it.deleted}
        concerned = self._follow(unsettled | missing)

        entities = (it for fqn in concerned if (it := self.stored.get(fqn)))
        at_stake = (it for it in entities if it not in self._unlisted or _is_unfinished(it))
        is_lost = any(uuid_of(version) not in self.names for it in at_stake for version in versions_in(it))
        live = [it for it in self.covered if not it.deleted]
        gone = sum(it.fqn in missing and uuid_of(it) not in self.names for it in live)
        if is_lost or (gone and is_mass_deletion(gone, len(live))):
            self.describe(it for it in self.located if it.fqn not in told)

    def _is_settled(self, fqn: str, uuid: str | None) -> bool:
        """Whether a listed name has a live entity, which the listing does not show to be another table's."""
        entity = self.stored.get(fqn)
        return entity is not None and not (entity.deleted or moved_to(entity)) and uuid in (None, uuid_of(entity))

    def _follow(self, fqns: set[str]) -> set[str]:
        """Read the tables of these names, then of those that share a UUID or a rename with them. Gives all names."""
        located, holders = {it.fqn: it for it in self.located}, defaultdict(list)
        for entity in self.stored.values():
            for version in versions_in(entity):
                holders[uuid_of(version)].append(entity.fqn)
        seen: set[str] = set()
        while fqns := fqns - seen:
            seen |= fqns
            self.describe(located[fqn] for fqn in sorted(fqns) if fqn in located)
            versions = [it for fqn in fqns if fqn in self.stored for it in versions_in(self.stored[fqn])]
            uuids = {*map(self.uuid_at, fqns), *map(uuid_of, versions)}
            fqns = {fqn for uuid in uuids for fqn in holders.get(uuid, ())}
            fqns.update(fqn for it in versions for fqn in moved_from(it))
        return seen

    def uuid_at(self, fqn: str) -> str | None:
        """The UUID of the table that has this name, if it was read and has one."""
        return self._uuids.get(fqn)

    @cached_property
    def is_complete(self) -> bool:
        """Whether the UUID of every table of the source is known."""
        return not self.failures and all(
            it.fqn in self._uuids or it.ref.key in self.listing.uuids for it in self.located
        )

    @cached_property
    def absent(self) -> set[str]:
        """The FQNs of this source's entities whose names are seen to be free.

        That of a table which was renamed into the source's globs is looked up, although the globs leave it out.
        """
        covered = set(self.covered)
        free = {it for it in self._unlisted if it in covered or (it.deleted and moved_to(it))}
        unknown = {key: it for it, key in self._unlisted.items() if it not in free and uuid_of(it) in self.names}
        return {it.fqn for it in (*free, *(unknown[key] for key in unknown and self.listing.lacks(unknown)))}

    def stays_open(self, fqn: str, uuid: str | None) -> bool:
        """Whether this source will never close an entity: its table is still there, or its name is not the source's."""
        source = self.stored[fqn].source
        is_ours = source and source.origin in self.origins and self._reader.source.selects(source.key)
        is_known = is_ours or fqn in self.absent or fqn in self.definitions or fqn in self.errors
        return self.uuid_at(fqn) == uuid or not is_known

    def displaced(self) -> list[str]:
        """The names of the tables that have a UUID, and no entity of their own there."""
        live = {fqn: uuid_of(it) for fqn, it in self.stored.items() if not (it.deleted or moved_to(it))}
        return [fqn for fqn, uuid in self._uuids.items() if uuid != live.get(fqn)]

    def has_unfinished_renames(self) -> bool:
        """Whether one of this run's names is the new or the old one of such a rename."""
        mine = {it.fqn for it in self.mine}
        unfinished = ((it.fqn, it.source) for it in self.stored.values() if it.source and _is_unfinished(it))
        return any(self.scope.holds(it.key, fqn) or mine.intersection(it.moved_from) for fqn, it in unfinished)

    def suspects_renames(self) -> bool:
        """Whether a table of this run, or one that had its name, may be under another name too."""
        known = {uuid_of(it) for it in self.stored.values()} - {None}
        missing = (key for it, key in self._unlisted.items() if uuid_of(it) and not it.deleted)
        return (
            any(fqn in self.stored or self.uuid_at(fqn) in known for fqn in self.displaced())
            or (not self.scope.only and any(self.scope.in_shard(it) and self.listing.covers(it) for it in missing))
            or self.has_unfinished_renames()
        )

    def _is_current(self, located: Located) -> bool:
        """Whether the listing alone shows that the stored definition is right."""
        stored = self.stored.get(located.fqn)
        if not (located.ref.version and stored and (source := (table := stored.load()).source)) or source.moved_to:
            return False
        if source.unknown_owner and self._people.owner(source.unknown_owner):
            return False
        now = self._reader.origin, located.ref.version, digest(list(table.columns_by_path()))
        return (source.origin, source.version, source.paths) == now
