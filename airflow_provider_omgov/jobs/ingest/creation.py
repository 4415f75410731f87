"""Creates a table, and checks that it arrived as it was sent."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import apply_edit, plan_creation
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions
from airflow_provider_omgov.jobs.ingest.columns import restore_pending
from airflow_provider_omgov.jobs.ingest.update import TableUpdate, settled
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset

Guards = Callable[[], Sequence[Restriction]]
"""Gives the restrictions as they are after the writes. One may have been made during this run."""


def plan_table(update: TableUpdate, table: Asset, change: Change, guards: Guards) -> Step:
    """The step that creates this table."""
    server, sent = update.server, StoredAsset.of(table)
    if not update.predecessor:
        # A bulk write would go over a later report that another run has just created.
        return plan_creation(
            server, table, change, in_bulk=not update.as_of, check=partial(verify, server, sent, guards)
        )

    def write() -> Iterator[Change]:
        server.assets.create(update.refreshed().draft()[0])
        return verify(server, sent, guards, restore_pending.finish(server, server.assets.read(sent)))

    return Step([change], write, content=table.as_json(), drafts=lambda: [draft_of(settled(sent.load()))])


def verify(server: Server, sent: StoredAsset, guards: Guards, stored: Asset) -> Iterator[Change]:
    """The failures that a new table shows when it is read back. A restriction that it lacks is added."""
    draft = sent.load()
    if stored.source and _maker(draft) != _maker(stored):
        yield Change(draft.fqn, "failed", "another run created it at the same moment; run again")
    elif lost := _lost(draft, stored):
        yield Change(draft.fqn, "failed", f"OpenMetadata stored it without {lost}; run again")
    elif any(it.covers(stored) and it.tag not in stored.tag_names for it in guards()):
        yield from apply_edit(server, stored, partial(apply_restrictions, guards()))


def _maker(table: Asset) -> object:
    return (source := table.source) and (source.origin, source.uuid, source.as_of)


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
