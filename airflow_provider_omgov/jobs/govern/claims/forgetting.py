"""Drops the notes that marks leave behind once their claims are gone."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.marks import mark_of
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER
from airflow_provider_omgov.openmetadata.stored import StoredAsset


def plan_forgetting(
    server: Server, assets: Iterable[StoredAsset], marks: Collection[str], needs: Sequence[Step], *, has_moved: bool
) -> Plan:
    """Plan to drop these marks' notes from the assets.

    A mark's record goes on listing the teams, domains and tags that it created, unless its claims have moved.
    """

    def forget(asset: Asset) -> set[str]:
        state, found = asset.state, set()
        for notes in (state.selectors, state.unannounced, state.visited, state.glossaries):
            found |= (claimants := {it for it in notes if mark_of(it) in marks})
            for claimant in claimants:
                del notes[claimant]
        found |= {mark for mark in marks if state.values.pop(mark + LEDGER, None)}
        for values in MARKED.values():
            if (mark := values.mark_in(state)) in marks:
                found.add(mark)
                values.forget(state)
        if (mark := names.unescape(asset.name)) in marks:
            if state.took_over or (has_moved and (state.organization or state.row_work)):
                found.add(mark)
            state.took_over = []
            if has_moved:
                state.organization, state.row_work = {}, {}
        return set(map(mark_of, found))

    def write(asset: StoredAsset) -> None:
        server.assets.update(server.assets.revived(asset) if asset.deleted else server.assets.read(asset), forget)

    steps = []
    for asset in assets:
        if found := forget(asset.load()):
            change = Change(asset.fqn, "updated", f"the notes of {listed(sorted(found), 3)} are dropped", asset.kind)
            steps.append(Step([change], partial(write, asset), counted=False, needs=needs))
    return Plan(stages=[steps] if steps else [], only_edits=True)
