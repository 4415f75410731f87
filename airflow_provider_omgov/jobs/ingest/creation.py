"""Creates a table, and checks that it arrived as it was sent."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.edits import apply_edit, plan_creation
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.ingest.columns import restore_pending
from airflow_provider_omgov.jobs.ingest.rename.snapshots import is_snapshot
from airflow_provider_omgov.jobs.ingest.update import TableUpdate, settled
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import RejectedError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset

Restrictions = Callable[[], Sequence[Restriction]]
"""Gives the restrictions as they are after the writes. One may have been made during this run."""


def plan_table(update: TableUpdate, restrictions: Restrictions, *, in_bulk: bool) -> Step | Change:
    """The step that creates a table, or the failure that prevents it."""
    table, change = update.draft()
    if change.action == "failed":
        return change
    server, sent = update.server, StoredAsset.of(table)
    check = partial(_verify, server, sent, restrictions)
    if not update.arrival.old:
        return plan_creation(server, table, change, in_bulk=in_bulk, check=check)

    def write() -> Iterator[Change]:
        current = update.refreshed()
        yield from _create_renamed(server, fresh := current.draft()[0], current.arrival.old)
        stored = restore_pending.finish(server, server.assets.read(fresh))
        yield from _verify(server, StoredAsset.of(fresh), restrictions, stored)

    return Step([change], write, content=digest(table.as_json()), drafts=lambda: [draft_of(settled(sent.load()))])


def _create_renamed(server: Server, table: Asset, old: StoredAsset | None) -> Iterator[Change]:
    """Create a renamed table. Nobody can correct a snapshot, so what has gone out of date in one is left out."""
    try:
        server.assets.create(table)
    except RejectedError as error:
        if not (old and is_snapshot(old.load())):
            raise
        properties, keys = table.custom_properties, table.table_constraints
        table.extension, table.table_constraints = {}, [it for it in keys if not it.referred_columns]
        server.assets.create(table)
        left = [f'custom property "{it[0]}"' for it in properties.items() if not _add_property(server, table, *it)]
        left += ["foreign keys"] * (table.table_constraints != keys)
        detail = f"{error} So it was created without its {listed(left)}; see {old.fqn}."
        yield from [Change(table.fqn, "failed", detail, permanent=True)] if left else ()


def _add_property(server: Server, table: Asset, name: str, value: object) -> bool:
    """Set a custom property that the table lacks, and return whether the server took it."""
    try:
        server.assets.update(server.assets.read(table), lambda draft: draft.extension.setdefault(name, value))
    except RejectedError:
        return False
    return True


def _verify(server: Server, sent: StoredAsset, restrictions: Restrictions, stored: Asset) -> Iterator[Change]:
    """The failures that a new table shows when it is read back. A restriction that it lacks is added."""
    draft = sent.load()
    if stored.source and _maker(draft) != _maker(stored):
        yield Change(draft.fqn, "failed", "another run created it at the same moment; run again")
    elif lost := _lost(draft, stored):
        yield Change(draft.fqn, "failed", f"OpenMetadata stored it without {lost}; run again")
    elif any(it.covers(stored) and it.tag not in stored.tag_names for it in restrictions()):
        yield from apply_edit(server, stored, partial(apply_restrictions, restrictions()))


def _maker(table: Asset) -> object:
    return (source := table.source) and (source.origin, source.uuid, source.version)


def _lost(draft: Asset, stored: Asset) -> str | None:
    """In words, something of the draft that the stored table lacks."""
    parts = stored.parts()
    for path, part in draft.parts().items():
        if path not in parts:
            return f'column "{path}"'
        for label in part.own_labels:
            if label.tag not in parts[path].tag_names:
                return label.tag
    return None if stored.source else "this provider's notes"
