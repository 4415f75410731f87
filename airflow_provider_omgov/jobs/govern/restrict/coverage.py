"""Puts a restriction's tag on every asset that it selects, and with `prune` takes it off the others."""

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
    def __init__(self, server: Server, spec: RestrictSpec, earlier_services: set[str]) -> None:
        self._server, self._spec = server, spec
        self._restriction = Restriction.of(server, spec.claimant, spec.select, spec.tag)
        only = () if spec.select.exclude else spec.only  # an excluded table keeps its parents visible
        self._inventory = Inventory.read(server, spec.select, only, whole=spec.prune)
        self._covered: list[StoredAsset] = []
        self.edits = list(self._plan(spec.select.services, self._inventory))
        for service in sorted(earlier_services - {*spec.select.services}) if spec.prune else ():
            self.edits += self._plan([service], Inventory.read(server, Selector(service=service)))

    @property
    def examples(self) -> list[StoredAsset]:
        """One covered asset of each kind."""
        return list({asset.kind: asset for asset in self._covered}.values())

    @cached_property
    def is_empty(self) -> bool:
        return not self._inventory.selected(self._spec.select, self._spec.only)

    def why_amiss(self) -> str | None:
        select, only = self._spec.select, self._spec.only
        return self._inventory.why_amiss(self._server, select, only, is_empty=self.is_empty)

    def _check(self, asset: Asset) -> Iterator[Change]:
        if self._restriction.tag not in asset.tag_names:
            yield Change(asset.fqn, "failed", f"it reads back without {self._restriction.tag}; run again", asset.kind)

    def _plan(self, services: Sequence[str], inventory: Inventory) -> Iterator[Step | Change]:
        spec, restriction = self._spec, self._restriction
        contents = [asset.place for asset in inventory.assets]
        stored = stored_restrictions(self._server, *services) if spec.prune else []
        others = [other for other in stored if other.tag == restriction.tag and other.labeller != restriction.labeller]
        edit = partial(self._edit, contents=contents, others=others)
        for asset in inventory.with_parents(self._server):
            if spec.only and not is_named(asset.place, spec.only):
                continue
            if restriction.covers(asset, contents):
                self._covered.append(asset)
                check = None if spec.tag in asset.tag_names else self._check
                yield plan_edit(self._server, asset, edit, check=check)
            elif spec.prune and self._is_claimed(asset):
                yield plan_edit(self._server, asset, edit)

    def _edit(self, asset: Asset, contents: list[Place], others: list[Restriction]) -> list[str]:
        restriction = self._restriction
        if restriction.covers(asset, contents):
            return [*restriction.apply(asset), *_only_through_a_term(asset, restriction.tag)]
        if self._spec.prune:
            restriction.lift(asset)
        return apply_restrictions(others, asset, contents)

    def _is_claimed(self, stored: StoredAsset) -> bool:
        claimant, tag = self._restriction.labeller.claimant, self._restriction.tag
        if claimant not in stored.claimants and tag not in stored.tag_names:
            return False
        return (tag, "") in claimed_labels(asset := stored.load(), claimant) or self._restriction.is_on_service(asset)


def _only_through_a_term(asset: Asset, tag: str) -> Iterator[str]:
    """A problem if the tag is only derived. The server then stores no label of ours beside it."""
    if {label.is_derived for label in asset.tags if label.tag == tag} == {True}:
        yield (
            f"it has {tag} only through a glossary term, which anybody can remove from the term's own page; "
            "take the tag off the term, and run again"
        )
