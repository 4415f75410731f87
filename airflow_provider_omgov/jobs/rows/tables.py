"""Finds the tables that a task reads rows of, in the source and in OpenMetadata."""

from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.source_tables import Located, database_of, locate, why_empty
from airflow_provider_omgov.openmetadata.assets import MOST_BY_NAME
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.base import Reader
from airflow_provider_omgov.sources.tables import Listing
from airflow_provider_omgov.spec.globs import is_plain, matches
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import Source


@dataclass(frozen=True, kw_only=True)
class TaskTables:
    """A source's tables, and those of them that one task works on. Each mapping is by FQN."""

    stored: dict[str, StoredAsset]
    """The database's tables in OpenMetadata, or just those that `only` names."""
    located: dict[str, Located]
    """Every table that the source lists."""
    in_scope: dict[str, Located | None]
    """The task's own. None stands for one that was ingested from the source, which does not list it now."""
    failures: list[Change]
    is_listed: bool
    """False if the source could not be listed."""
    nothing_matched: str | None


def find_tables(server: Server, reader: Reader, scope: Scope) -> TaskTables:
    """List both sides. A source that cannot be listed is one of the failures, since purges must still happen."""
    source, listing = reader.source, None
    located: list[Located] = []
    try:
        listing = reader.list_tables()
    except OmgovError as error:
        failures = [Change.failure(source.service, error, "source")]
    named = listing and _by_name(server, source, listing, scope)
    stored = {it.fqn: it for it in named or server.assets.inside(database_of(source), "table")}
    if listing:
        located, failures = locate(source, listing, stored)
    keys = {fqn: it.source.key for fqn, it in stored.items() if it.source and it.source.origin == reader.origin}
    ingested = dict.fromkeys(fqn for fqn, key in keys.items() if source.selects(key) and scope.holds(key, fqn))
    return TaskTables(
        stored=stored,
        located={it.fqn: it for it in located},
        in_scope=ingested | {it.fqn: it for it in located if scope.holds(it.ref.key, it.fqn)},
        failures=failures,
        is_listed=bool(listing),
        nothing_matched=why_empty(source, scope, located) if listing else None,
    )


def is_for(glob: str, table: Located) -> bool:
    """Whether a glob matches the table's name in the source, or its FQN."""
    return matches(table.ref.key, glob) or matches(table.fqn, glob)


def _by_name(server: Server, source: Source, listing: Listing, scope: Scope) -> list[StoredAsset] | None:
    """The tables that `only` names, each read by itself. None unless they are few, and both sides have them all."""
    if not (0 < len(scope.only) <= MOST_BY_NAME and all(map(is_plain, scope.only))):
        return None
    located, _ = locate(source, listing, {})
    by_name = [{it.fqn for it in located if is_for(name, it)} for name in scope.only]
    if not all(by_name):
        return None
    fqns = sorted(set().union(*by_name))
    found = server.assets.named("table", fqns)
    return found if len(found) == len(fqns) else None
