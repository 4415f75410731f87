"""Finds the entities that OpenMetadata's own connectors made for a source's tables under other names."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping

from airflow_provider_omgov.common.errors import UnfitError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.tables import TableRef


def former_entities(
    tables: Mapping[str, TableRef],
    stored: Mapping[str, StoredAsset],
    former_name_of: Callable[[TableRef], str | None] | None,
) -> dict[str, str | Exception]:
    """By a table's own FQN, the FQN of the entity that it has or adopts instead, or why it can have none.

    An adopted entity records its table's key, so it stays that table's whatever appears later.
    """
    adopted = _adopted(tables, stored)
    found: dict[str, str | Exception] = {**adopted, **_name_clashes(tables, stored, set(adopted.values()))}
    free = {fqn for fqn, it in stored.items() if not (it.source or it.deleted or fqn in tables)}
    if free and former_name_of:
        new = {fqn: ref for fqn, ref in tables.items() if fqn not in stored and fqn not in found}
        found |= _to_adopt(new, free, former_name_of)
    return found


def _adopted(tables: Mapping[str, TableRef], stored: Mapping[str, StoredAsset]) -> dict[str, str]:
    """The entities that earlier runs adopted."""
    ours = ((it.fqn, it.source) for it in stored.values() if it.source)
    entities = {(names.parent(fqn), it.key): fqn for fqn, it in ours if not it.moved_to}
    places = {fqn: (names.parent(fqn), ref.key) for fqn, ref in tables.items() if fqn not in stored}
    return {fqn: entities[place] for fqn, place in places.items() if place in entities}


def _name_clashes(
    tables: Mapping[str, TableRef], stored: Mapping[str, StoredAsset], in_use: Container[str]
) -> dict[str, Exception]:
    """An error for each table whose name is that of an adopted one, which this source need not list."""
    entities = (it for fqn in tables if (it := stored.get(fqn)) and (fqn in in_use or not it.deleted))
    return {
        it.fqn: UnfitError(
            f"{it.source.key} was adopted under its name, {it.fqn}; give it a source with another database"
        )
        for it in entities
        if it.source and it.source.key != tables[it.fqn].key and not it.source.uuid
    }


def _to_adopt(
    tables: Mapping[str, TableRef], free: Container[str], former_name_of: Callable[[TableRef], str | None]
) -> dict[str, str | Exception]:
    """The free entity that fits each table and no other."""
    found: dict[str, str | Exception] = {}
    candidates = defaultdict(list)
    for fqn, name in each(list(tables), lambda it: former_name_of(tables[it]), "Looking for tables to adopt"):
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
