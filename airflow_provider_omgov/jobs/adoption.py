"""Finds the entities that OpenMetadata's own connectors made for a source's tables under other names."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from airflow_provider_omgov.common.errors import UnfitError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.tables import TableRef


def former_entities(
    tables: Mapping[str, TableRef], stored: Mapping[str, StoredAsset], former_name_of: Callable[[TableRef], str | None]
) -> dict[str, str | Exception]:
    """By a table's own FQN, the FQN of the entity that it has or adopts instead, or why that cannot be told.

    An adopted entity records its table's key, so it stays that table's whatever appears later.
    """
    ours = ((it.fqn, it.source) for it in stored.values() if it.source)
    entities = {(names.parent(fqn), it.key): fqn for fqn, it in ours if not it.moved_to}
    places = {fqn: (names.parent(fqn), ref.key) for fqn, ref in tables.items()}
    adopted = {fqn: entities[place] for fqn, place in places.items() if fqn not in stored and place in entities}
    found: dict[str, str | Exception] = dict(adopted)
    for fqn, entity in adopted.items():
        if entity in tables:
            found[entity] = UnfitError(
                f"{tables[fqn].key} was adopted under its name, {entity}; give it a source with another database"
            )
    free = {fqn for fqn, it in stored.items() if not (it.source or it.deleted or fqn in tables)}
    new = [fqn for fqn in tables if free and fqn not in stored and fqn not in found]
    candidates = defaultdict(list)
    for fqn, name in each(new, lambda it: former_name_of(tables[it]), "Looking for tables to adopt"):
        if isinstance(name, Exception):
            found[fqn] = name
        elif name and (former := f"{names.parent(fqn)}.{names.join(names.entity_name(name))}") in free:
            candidates[former].append(fqn)
    for former, fqns in candidates.items():
        unclear = UnfitError(
            f"{former} could have been made for any of {listed(tables[it].key for it in fqns)}; "
            "exclude the wrong ones for one run, so that the right one adopts it"
        )
        found |= dict.fromkeys(fqns, unclear if len(fqns) > 1 else former)
    return found
