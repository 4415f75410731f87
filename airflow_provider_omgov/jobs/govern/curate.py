"""Keeps owners, a domain, a tier and custom properties on what a selector matches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import define_property, plan_edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import claimed_labels
from airflow_provider_omgov.engine.provenance.rule import who
from airflow_provider_omgov.engine.provenance.selectors import may_select, note_selectors, noted_selectors
from airflow_provider_omgov.engine.selection import Inventory, selects
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.govern.fields import PROPERTY_PREFIX, TIER_PREFIX, Fields, is_tier
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.jobs import CurateSpec
from airflow_provider_omgov.spec.selector import Selector, is_named


class Curation(Job[CurateSpec]):
    def plan(self) -> Plan:
        spec, server = self.spec, self.server
        for name in sorted(self._declared.keys() & {"domains", "tier"}):
            self._fields.resolve("table", name, self._declared[name])  # a wrong name fails the task, not each table
        matched, left = self._find()

        plan = Plan(page=self._inventory.page())
        for kind, (name, value) in product(sorted({it.kind for it in matched}), spec.properties.items()):
            definition = self._fields.definition(kind, name, value)
            definition.convert(value)  # and so does a wrong value
            plan.prepare(*define_property(server, kind, definition, "Kept by Airflow."))
        given_up = [self._plan_asset(asset) for asset in left]
        plan.add(*map(self._plan_asset, matched), *given_up)
        self._note_selector(plan, matched, [it for it in given_up if isinstance(it, Step)])
        plan.nothing_matched = self._inventory.why_amiss(server, spec.select, spec.only, is_empty=not matched)
        return plan

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory.read(self.server, self.spec.select, self.spec.only, whole=self.spec.prune)

    @cached_property
    def _fields(self) -> Fields:
        return Fields(self.server, self.spec.select.services)

    @cached_property
    def _declared(self) -> dict[str, Any]:
        """By field."""
        spec = self.spec
        given = {
            "owners": [f"{it.type}:{it.name}" for it in self.server.people.named_owners(spec.owners)],
            "domains": spec.domain,
            "tier": spec.tier and TIER_PREFIX + spec.tier.removeprefix(TIER_PREFIX),
        }
        properties = {PROPERTY_PREFIX + name: value for name, value in spec.properties.items()}
        return {name: value for name, value in given.items() if value} | properties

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
        matched = {it.id: it for it in named.values() if self._selects(it)}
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
        if (is_selected := selects(self.spec.select, asset)) or not selects(self._reach, asset):
            return is_selected
        claimed = claimed_labels(asset.load() if isinstance(asset, StoredAsset) else asset, self.spec.claimant)
        return any(is_tier(tag) and tag in asset.tag_names for tag, _ in claimed)

    def _plan_asset(self, asset: StoredAsset) -> Step | Change:
        def edit(draft: Asset) -> list[str]:
            remarks[:] = self._edit(draft)
            return []

        remarks: list[str] = []
        item = plan_edit(self.server, asset, edit)
        change = item if isinstance(item, Change) else item.changes[0]
        if not remarks or change.action == "failed":
            return item
        if change.action == "unchanged" or change.detail == ONLY_STATE:
            change = replace(change, action="skipped", detail="")
        change = replace(change, detail="; ".join(filter(None, (change.detail, *remarks))))
        return change if isinstance(item, Change) else replace(item, changes=[change])

    def _edit(self, asset: Asset) -> Iterator[str]:
        """Settle each field that this task declares or claims, and say which went another's way."""

        @cache
        def is_selected_by(claimant: str) -> bool:
            return self._selects(asset) if claimant == spec.claimant else may_select(self.server, claimant, asset)

        spec, state = self.spec, asset.state
        declared = self._declared if is_selected_by(spec.claimant) else {}
        claimed = {*state.values.get(spec.claimant, ()), *state.handovers.get(spec.claimant, ())}
        claimed |= {"tier" for tag in state.labels.get(spec.claimant, ()) if is_tier(tag)}
        kept: dict[str, list[str]] = {}
        for name in sorted({*declared, *(claimed if self._lets_go else ())}):
            field = self._fields.of(asset, name, is_selected_by)
            if name not in declared:
                (field.withdraw if spec.prune else field.leave)(spec.claimant)
            elif not field.declare(spec.claimant, declared[name], overwrite=spec.overwrite):
                kept.setdefault(who(field.holders()), []).append(name)
            if served := field.hand_over():
                yield f"handed the {name} over to {who(served)}"
        hint = "" if spec.overwrite else " (overwrite=True replaces that)"
        yield from (f"kept the {', '.join(names)} that {holder} set{hint}" for holder, names in kept.items())
