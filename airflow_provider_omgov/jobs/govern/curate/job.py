"""Keeps owners, a domain, a tier, a description and other values on what a selector matches."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import claimed_labels
from airflow_provider_omgov.engine.provenance.selectors import may_select, note_selectors, noted_selectors
from airflow_provider_omgov.engine.provenance.values import ClaimedField
from airflow_provider_omgov.engine.selection import Inventory, level_of, paths_in, selects
from airflow_provider_omgov.jobs.govern.curate.curator import Curator, Settlement, Wanted, descriptions
from airflow_provider_omgov.jobs.govern.curate.fields import is_tier
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.jobs import CurateSpec
from airflow_provider_omgov.spec.selector import Selector, is_named


class Curation(Job[CurateSpec]):
    def plan(self) -> Plan:
        spec, curator = self.spec, self._curator
        edit = partial(self._edit, curator.declared(spec))
        matched, left = self._find()
        inventory = self._inventory.at(spec.level)

        plan = Plan(page=inventory.page())
        plan.prepare(*curator.define_properties((kind, spec.properties) for kind in {it.kind for it in matched}))
        given_up = [curator.plan(asset, edit) for asset in left]
        plan.add(*(curator.plan(asset, edit) for asset in matched), *given_up)
        self._note_selector(plan, matched, [it for it in given_up if isinstance(it, Step)])
        plan.nothing_matched = inventory.why_amiss(self.server, spec.select, spec.only, is_empty=not matched)
        return plan

    @cached_property
    def _inventory(self) -> Inventory:
        spec = self.spec
        inventory = Inventory.read(self.server, spec.select, spec.only, whole=spec.prune)
        return inventory.with_levels(self.server) if spec.prune or spec.level != "asset" else inventory

    @cached_property
    def _curator(self) -> Curator:
        return Curator(self.server, self.spec.claimant, self.spec.select.services, "overwrite=True")

    @cached_property
    def _reach(self) -> Selector:
        """The selector, without a condition on the tier if the task replaces that tier."""
        select = self.spec.select
        return replace(select, has_tag=None) if self.spec.tier and is_tier(select.has_tag) else select

    @property
    def _lets_go(self) -> bool:
        """Whether it gives up what it claims and does not declare. That may be another task's with the same mark."""
        return self.spec.prune or not self.environment.shares_claimant

    def _find(self) -> tuple[list[StoredAsset], list[StoredAsset]]:
        """The assets that the task selects, and those that it claims but no longer selects."""
        spec, assets = self.spec, self._inventory.assets
        if self._lets_go and not spec.prune:
            noted = [it for database in self._inventory.databases for it in noted_selectors(database, spec.claimant)]
            if not noted and self._inventory.claimed_by(spec.claimant):  # it has run, but left no note
                noted = [Selector(service=spec.select.service)]
            for earlier in {str(it): it for it in noted if str(it) != str(self._reach)}.values():
                earlier = replace(earlier, service=spec.select.service, has_tag=None)
                assets = [*assets, *Inventory.read(self.server, earlier, spec.only).assets]
        named = {it.id: it for it in assets if not spec.only or is_named(it.place, spec.only)}
        matched = {it.id: it for it in named.values() if self._selects(it) and paths_in(spec.select, it)}
        claimed = (it for it in named.values() if self._lets_go and spec.claimant in it.claimants)
        return list(matched.values()), [it for it in claimed if it.id not in matched]

    def _note_selector(self, plan: Plan, matched: list[StoredAsset], giving_up: list[Step]) -> None:
        """Note the selector on the databases. The earlier one goes last, as it leads a later run to what is left."""
        places = {asset.place[:2] for asset in matched}
        for database in self._inventory.databases:
            note = partial(note_selectors, self.server, database, self.spec.claimant)
            if self.environment.shares_claimant:
                plan.prepare(*note([]))
            elif earlier := noted_selectors(database, self.spec.claimant):
                plan.prepare(*note([*earlier, self._reach]))
                if not self.spec.only:
                    plan.add(*note([self._reach], giving_up))
            elif database.place in places:
                plan.add(*note([self._reach], giving_up))

    def _selects(self, asset: AnyAsset) -> bool:
        """Whether the task applies to an asset. It still does once it has replaced the tier that it selects by."""
        if level_of(asset) != self.spec.level:
            return False
        if (is_selected := selects(self.spec.select, asset)) or not selects(self._reach, asset):
            return is_selected
        claimed = claimed_labels(asset.load() if isinstance(asset, StoredAsset) else asset, self.spec.claimant)
        return any(is_tier(tag) and tag in asset.tag_names for tag, _ in claimed)

    def _edit(self, values: Mapping[str, Any], asset: Asset) -> Settlement:
        """Settle each field that this task declares or claims."""

        @cache
        def is_selected_by(claimant: str) -> bool:
            return self._selects(asset) if claimant == spec.claimant else may_select(self.server, claimant, asset)

        spec = self.spec
        declared = {**values, **descriptions(spec.description, paths_in(spec.select, asset))}
        wanted = {name: Wanted(it, spec.overwrite) for name, it in declared.items() if is_selected_by(spec.claimant)}
        unwanted = self._curator.claimed(asset) - wanted.keys() if self._lets_go else ()
        give_up = ClaimedField.withdraw if spec.prune else ClaimedField.leave
        return self._curator.settle(asset, wanted, unwanted, give_up, is_selected_by)
