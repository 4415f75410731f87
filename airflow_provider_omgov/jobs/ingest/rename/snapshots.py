"""Copies of a table's curation, which an entity stores during a rename."""

from collections.abc import Iterator
from typing import Any

from airflow_provider_omgov.jobs.source_tables import moves_of, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.stored import StoredAsset


def snapshot(table: Asset) -> dict[str, Any]:
    """The table as JSON, without the snapshots that it holds itself."""
    copy = table.model_copy(update={"extension": table.custom_properties, "schema_definition": None}).clone()
    if source := copy.source:
        source.former, source.restored = [], None
    return copy.as_json()


def held_by(entity: Asset) -> Iterator[Asset]:
    """The snapshots of the tables that had this entity before."""
    return map(Asset.model_validate, entity.source.former if entity.source else ())


def versions_in(entity: StoredAsset) -> list[StoredAsset]:
    """The entity and the snapshots that it holds, if they have a UUID."""
    held = held_by(entity.load()) if entity.source and entity.source.holds_snapshots else ()
    return list(filter(uuid_of, (entity, *map(StoredAsset.of, held))))


def earlier_version(entity: Asset, uuid: str | None, moves: int) -> Asset | None:
    """What an entity has of this table from before so many moves: the entity itself, or a snapshot that it holds."""
    return next((it for it in (entity, *held_by(entity)) if uuid_of(it) == uuid and moves_of(it) < moves), None)


def is_snapshot(version: Asset) -> bool:
    """Whether this is what an entity holds of a table that has lost it."""
    return version.source is not None and version.source.extras is not None


def is_editable(version: Asset) -> bool:
    """Whether people can still edit it. They cannot edit a deleted entity or a snapshot."""
    return not version.deleted and not is_snapshot(version)
