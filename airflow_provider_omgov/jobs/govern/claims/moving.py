"""Hands the claims of some marks to another. Only notes are written, so no label or value is ever off."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.claims.census import Census, is_record
from airflow_provider_omgov.jobs.govern.claims.joining import Joining
from airflow_provider_omgov.jobs.govern.glossary.claims import move_claims
from airflow_provider_omgov.jobs.govern.organization.record import Key, notes_in, record_for
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord, place_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.glossaries import Term
from airflow_provider_omgov.openmetadata.patch import difference
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, EntityNotes
from airflow_provider_omgov.openmetadata.wire import edited
from airflow_provider_omgov.spec.workflow import record_of


class Takeover:
    """Plans the move of all claims but restrictions.

    The new mark's record first learns where the claims are, so that its plans find each as soon as it has moved.
    """

    def __init__(self, server: Server, census: Census, old: Sequence[str], new: str) -> None:
        self._server, self._census, self._old, self._new = server, census, old, new
        self._joining = Joining(server, old, new)
        self._assets = [it for it in census.holding(old) if it.claimants or not is_record(it)]
        self._terms = [it for it in census.terms if not {*it.state.imported, *it.state.terms}.isdisjoint(old)]

    def plan(self) -> Plan:
        plan = Plan(findings=list(self._census.out_of_reach(self._old)), only_edits=True)
        plan.prepare(*PipelineRecord(self._server, record_of(self._new)).keep())
        plan.prepare(*self._plan_record(plan.steps))
        noted = plan.steps
        plan.add(*self._plan_assets(noted), *self._plan_terms(noted))
        return plan

    def _plan_record(self, needs: Sequence[Step]) -> Iterator[Step]:
        assets, record, new = self._server.assets, record_for(self._server, self._new), self._new
        claimed = [it for it in self._assets if it.claimants]
        tested = (it for it in claimed if not it.claimants.isdisjoint(mark + LEDGER for mark in self._old))
        places = {new: set(map(place_of, claimed)), new + LEDGER: set(map(place_of, tested))}
        glossaries = {new: {names.split(it.fqn)[0] for it in self._terms}}
        organization = {":".join(key): notes for key, notes in self._organization()}
        row_work = {key: it for mark in self._old for key, it in record_for(self._server, mark).state.row_work.items()}

        def edit(draft: Asset) -> None:
            state = draft.state
            for noted, more in ((state.visited, places), (state.glossaries, glossaries)):
                noted.update({name: sorted(its.union(noted.get(name, ()))) for name, its in more.items() if its})
            state.organization |= organization
            state.row_work = row_work | state.row_work
            state.took_over = sorted({*state.took_over, *self._old})

        if operations := difference(record, edited(record, edit)):
            change = Change(new, "updated", f"it takes over from {listed(self._old)}", "notes of")
            yield Step([change], lambda: assets.update(assets.read(record), edit), needs=needs, content=operations)

    def _organization(self) -> Iterator[tuple[Key, EntityNotes]]:
        """The new mark's notes on each team, domain or the like on which an old one has some."""
        mine, *theirs = (notes_in(record_for(self._server, mark)) for mark in (self._new, *self._old))
        for key in sorted({key for it in theirs for key in it}):
            if unit := self._server.units.find(*key):
                yield key, self._joining.one_note(unit, [it[key] for it in (mine, *theirs) if key in it])

    def _plan_assets(self, needs: Sequence[Step]) -> Iterator[Step | Change]:
        for asset in self._assets:
            item = plan_edit(self._server, asset, self._joining.edit, needs)
            if isinstance(item, Step):
                item = replace(item, changes=[self._line(asset.fqn, asset.kind, self._census.marks_on[asset])])
            yield item

    def _plan_terms(self, needs: Sequence[Step]) -> Iterator[Step]:
        def edit(term: Term) -> None:
            for mark in self._old:
                move_claims(term, mark, self._new)

        for term in self._terms:
            change = self._line(term.fqn, term.kind, {*term.state.imported, *term.state.terms})
            yield Step([change], partial(self._server.glossaries.update, term, edit), needs=needs)

    def _line(self, fqn: str, kind: str, marks: set[str]) -> Change:
        old = listed(sorted(marks.intersection(self._old)), 3)
        return Change(fqn, "updated", f"the claims of {old} pass to {self._new}", kind)
