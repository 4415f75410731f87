"""Keeps owners, a domain, a tier and custom properties on what a selector matches."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.edits import define_property, plan_edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.marks import mark
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller, TagAndPath
from airflow_provider_omgov.engine.restrictions import Restriction, relabel, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory, selects
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.state import PROPERTY
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import CurateSpec

_LINKS = ("owners", "domains")
_PROPERTY_TYPES = {str: "string", int: "integer", float: "number"}


class Curation(Job[CurateSpec]):
    def plan(self) -> Plan:
        if PROPERTY in self.spec.properties:
            raise ConfigurationError(f'The custom property "{PROPERTY}" is this provider\'s own; choose another name.')
        inventory = Inventory.read(self.server, self.spec.select, self.spec.only, whole=self.spec.prune)
        matched = {asset.id: asset for asset in inventory.selected(self.spec.select, self.spec.only)}
        left = [it for it in inventory.claimed_by(self.spec.claimant) if self.spec.prune and it.id not in matched]
        kinds = sorted({asset.kind for asset in matched.values()})
        wanted = {kind: self._links | self._property_values(kind) for kind in kinds}

        plan = Plan(page=inventory.page())
        for kind, name in product(kinds, self.spec.properties):
            plan.prepare(*define_property(self.server, kind, self._definition(kind, name), "Kept by Airflow."))
        plan.add(*(self._plan_asset(asset, wanted.get(asset.kind, {})) for asset in (*matched.values(), *left)))
        plan.nothing_matched = inventory.why_amiss(self.server, self.spec.select, self.spec.only, is_empty=not matched)
        return plan

    @cached_property
    def _links(self) -> dict[str, Any]:
        owners = self.server.people.named_owners(self.spec.owners)
        domains = [self.server.vocabulary.domain(self.spec.domain)] if self.spec.domain else []
        return {field: refs for field, refs in zip(_LINKS, (owners, domains), strict=True) if refs}

    @cached_property
    def _tiers(self) -> list[Label]:
        return [self.server.vocabulary.label(f"Tier.{self.spec.tier.removeprefix('Tier.')}")] if self.spec.tier else []

    @cached_property
    def _restrictions(self) -> list[Restriction]:
        return stored_restrictions(self.server, *self.spec.select.services)

    def _definition(self, kind: str, name: str) -> Property:
        if known := self.server.properties.of(kind).get(name):
            return known
        if value_type := _PROPERTY_TYPES.get(type(self.spec.properties[name])):
            return Property(name=name, type=value_type)
        raise ConfigurationError(
            f'"{name}" is neither text nor a number, so define that custom property in OpenMetadata first.'
        )

    def _property_values(self, kind: str) -> dict[str, Any]:
        return {
            f"property {name}": self._definition(kind, name).convert(it) for name, it in self.spec.properties.items()
        }

    def _plan_asset(self, asset: StoredAsset, wanted: Mapping[str, Any]) -> Step | Change:
        def edit(draft: Asset) -> list[str]:
            self._edit(draft, wanted)
            return []

        item = plan_edit(self.server, asset, edit)
        if not (kept := self._edit(asset.load(), wanted)):
            return item
        note = f"kept the {', '.join(kept)} that somebody else set (overwrite=True replaces that)"
        if isinstance(item, Change):
            return replace(item, action="skipped", detail=note) if item.action == "unchanged" else item
        return replace(item, changes=[replace(it, detail=f"{it.detail}; {note}") for it in item.changes])

    def _edit(self, asset: Asset, wanted: Mapping[str, Any]) -> list[str]:
        """Returns the fields in which another's value was kept."""
        selected = selects(self.spec.select, asset)
        wanted, tiers = (wanted, self._tiers) if selected else ({}, [])
        mine = asset.state.values.pop(self.spec.claimant, {})
        kept = [field for field, value in wanted.items() if not self._keep(asset, field, value, mine)]
        for field in sorted(mine.keys() - wanted.keys()) if self.spec.prune else ():
            if mine.pop(field) == mark(_get(asset, field)) and not _shared(asset, field):
                _set(asset, field, None)
        if mine:
            asset.state.values[self.spec.claimant] = mine

        def is_stale(spot: TagAndPath) -> bool:
            return spot[0].startswith("Tier.") and bool(tiers or self.spec.prune)

        claimant, labels = Labeller(self.spec.claimant, self.server.vocabulary), [(tier, "") for tier in tiers]
        if relabel(asset, claimant, self._restrictions, labels, release=is_stale, replace=self.spec.overwrite):
            kept.append("tier")
        return kept

    def _keep(self, asset: Asset, field: str, value: Any, mine: dict[str, str]) -> bool:
        """Fill the field, or update this task's own value. A person's equal value stays the person's."""
        stored = _get(asset, field)
        is_mine = mine.pop(field, None) == mark(stored)
        if mark(stored) == mark(value):
            if is_mine or _shared(asset, field):
                mine[field] = mark(value)
            return True
        if stored in (None, "", []) or (is_mine and not _shared(asset, field)) or self.spec.overwrite:
            _set(asset, field, value)
            mine[field] = mark(value)
            return True
        return False


def _get(asset: Asset, field: str) -> Any:
    return own(getattr(asset, field)) if field in _LINKS else asset.extension.get(field.removeprefix("property "))


def _set(asset: Asset, field: str, value: Any) -> None:
    if field in _LINKS:
        setattr(asset, field, value or [])
    elif value is None:
        del asset.extension[field.removeprefix("property ")]
    else:
        asset.extension[field.removeprefix("property ")] = value


def _shared(asset: Asset, field: str) -> bool:
    """Whether another task keeps the value that is there."""
    return any(claims.get(field) == mark(_get(asset, field)) for claims in asset.state.values.values())
