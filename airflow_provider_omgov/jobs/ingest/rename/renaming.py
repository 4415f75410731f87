"""An unfinished rename. People may edit the table under both names until the old one is retired or taken.

Until then the new entity holds the old one's curation as it was last copied: its *original*. That shows which of the
two was edited since, and its being there shows that the rename is unfinished.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from airflow_provider_omgov.jobs.source_tables import curation_in, field_ids, held, is_original, moved_to, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled, own
from airflow_provider_omgov.openmetadata.packing import packed


def original_of(heir: Asset, old: Asset) -> Asset | None:
    return next((it for it in held(heir) if is_original(it, heir, old)), None)


def originals(heir: Asset, *, name_in_use: bool) -> list[Asset]:
    own_copies = (it for it in held(heir) if uuid_of(it) == uuid_of(heir))
    return [it for it in own_copies if it.source and it.source.name_in_use == name_in_use]


def forget_original(old: Asset, heir: Asset) -> None:
    if source := heir.source:
        source.copied = {}
        source.former = [it.as_json() for it in held(heir) if not is_original(it, heir, old)]


def held_for_others(table: Asset) -> list[Asset]:
    """The curation of tables that have lost this entity."""
    return [it for it in held(table) if uuid_of(it) != uuid_of(table)]


def has_lost_entity(predecessor: Asset) -> bool:
    """Whether this is what was held as another table took it, and so can no longer be edited."""
    return predecessor.source is not None and predecessor.source.settings is not None


def copy_to_hold(table: Asset, *, name_in_use: bool = False) -> dict[str, Any]:
    copy = table.model_copy(update={"extension": table.custom_properties, "schema_definition": None}).clone()
    if copy.source:
        copy.source.former, copy.source.name_in_use = [], name_in_use
    return copy.as_json()


def latest(predecessor: Asset, now: Asset) -> Asset:
    """The predecessor's curation in a fresh read of its entity, which another table may have taken over by now."""
    if now.source and now.source.moved_to and now.id == predecessor.id and not now.source.uuid:
        now.source.uuid = uuid_of(predecessor)
    return curation_in(now, uuid_of(predecessor)) or predecessor


def unfinished(tables: Collection[Asset], *, name_in_use: bool = False) -> Iterator[tuple[Asset, Asset]]:
    """The old and the new entity of each rename among these that is to end with a retirement, or else a takeover."""
    by_id = {table.id: table for table in tables}
    for heir in tables:
        for old in filter(None, (by_id.get(it.id) for it in originals(heir, name_in_use=name_in_use))):
            if name_in_use:
                is_open = curation_in(old, uuid_of(heir)) is not None
            else:
                is_open = uuid_of(old) == uuid_of(heir) or moved_to(old) == heir.fqn
            if is_open:
                yield old, heir


def going_on(stored: Mapping[str, Asset], listed: Collection[str]) -> list[tuple[Asset, Asset]]:
    """The unfinished renames that the source still bears out."""
    return [(old, heir) for old, heir in unfinished(stored.values()) if heir.fqn in listed and old.fqn not in listed]


def resume(stored: Mapping[str, Asset], listed: Collection[str]) -> dict[str, Asset]:
    """The same tables, but an old name that was marked as moved, and not seen to be retired unchanged, has its UUID."""
    resumed = dict(stored)
    for old, heir in going_on(stored, listed):
        copy = old.clone()
        if copy.source:
            copy.source.uuid = uuid_of(heir)
        resumed[old.fqn] = packed(copy)
    return resumed


def is_edited(table: Asset, since: Asset) -> bool:
    return _curation(table) != _curation(since)


def caught_up(heir: Asset, old: Asset, original: Asset) -> list[Asset]:
    """Copies of the two, in which the heir has taken over the edits since `original`, and `old` no longer competes."""
    heir, old = heir.clone(), old.clone()
    heirs, copied = _by_field(heir), _by_field(original)
    for key, part in _by_field(old).items():
        if key in heirs and key in copied:
            _take_over(heirs[key], part, copied[key])
    for field in ("owners", "domains"):
        now, before = ([ref.id for ref in own(getattr(it, field))] for it in (old, original))
        if now != before:
            setattr(heir, field, getattr(old, field))
        setattr(old, field, [])
    for name in old.custom_properties.keys() | original.custom_properties.keys():
        if (value := old.extension.get(name)) != original.extension.get(name):
            heir.extension = {key: it for key, it in (heir.extension | {name: value}).items() if it is not None}
    old.extension = {}
    return [heir, old]


def _curation(table: Asset) -> object:
    parts = {path: (it.tag_names, _values(it)) for path, it in table.parts().items()}
    links = {ref.id for ref in own([*table.owners, *table.domains])}
    return parts, links, table.custom_properties, table.table_constraints


def _take_over(heir: Labelled, old: Labelled, original: Labelled) -> None:
    for field, value in _values(old).items():
        if value != _values(original)[field]:
            setattr(heir, field, value)
        setattr(old, field, None)
    heir.tags = [it for it in heir.tags if it.tag not in original.tag_names - old.tag_names]
    old.tags = [it for it in old.tags if it.tag not in original.tag_names]


def _values(part: Labelled) -> dict[str, object]:
    more = ("extension", "constraint") if isinstance(part, Column) else ()
    return {field: getattr(part, field) or None for field in ("description", "display_name", *more)}


def _by_field(table: Asset) -> dict[int | str, Labelled]:
    ids = field_ids(table)
    return {ids.get(path, path): part for path, part in table.parts().items()}
