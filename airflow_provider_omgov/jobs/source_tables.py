"""Lines up a source's tables with OpenMetadata's."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError
from airflow_provider_omgov.engine.narrowing import MOST_BY_NAME, read_by_name
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.adoption import former_entities
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.sources.tables import Listing, ListsByKey, Reader, TableRef, TableSpec
from airflow_provider_omgov.spec.globs import is_plain
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import FileSource, Source


@dataclass(frozen=True, slots=True)
class Located:
    """A table of the source, with the FQN that it has in OpenMetadata."""

    ref: TableRef
    fqn: str

    def matches(self, glob: str) -> bool:
        """Whether a glob matches the table's name in the source, or its FQN."""
        return Scope(only=(glob,)).asks_for(self.ref.key, self.fqn)


def database_of(source: Source) -> Asset:
    check_name("service", source.service)
    check_name("database", source.database)
    return Asset.new("database", source.service, source.database)


def all_tables(server: Server, source: Source) -> Iterator[StoredAsset]:
    """Every table in the source's database, deleted ones too."""
    return server.assets.inside(database_of(source), "table", deleted_too=True)


def list_for(reader: Reader, scope: Scope) -> Listing:
    """A listing with at least the tables in scope. It is whole if a name finds nothing, so that a typo can be told."""
    source, only = reader.source, scope.only
    if isinstance(reader, ListsByKey) and 0 < len(only) <= MOST_BY_NAME and all(map(is_plain, only)):
        database = f"{database_of(source).fqn}."
        listing = reader.list_near({*only, *(names.dotted(it.removeprefix(database)) for it in only)})
        found = [Located(ref, _fqn(source, ref, ref.name)) for ref in listing.tables]
        if all(any(it.matches(name) for it in found) for name in only):
            return listing
    return reader.list_tables()


def named_tables(server: Server, source: Source, scope: Scope, listing: Listing) -> dict[str, StoredAsset] | None:
    """The entities, deleted ones too, of the listed tables that are in scope. None if listing all is quicker."""
    spellings = ((ref, {_fqn(source, ref, it) for it in (ref.name, ref.former_name) if it}) for ref in listing.tables)
    fqns = {fqn for ref, own in spellings if any(scope.holds(ref.key, it) for it in own) for fqn in own}
    found = read_by_name(server, "table", fqns, deleted_too=True)
    if found is None:
        return None
    stored = {it.fqn: it for it in found}
    may_have_other_names = listing.former_name_of and not (fqns and fqns <= stored.keys())
    return None if may_have_other_names else stored


def _fqn(source: Source, ref: TableRef, name: str) -> str:
    return names.join(source.service, source.database, names.entity_name(ref.schema), names.entity_name(name))


def locate(
    source: Source, scope: Scope, listing: Listing, stored: Mapping[str, StoredAsset]
) -> tuple[list[Located], list[Change]]:
    """Each listed table's FQN, and the failures: the listing's own, and tables that would share a name.

    Other files' failures do not concern a task that names its tables and finds them all.
    """
    damaged = dict(_damaged(listing, stored))
    proper = [Located(ref, _fqn(source, ref, ref.name)) for ref in listing.tables if ref.key not in damaged]
    uses = Counter(table.fqn for table in proper)
    located = []
    failures = [
        Change(key, "failed", str(reason), "source", permanent=isinstance(reason, ConfigurationError))
        for key, reason in {**listing.failures, **damaged}.items()
    ]
    by_fqn = {table.fqn: table.ref for table in proper}
    adopted = former_entities(by_fqn, stored, listing.former_name_of) if isinstance(source, FileSource) else {}
    for table in proper:
        former = _fqn(source, table.ref, table.ref.former_name) if table.ref.former_name else table.fqn
        if uses[table.fqn] > 1:
            reason = f"another table would also be named {table.fqn}; exclude one of them"
            failures.append(Change(table.ref.key, "failed", reason, "source", permanent=True))
        elif isinstance(entity := adopted.get(table.fqn), Exception):
            failures.append(Change.failure(table.ref.key, entity, "source"))
        elif entity:
            located.append(Located(table.ref, entity))
        elif former in stored and former not in uses and table.fqn not in stored:
            located.append(Located(table.ref, former))
        else:
            located.append(table)
    if failures and scope.only and isinstance(source, FileSource):
        known = {name for it in located for name in (it.ref.key, it.fqn)}
        failures = [] if all(is_plain(it) and it in known for it in scope.only) else failures
    return located, failures


