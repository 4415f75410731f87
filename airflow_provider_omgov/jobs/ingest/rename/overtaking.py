"""The source may change again before a rename has ended. Only two names' edits can be merged, so it ends first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.column_paths import child_path
from airflow_provider_omgov.jobs.ingest.rename import renaming
from airflow_provider_omgov.jobs.ingest.source_scan import Sighting, Specs
from airflow_provider_omgov.jobs.source_tables import Located, field_ids, uuid_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.sources.tables import ColumnSpec, TableRef, TableSpec
from airflow_provider_omgov.spec.scope import Scope

_RENAMED_AGAIN = "it was renamed again before its last rename had ended; a whole run ends that one, so run again"
_NAME_IN_USE = "its name belongs to the unfinished rename of {} to {}; a whole run ends that rename, so run again"


def rewound(seen: Sighting, ours: Sequence[Asset], scope: Scope) -> Sighting:
    """As if each unfinished rename were the last thing that happened to its table and to its two names.

    `ours` are what this source may retire. A rename from any other name never ends, so nothing waits for it.
    """
    if not (renames := list(_unfinished(seen, ours))):
        return seen
    listed, mine, read = seen.listed, {it.fqn for it in seen.mine}, seen.read
    homes, waiting, specs = dict(seen.homes), dict[str, str](), Specs()
    stand_ins: list[tuple[Located, bool]] = []  # and whether each is this run's to write
    for old, heir, reserved in renames:
        uuid = uuid_of(heir) or ""
        # A table that was not read is taken to be where it was last seen.
        home = seen.homes.get(uuid) or (heir.fqn if heir.fqn in listed and heir.fqn not in read else None)
        taken = reserved.intersection(listed) - {home}
        if not home and not taken:  # it was only dropped, and the rename waits for its return
            continue
        homes[uuid] = heir.fqn
        waiting |= dict.fromkeys(taken, _NAME_IN_USE.format(old.fqn, heir.fqn))
        stand_in = _located(heir)
        if not home:
            specs[heir.fqn] = _as_stored(heir)
            stand_ins.append((stand_in, not scope.only and scope.in_shard(stand_in.ref.key)))
        elif home != heir.fqn:
            specs[heir.fqn], waiting[home] = read[home], _RENAMED_AGAIN
            stand_ins.append((stand_in, home in mine))
            if old.fqn not in reserved and _is_undone(seen, old, heir):  # a swap ends when the old name is taken
                other = specs[old.fqn] = read[heir.fqn]
                homes[other.uuid or ""] = old.fqn
                stand_ins.append((_located(old), home in mine))
    hidden = {it.ref.key for it in seen.located if it.fqn in waiting}
    refs = [ref for ref in seen.listing.tables if ref.key not in hidden] + [it.ref for it, _ in stand_ins]
    return replace(
        seen,
        listing=replace(seen.listing, tables=refs),
        located=[it for it in seen.located if it.fqn not in waiting] + [it for it, _ in stand_ins],
        mine=[it for it in seen.mine if it.fqn not in waiting] + [it for it, is_mine in stand_ins if is_mine],
        specs={fqn: spec for fqn, spec in seen.specs.items() if fqn not in waiting} | specs,
        homes=homes,
        failures=seen.failures + [Change(fqn, "failed", why) for fqn, why in sorted(waiting.items()) if fqn in mine],
    )


def _unfinished(seen: Sighting, ours: Sequence[Asset]) -> Iterator[tuple[Asset, Asset, set[str]]]:
    """The old and the new entity, and the names that no other table may take yet."""
    for old, heir in renaming.unfinished(ours):
        yield old, heir, {old.fqn, heir.fqn}
    for old, heir in renaming.unfinished(ours, name_in_use=True):
        # If no other table has the new name, going back is a plain rename, which merges the edits.
        if seen.listed.get(heir.fqn) not in (None, uuid_of(heir)) or not _is_undone(seen, old, heir):
            yield old, heir, {heir.fqn}


def _is_undone(seen: Sighting, old: Asset, heir: Asset) -> bool:
    """Whether the table is back at an entity that it never lost."""
    return uuid_of(old) == uuid_of(heir) and seen.homes.get(uuid_of(old) or "") == old.fqn


def _located(table: Asset) -> Located:
    key = table.source.key if table.source else ""
    return Located(TableRef(key=key, schema=table.place[-2], name=table.name), table.fqn)


def _as_stored(table: Asset) -> TableSpec:
    """For a table that has left the source. Its columns are all that it takes to merge its two names' edits."""
    ids = field_ids(table)

    def spec(column: Column, parent: str) -> ColumnSpec:
        path = child_path(parent, column.name)
        return ColumnSpec(
            name=column.name,
            data_type=column.data_type or "",
            type_text=column.data_type_display or "",
            item_type=column.array_data_type,
            length=column.data_length,
            precision=column.precision,
            scale=column.scale,
            required=column.constraint == "NOT_NULL",
            field_id=ids.get(path),
            children=tuple(spec(child, path) for child in column.children or ()),
        )

    columns = tuple(spec(column, "") for column in table.columns)
    return TableSpec(columns=columns, version="", uuid=uuid_of(table), is_view=table.table_type == "View")
