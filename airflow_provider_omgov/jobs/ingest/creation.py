"""Creates tables in bulk, and checks that they arrived as they were sent."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.engine.edits import apply_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import stored_guards, uphold
from airflow_provider_omgov.jobs.ingest.columns import restore_pending
from airflow_provider_omgov.jobs.ingest.update import TableUpdate, settled
from airflow_provider_omgov.openmetadata.assets import BULK_SIZE, failures_of
from airflow_provider_omgov.openmetadata.drafts import Draft as Planned
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server


class Draft(NamedTuple):
    update: TableUpdate
    table: Asset
    change: Change


def batches(server: Server, drafts: Sequence[Draft]) -> Iterator[Step]:
    for update, table, change in drafts:
        if update.as_of:  # a bulk write would go over a later report that another run has just created
            yield Step([change], partial(server.assets.create, table), content=digest(table.as_json()))
    in_bulk = [draft for draft in drafts if not draft.update.as_of]
    for start in range(0, len(in_bulk), BULK_SIZE):
        batch = in_bulk[start : start + BULK_SIZE]
        content = digest([it.table.as_json() for it in batch])
        yield Step(
            [it.change for it in batch],
            partial(_create, server, batch),
            content=content,
            drafts=partial(_drafts, batch),
        )


def read_back(server: Server, database: Asset, drafts: Sequence[Draft]) -> Iterator[Step]:
    def read() -> Iterator[Asset]:
        """Not all are held at once, beside their drafts. A few reports do not list a whole database."""
        if not drafts[0].update.as_of:
            return server.assets.inside(database, "table")
        return filter(None, all_of(drafts, lambda it: server.assets.find("table", it.table.fqn), "Reading back"))

    def check() -> Iterator[Change]:
        guards = stored_guards(server, database.place[0])  # a restriction may have been made during this run
        unseen = {it.table.fqn: it.table for it in drafts}
        for stored in read():
            if (draft := unseen.pop(stored.fqn, None)) is None:
                continue
            if stored.source and _maker(draft) != _maker(stored):
                yield Change(draft.fqn, "failed", "another run created it at the same moment; run again")
            elif lost := _lost(draft, stored):
                yield Change(draft.fqn, "failed", f"OpenMetadata stored it without {lost}; run again")
            elif any(it.covers(draft) and it.tag not in draft.tag_names for it in guards):
                yield from apply_edit(server, stored, partial(uphold, guards))
        for fqn in unseen:
            yield Change(fqn, "failed", "OpenMetadata accepted it, but it does not read back; run again")

    if drafts:
        yield Step([Change(database.fqn, "unchanged", kind="database")], check, counted=False)


def _create(server: Server, batch: Sequence[Draft]) -> Iterator[Change]:
    tables = [update.refreshed().draft()[0] if update.predecessor else table for update, table, _ in batch]
    failures = server.assets.create_tables(tables)
    unfinished = [table for table in tables if table.state.pending and table.fqn not in failures]
    failures |= failures_of(lambda table: restore_pending.finish(server, server.assets.read(table)), unfinished)
    return (Change.failure(fqn, error) for fqn, error in failures.items())


def _drafts(batch: Sequence[Draft]) -> Iterator[Planned]:
    return (draft_of(settled(it.table.clone())) for it in batch)


def _maker(table: Asset) -> object:
    return (source := table.source) and (source.origin, source.uuid, source.as_of)


def _lost(draft: Asset, stored: Asset) -> str | None:
    parts = stored.parts()
    for path, part in draft.parts().items():
        if path not in parts:
            return f'column "{path}"'
        for label in part.own_labels:
            if label.tag not in parts[path].tag_names:
                return label.tag
    return None if stored.source else "this provider's notes"
