"""The restriction's tag on every asset that it selects."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.labels import claimed_labels
from airflow_provider_omgov.engine.restrictions import Restriction, apply_restrictions, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.selector import Place, Selector, is_named


class Coverage:
    def __init__(self, server: Server, restriction: RestrictSpec, earlier_services: set[str]) -> None:
        self._server, self._restriction = server, restriction
        self._guard = Restriction.of(server, restriction.claimant, restriction.select, restriction.tag)
        only = () if restriction.select.exclude else restriction.only  # an excluded table keeps its parents visible
        self._inventory = Inventory.read(server, restriction.select, only, whole=restriction.prune)
        self._covered: list[StoredAsset] = []
        self.edits = list(self._plan(restriction.select.services, self._inventory))
        for service in sorted(earlier_services - {*restriction.select.services}) if restriction.prune else ():
            self.edits += self._plan([service], Inventory.read(server, Selector(service=service)))

    @property
    def examples(self) -> list[StoredAsset]:
        """One covered asset of each kind."""
        return list({asset.kind: asset for asset in self._covered}.values())

    @cached_property
    def is_empty(self) -> bool:
        return not self._inventory.selected(self._restriction.select, self._restriction.only)

    def why_amiss(self) -> str | None:
        select, only = self._restriction.select, self._restriction.only
        return self._inventory.why_amiss(self._server, select, only, is_empty=self.is_empty)

    def _check(self, asset: Asset) -> Iterator[Change]:
        if self._guard.tag not in asset.tag_names:
            yield Change(asset.fqn, "failed", f"it reads back without {self._guard.tag}; run again", asset.kind)

    def _plan(self, services: Sequence[str], inventory: Inventory) -> Iterator[Step | Change]:
        restriction, guard = self._restriction, self._guard
        contents = [asset.place for asset in inventory.assets]
        stored = stored_restrictions(self._server, *services) if restriction.prune else []
        others = [other for other in stored if other.tag == guard.tag and other.labeller != guard.labeller]
        edit = partial(self._edit, contents=contents, others=others)
        for asset in inventory.with_parents(self._server):
            if restriction.only and not is_named(asset.place, restriction.only):
                continue
            if guard.covers(asset, contents):
                self._covered.append(asset)
                yield plan_edit(self._server, asset, edit, check=None if guard.tag in asset.tag_names else self._check)
            elif restriction.prune and self._claims(asset):
                yield plan_edit(self._server, asset, edit)

    def _edit(self, asset: Asset, contents: list[Place], others: list[Restriction]) -> list[str]:
        guard = self._guard
        if guard.covers(asset, contents):
            return [*guard.apply(asset), *_only_through_a_term(asset, guard.tag)]
        if self._restriction.prune:
            guard.lift(asset)
        return apply_restrictions(others, asset, contents)

    def _claims(self, stored: StoredAsset) -> bool:
        guard = self._guard
        if guard.labeller.claimant not in stored.claimants and guard.tag not in stored.tag_names:
            return False
        return (guard.tag, "") in claimed_labels(
            asset := stored.load(), guard.labeller.claimant
        ) or guard.is_on_service(asset)


def _only_through_a_term(asset: Asset, tag: str) -> Iterator[str]:
    """A problem if the tag is only derived. The server then stores no label of ours beside it."""
    if {label.is_derived for label in asset.tags if label.tag == tag} == {True}:
        yield (
            f"it has {tag} only through a glossary term, which anybody can remove from the term's own page; "
            "take the tag off the term, and run again"
        )
