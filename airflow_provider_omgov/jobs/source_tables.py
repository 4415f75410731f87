"""Lines up a source's tables with OpenMetadata's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.packing import packed
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.tables import Listing, TableRef, TableSpec
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import Source


@dataclass(frozen=True)
class Located:
    ref: TableRef
    fqn: str


@dataclass(frozen=True)
class Lineup:
    stored: dict[str, Asset]
    located: list[Located]
    mine: list[Located]
    """Those of `located` that this run and shard are for."""


def database_of(source: Source) -> Asset:
    for argument, name in (("service", source.service), ("database", source.database)):
        if not isinstance(name, str) or not name.strip() or names.entity_name(name) != name:
            raise ConfigurationError(f"{argument}={name!r} is not a name that OpenMetadata accepts.")
    return Asset.new("database", source.service, source.database)


def stored_tables(server: Server, source: Source, *, deleted_too: bool = False) -> dict[str, Asset]:
    return {
        table.fqn: packed(table.load())
        for table in server.assets.inside(database_of(source), "table", deleted_too=deleted_too)
    }


def locate(source: Source, listing: Listing, stored: Mapping[str, Asset]) -> tuple[list[Located], list[Change]]:
    """Each listed table's FQN, and the failures: the listing's own, and tables that would share a name."""

    def fqn(ref: TableRef, name: str) -> str:
        return names.join(source.service, source.database, names.entity_name(ref.schema), names.entity_name(name))

    proper = [Located(ref, fqn(ref, ref.name)) for ref in listing.tables]
    uses = Counter(table.fqn for table in proper)
    located = []
    failures = [
        Change(key, "failed", str(reason), "source", permanent=isinstance(reason, ConfigurationError))
        for key, reason in listing.failures.items()
    ]
    for table in proper:
        former = fqn(table.ref, table.ref.former_name) if table.ref.former_name else table.fqn
        if uses[table.fqn] > 1:
            reason = f"another table would also be named {table.fqn}; exclude one of them"
            failures.append(Change(table.ref.key, "failed", reason, "source", permanent=True))
        elif former in stored and former not in uses and table.fqn not in stored:
            located.append(Located(table.ref, former))
        else:
            located.append(table)
    return located, failures


def why_empty(source: Source, scope: Scope, located: Sequence[Located]) -> str | None:
    """An empty shard is fine, as long as some shard has work."""
    if any(scope.asks_for(table.ref.key, table.fqn) for table in located):
        return None
    if located:
        return f"None of {len(located)} tables, such as {located[0].ref.key}, matches only={list(scope.only)}"
    return f"No table was found in {source}"


def field_ids(table: Asset) -> dict[str, int]:
    """By path. Empty if the source has none, or another tool has changed the columns since they were recorded."""
    if not (source := table.source) or not source.field_ids:
        return {}
    paths = list(table.columns_by_path())
    return dict(zip(paths, source.field_ids, strict=False)) if source.paths == digest(paths) else {}


def uuid_of(table: Asset) -> str | None:
    return table.source.uuid if table.source else None


def moved_to(table: Asset) -> str | None:
    """The new FQN, if this is the entity that a renamed table has left."""
    return table.source.moved_to if table.source else None


def held(table: Asset) -> Iterator[Asset]:
    """The copies of other entities' curation that it keeps during a rename."""
    return map(Asset.model_validate, table.source.former if table.source else ())


def is_original(former: Asset, heir: Asset, old: Asset) -> bool:
    return former.id == old.id and uuid_of(former) == uuid_of(heir)


def curation_in(entity: Asset, uuid: str | None) -> Asset | None:
    """The entity if it is this table's, or else what it has held since another table took it."""
    return next((it for it in (entity, *held(entity)) if uuid_of(it) == uuid), None)


def old_names(heir: Asset, stored: Mapping[str, Asset]) -> list[tuple[Asset, Asset]]:
    """Each entity that is still being renamed to this table: as it is, and as it was last copied."""
    found = ((old, it) for it in held(heir) if (old := stored.get(it.fqn)) and is_original(it, heir, old))
    return [(curation_in(old, uuid_of(heir)) or old, original) for old, original in found]


def check_lined_up(table: Asset, spec: TableSpec) -> None:
    """Tags protect values only while each is on the column that it was meant for."""
    stored, actual = {names.join(column.name) for column in table.columns}, dict(paths_of(spec.columns)).keys()
    ids = field_ids(table)
    if stored != actual:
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
