"""Rewrites the claims of several marks as those of one. No value changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from airflow_provider_omgov.engine.provenance.labels import claimed_labels, set_claimed_labels
from airflow_provider_omgov.engine.provenance.marks import WORKS
from airflow_provider_omgov.engine.provenance.values import set_entry
from airflow_provider_omgov.jobs.govern.curate.curator import Curator
from airflow_provider_omgov.jobs.govern.curate.fields import is_tier
from airflow_provider_omgov.jobs.govern.organization.fields import field_of
from airflow_provider_omgov.jobs.govern.organization.settling import in_force
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, EdgeClaim, EntityNotes, Unannounced
from airflow_provider_omgov.openmetadata.wire import Ref

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class Joining:
    """Rewrites the claims of the `old` marks as claims of the `new` one, joined with those that it has."""

    server: Server
    old: Sequence[str]
    new: str

    def edit(self, asset: Asset) -> list[str]:
        """Move the claims on an asset."""
        state, new = asset.state, self.new
        self._move_waiting_notes(asset)  # first, while it can be seen which mark holds what
        self._move_values(asset)
        for work in ("", *WORKS):
            held = {label for mark in (new, *self.old) for label in claimed_labels(asset, mark + work)}
            self._take(state.labels, work)
            set_claimed_labels(asset, new + work, held)
        for source, claims in _by_key(self._take(state.edges)).items():
            set_entry(state.edges, new, source, self._one_edge(asset, source, claims))
        for field, digests in _by_key(self._take(state.values, LEDGER)).items():
            set_entry(state.values, new + LEDGER, field, " ".join(sorted({*" ".join(digests).split()})))
        self._join_lists(state.risks, lambda it: (it.tag, it.column, it.hops, it.origin))
        self._join_lists(state.quality.tests if state.quality else {})
        self._join_lists(state.visited)
        for values in MARKED.values():
            values.move(state, self.old, new)
        # A mark that has noted no selector may select anything, so none of the claims lapses.
        if new in state.selectors:
            self._join_lists(state.selectors, str)
        for mark in self.old:
            state.selectors.pop(mark, None)
        for shard, events in _by_key(self._take(state.unannounced)).items():
            tables = {fqn: what for it in events for fqn, what in it.tables.items()}
            set_entry(state.unannounced, new, shard, Unannounced(tables=tables, more=sum(it.more for it in events)))
        return []

    def one_note(self, unit: Unit, notes: Sequence[EntityNotes]) -> EntityNotes:
        """One mark's notes on a team, domain or the like, in place of those of several."""
        people, fields = self.server.people, {}
        for name, claims in _by_key([in_force(people, it, unit) for it in notes]).items():
            stored = field_of(people, unit, name).stored_key()
            fields[name] = next((it for it in claims if it.value and it.value == stored), claims[0])
        made = unit.id if any(it.made == unit.id for it in notes) else ""
        maker = "" if made else max(it.maker for it in notes)
        shares = not (made or maker) and any(it.shares for it in notes)
        return EntityNotes(made=made, maker=maker, shares=shares, fields=fields)

    def _move_waiting_notes(self, asset: Asset) -> None:
        """Move the notes on fields that marks compete for. One is dropped if its rival is among the joined marks."""
        state, marks = asset.state, (self.new, *self.old)
        tiers = {mark: ["tier"] * any(map(is_tier, state.labels.get(mark, ()))) for mark in marks}
        fields = [{*state.values.get(it, ()), *state.handovers.get(it, ()), *tiers[it]} for it in marks]
        for name, notes in _by_key(self._take(state.handovers)).items():
            if sum(name in it for it in fields) == 1:
                set_entry(state.handovers, self.new, name, notes[0])

    def _move_values(self, asset: Asset) -> None:
        """Move the claims on values. If the marks wrote different ones to a field, keep that on the stored one."""
        for name, digests in _by_key(self._take(asset.state.values)).items():
            stored = self._curator.field(asset, name, lambda _: True).stored_key() if len({*digests}) > 1 else None
            set_entry(asset.state.values, self.new, name, stored if stored in digests else digests[0])

    def _one_edge(self, target: Asset, source: str, claims: Sequence[EdgeClaim]) -> EdgeClaim:
        """Join several claims on an edge. The result names the edge's pipeline, so that the new mark may prune it."""
        pipelines = sorted({it.pipeline for it in claims if it.pipeline})
        if len(pipelines) > 1:
            stored = self.server.lineage.between(Ref(id=source, type=target.kind), target.ref)
            pipelines = [it for it in pipelines if stored and stored.pipeline and stored.pipeline.id == it]
        links = _by_key([it.links for it in claims])
        return EdgeClaim(
            edge=any(it.edge for it in claims),
            links={to: sorted({it for sources in lists for it in sources}) for to, lists in links.items()},
            sql=list(dict.fromkeys(sql for it in claims for sql in it.sql)),
            pipeline=next(iter(pipelines), None),
            as_of=max(it.as_of for it in claims),
        )

    def _take(self, by_claimant: dict[str, _Entry], work: str = "") -> list[_Entry]:
        """Remove and return the entries of the new mark and of the old ones."""
        return [by_claimant.pop(mark + work) for mark in (self.new, *self.old) if mark + work in by_claimant]

    def _join_lists(self, by_claimant: dict[str, list[_Entry]], key: Callable[[_Entry], object] = str) -> None:
        if joined := {key(it): it for items in self._take(by_claimant) for it in items}:
            by_claimant[self.new] = [joined[it] for it in sorted(joined, key=str)]

    @cached_property
    def _curator(self) -> Curator:
        return Curator(self.server, self.new, (), "")


def _by_key(mappings: Sequence[dict[str, _Entry]]) -> dict[str, list[_Entry]]:
    """For each key, its values in all these mappings."""
    found: dict[str, list[_Entry]] = {}
    for key, value in (item for mapping in mappings for item in mapping.items()):
        found.setdefault(key, []).append(value)
    return found
