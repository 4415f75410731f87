"""A rename that is under way. People may edit the table under both names until the old one is retired.

Until then the new entity holds the old one's curation as it was last copied: its *original*. That shows which of the
two was edited since, and its being there shows that the rename is unfinished.
"""

from collections.abc import Collection, Iterator

from airflow_provider_omgov.jobs.tables import field_ids, held, is_original, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled, own
from airflow_provider_omgov.openmetadata.packing import packed


def original_of(heir: Asset, old: Asset) -> Asset | None:
    return next((it for it in held(heir) if is_original(it, heir, old)), None)


def forget_original(old: Asset, heir: Asset) -> None:
    if heir.state.source:
        heir.state.source.copied = {}
        heir.state.source.former = [it.as_json() for it in held(heir) if not is_original(it, heir, old)]


def unfinished(tables: Collection[Asset]) -> Iterator[tuple[Asset, Asset]]:
    """The old and the new entity of each rename among these."""
    by_id = {table.id: table for table in tables}
    for heir in tables:
        for old in (by_id.get(it.id) for it in held(heir) if uuid_of(it) == uuid_of(heir)):
            if old and (source := old.state.source) and (source.uuid == uuid_of(heir) or source.moved_to == heir.fqn):
                yield old, heir


def resume(stored: dict[str, Asset], listed: Collection[str]) -> set[str]:
    """In `stored`, give its UUID back to an old name that was marked as moved, but not seen to be retired unchanged.

    Returns the ids of the old entities whose renames go on.
    """
    renames = unfinished(stored.values())
    going_on = [(old, heir) for old, heir in renames if heir.fqn in listed and old.fqn not in listed]
    for old, heir in going_on:
        resumed = old.clone()
        if resumed.state.source:
            resumed.state.source.uuid = uuid_of(heir)
        stored[old.fqn] = packed(resumed)
    return {old.id for old, _ in going_on}


def curation(table: Asset) -> object:
    parts = {path: (it.tag_names, _values(it)) for path, it in table.parts().items()}
    links = {ref.id for ref in own([*table.owners, *table.domains])}
    return parts, links, table.custom_properties, table.table_constraints


def caught_up(heir: Asset, old: Asset, original: Asset) -> list[Asset]:
    """Copies of the two, in which the heir has taken over the edits since `original`, and `old` no longer competes."""
    heir, old = heir.clone(), old.clone()
    heirs, originals = _by_field(heir), _by_field(original)
    for key, part in _by_field(old).items():
        if key in heirs and key in originals:
            _take_over(heirs[key], part, originals[key])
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