def _damaged(listing: Listing, stored: Mapping[str, StoredAsset]) -> Iterator[tuple[str, ContentError]]:
    """The key and the fault of each live table whose files are there, but are no longer that table."""
    for table in (it for it in stored.values() if not it.deleted):
        source, location = table.source, table.location_path
        if source and source.version and location and (why := listing.damage_at(location, source.version)):
            yield source.key, ContentError(why)


def key_in(listing: Listing, origins: Container[str], table: AnyAsset) -> str | None:
    """An entity's key in the source, if that source could have made it."""
    it = table.source
    return it.key if it and it.origin in origins and (not it.version or listing.is_own_version(it.version)) else None


def why_empty(source: Source, scope: Scope, located: Sequence[Located], listing: Listing) -> str | None:
    """The reason that a run has no table, or None. An empty shard is fine, as long as some shard has work."""
    if any(scope.asks_for(table.ref.key, table.fqn) for table in located):
        return None
    if located:
        return f"None of {len(located)} tables, such as {located[0].ref.key}, matches only={list(scope.only)}"
    skipped = listed([f"{key} ({reason})" for key, reason in listing.skipped.items()], 3)
    return f"No table was found in {source}" + (f"; it skipped {skipped}" if skipped else "")


def field_ids(table: Asset) -> dict[str, int]:
    """The field ids by path. Empty if the source has none, or another tool has changed the columns since."""
    if not (source := table.source) or not source.field_ids:
        return {}
    paths = list(table.columns_by_path())
    return dict(zip(paths, source.field_ids, strict=False)) if source.paths == digest(paths) else {}


def uuid_of(table: AnyAsset) -> str | None:
    return table.source.uuid if table.source else None


def moves_of(table: AnyAsset) -> int:
    return table.source.moves if table.source else 0


def moved_to(table: AnyAsset) -> str | None:
    """The new FQN, if this is the entity that a renamed table has left."""
    return table.source.moved_to if table.source else None


def moved_from(table: AnyAsset) -> list[str]:
    """The FQNs from which a renamed table has yet to get something."""
    return [it if isinstance(it, str) else it.fqn for it in (table.source.moved_from if table.source else ())]


def occupant(entity: AnyAsset) -> str:
    """A text that changes whenever a table arrives at this entity."""
    return f"{uuid_of(entity)} {moves_of(entity)}"


def is_built_from(old: Asset, new: AnyAsset) -> bool:
    """Whether the table of a retired entity has arrived at the entity of its new name."""
    return not (old.source and old.source.move) or old.source.move.target != occupant(new)


def successor(server: Server, old: Asset) -> Asset | None:
    """The entity that has been built from a retired one, if any."""
    new = server.assets.find("table", fqn, deleted_too=True) if (fqn := moved_to(old)) else None
    return new if new and is_built_from(old, new) else None


def is_outdated(server: Server, old: Asset) -> bool:
    """Whether this is a retired entity whose tags and edges are all on the table's new one by now."""
    return (new := successor(server, old)) is not None and old.fqn not in moved_from(new)


def check_lined_up(table: Asset, spec: TableSpec) -> None:
    """Fail unless the entity shows the table as it is. Tags protect values only on the right columns."""
    stored, actual = {names.join(column.name) for column in table.columns}, dict(paths_of(spec.columns)).keys()
    ids = field_ids(table)
    if actual - stored or (stored - actual and not spec.may_have_more_columns):
        lacks, has = (listed(map(names.dotted, sorted(it))) or "none" for it in (actual - stored, stored - actual))
        cause = f"its columns in OpenMetadata are not the source's (missing: {lacks}; garbled or gone: {has})"
    elif uuid_of(table) not in (None, spec.uuid) or (ids and ids != {at: c.field_id for at, c in walk(spec.columns)}):
        cause = "it was replaced or its columns changed since it was ingested"
    elif moved_to(table):
        cause = "its entity is still that of a table that was renamed"
    elif table.state.pending:
        cause = "its last ingestion did not finish"
    else:
        return
    raise OmgovError(f"{cause}; run IngestTablesOperator first")


def is_anothers(table: Asset, origin: str, uuid: str | None, version: str | None) -> bool:
    """Whether another source made the table, and nothing shows that it is this one reached another way."""
    source = table.source
    if source is None or source.origin == origin or table.deleted:
        return False
    return source.uuid != uuid or source.version not in (None, version)
