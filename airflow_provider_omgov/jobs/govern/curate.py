"""Keeps owners, a domain, a tier and custom properties on what a selector matches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import define_property, plan_edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import claimed_labels
from airflow_provider_omgov.engine.provenance.rule import who
from airflow_provider_omgov.engine.provenance.selectors import StoredSelectors
from airflow_provider_omgov.engine.provenance.values import ClaimedField, SingleField
from airflow_provider_omgov.engine.selection import Inventory, selects
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.govern.fields import (
    PROPERTY_PREFIX,
    TIER_PREFIX,
    PropertyField,
    ReferenceField,
    TierField,
)
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.jobs import CurateSpec
from airflow_provider_omgov.spec.selector import Selector, is_named


class Curation(Job[CurateSpec]):
    def plan(self) -> Plan:
        spec, server = self.spec, self.server
        common = self._declared()
        inventory = Inventory.read(server, spec.select, spec.only, whole=spec.prune)
        selectors = StoredSelectors(inventory.databases)
        matched, left = self._find(inventory, selectors.earlier(spec.claimant, spec.select))

        plan = Plan(page=inventory.page())
        declared = {asset.kind: dict(common) for asset in (*matched, *left)}
        for kind, (name, value) in product(sorted({it.kind for it in matched}), spec.properties.items()):
            definition = PropertyField(server, name).definition(kind, value)
            declared[kind][PROPERTY_PREFIX + name] = definition.convert(value)
            plan.prepare(*define_property(server, kind, definition, "Kept by Airflow."))
        kept, given_up = ([self._plan_asset(it, declared[it.kind], selectors) for it in its] for its in (matched, left))
        plan.add(*kept, *given_up)
        if not self.environment.shares_claimant:  # last, since the earlier selector leads a later run to what is left
            needs = [it for it in given_up if isinstance(it, Step)]
            plan.add(*selectors.plan(server, spec.claimant, spec.select, matched, needs))
        plan.nothing_matched = inventory.why_amiss(server, spec.select, spec.only, is_empty=not matched)
        return plan

    def _find(self, inventory: Inventory, earlier: Sequence[Selector]) -> tuple[list[StoredAsset], list[StoredAsset]]:
        """The assets that the task selects, and those that it claims but no longer selects."""
        spec = self.spec
        reads = [inventory, *(Inventory.read(self.server, replace(it, has_tag=None), spec.only) for it in earlier)]
        named = {it.id: it for read in reads for it in read.assets if not spec.only or is_named(it.place, spec.only)}
        matched = {it.id: it for it in named.values() if _selects(spec.select, spec.claimant, it)}
        claimed = (it for it in named.values() if self._lets_go and spec.claimant in it.claimants)
        return list(matched.values()), [it for it in claimed if it.id not in matched]

    @property
    def _lets_go(self) -> bool:
        """Whether it gives up what it claims and does not declare. That may be another mapped instance's."""
        return self.spec.prune or not self.environment.shares_claimant

    @cached_property
    def _fields(self) -> dict[str, SingleField]:
        fields = (
            ReferenceField("owners", self.server.people.named_owner),
            ReferenceField("domains", cache(self.server.vocabulary.domain)),
            TierField(self.server, self.spec.select.services),
        )
        return {field.name: field for field in fields}

    def _declared(self) -> dict[str, Any]:
        """The owners, domain and tier, by field. It fails on one that OpenMetadata does not have."""
        spec = self.spec
        given = {
            "owners": [f"{it.type}:{it.name}" for it in self.server.people.named_owners(spec.owners)],
            "domains": spec.domain and [spec.domain],
            "tier": spec.tier and TIER_PREFIX + spec.tier.removeprefix(TIER_PREFIX),
        }
        declared = {name: value for name, value in given.items() if value}
        for name, value in declared.items():
            self._fields[name].wanted_key("table", value)
        return declared

    def _plan_asset(self, asset: StoredAsset, declared: Mapping[str, Any], selectors: StoredSelectors) -> Step | Change:
        def edit(draft: Asset) -> list[str]:
            remarks[:] = self._edit(draft, declared, selectors)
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

    def _edit(self, asset: Asset, declared: Mapping[str, Any], selectors: StoredSelectors) -> Iterator[str]:
        """Settle each field that this task declares or claims, and say which went another's way."""

        def is_selected_by(claimant: str) -> bool:
            select = spec.select if claimant == spec.claimant else selectors.of(claimant, asset)
            return select is None or _selects(select, claimant, asset)

        spec, state = self.spec, asset.state
        declared = declared if is_selected_by(spec.claimant) else {}
        claimed = {*state.values.get(spec.claimant, ()), *state.handovers.get(spec.claimant, ())}
        if spec.claimant in self._fields["tier"].claims(asset):
            claimed.add("tier")
        kept: dict[str, list[str]] = {}
        for name in sorted({*declared, *(claimed if self._lets_go else ())}):
            definition = self._fields.get(name) or PropertyField(self.server, name.removeprefix(PROPERTY_PREFIX))
            field = ClaimedField(asset, definition, is_selected_by)
            if name not in declared:
                (field.withdraw if spec.prune else field.lapse)(spec.claimant)
            elif not field.declare(spec.claimant, declared[name], overwrite=spec.overwrite):
                kept.setdefault(who(field.holders), []).append(name)
            if served := field.hand_over():
                yield f"handed the {name} over to {who(served)}"
        hint = "" if spec.overwrite else " (overwrite=True replaces that)"
        yield from (f"kept the {', '.join(names)} that {holder} set{hint}" for holder, names in kept.items())


def _selects(select: Selector, claimant: str, asset: AnyAsset) -> bool:
    """Whether a task applies to an asset. It still does once it has replaced the tier that it selects by."""
    if (select.has_tag or "").startswith(TIER_PREFIX):
        claimed = claimed_labels(asset.load() if isinstance(asset, StoredAsset) else asset, claimant)
        if any(tag.startswith(TIER_PREFIX) and tag in asset.tag_names for tag, _ in claimed):
            select = replace(select, has_tag=None)
    return selects(select, asset)
