"""The fields that curation keeps: owners, domain, tier and custom properties."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.digests import value_digest
from airflow_provider_omgov.engine.provenance.labels import Labeller, claimants_of
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.engine.provenance.values import SingleField, set_entry
from airflow_provider_omgov.engine.restrictions import relabel, stored_restrictions
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import Ref

PROPERTY_PREFIX = "property "
TIER_PREFIX = "Tier."
_PROPERTY_TYPES = {str: "string", int: "integer", float: "number"}


class _DigestedField(SingleField):
    """A field whose claims are digests, in the state's `values`."""

    @abstractmethod
    def resolve(self, kind: str, declared: Any) -> Any:
        """A declared value as it is stored."""

    @abstractmethod
    def get(self, asset: Asset) -> Any: ...

    @abstractmethod
    def put(self, asset: Asset, value: Any) -> None:
        """Store a value. None empties the field."""

    def wanted_key(self, kind: str, declared: Any) -> str:
        return value_digest(self.resolve(kind, declared))

    def stored_key(self, asset: Asset) -> str | None:
        value = self.get(asset)
        is_empty = value in (None, "", []) and [value_digest(value)] not in self.claims(asset).values()
        return None if is_empty else value_digest(value)

    def claims(self, asset: Asset) -> dict[str, list[str]]:
        return {claimant: [it[self.name]] for claimant, it in asset.state.values.items() if self.name in it}

    def keep(self, asset: Asset, claimant: str, declared: Any) -> bool:
        if (wanted := self.wanted_key(asset.kind, declared)) != self.stored_key(asset):
            self.put(asset, self.resolve(asset.kind, declared))
        set_entry(asset.state.values, claimant, self.name, wanted)
        return True

    def release(self, asset: Asset, claimant: str) -> None:
        if Claims.of(claimant, self.claims(asset)).decide(self.stored_key(asset), None) is Action.WITHDRAW:
            self.put(asset, None)
        set_entry(asset.state.values, claimant, self.name, None)


@dataclass
class ReferenceField(_DigestedField):
    """The owners or the domains, declared as a list of names."""

    name: str
    look_up: Callable[[str], Ref]

    def resolve(self, kind: str, declared: Sequence[str]) -> list[Ref]:
        return [self.look_up(name) for name in declared]

    def get(self, asset: Asset) -> list[Ref]:
        return own(getattr(asset, self.name))

    def put(self, asset: Asset, value: list[Ref] | None) -> None:
        setattr(asset, self.name, value or [])


class PropertyField(_DigestedField):
    def __init__(self, server: Server, name: str) -> None:
        self._server, self._property, self.name = server, name, PROPERTY_PREFIX + name

    def definition(self, kind: str, declared: Any) -> Property:
        """The property as OpenMetadata defines it, or as it must be defined for this value."""
        if known := self._server.properties.of(kind).get(self._property):
            return known
        if value_type := _PROPERTY_TYPES.get(type(declared)):
            return Property(name=self._property, type=value_type)
        raise ConfigurationError(
            f'"{self._property}" is neither text nor a number, so define that custom property in OpenMetadata first.'
        )

    def resolve(self, kind: str, declared: Any) -> Any:
        return self.definition(kind, declared).convert(declared)

    def get(self, asset: Asset) -> Any:
        return asset.extension.get(self._property)

    def put(self, asset: Asset, value: Any) -> None:
        if value is None:
            del asset.extension[self._property]
        else:
            asset.extension[self._property] = value


class TierField(SingleField):
    """The tier, declared by its tag. It is a label, and is claimed as one."""

    name = "tier"

    def __init__(self, server: Server, services: Sequence[str]) -> None:
        self._vocabulary, self._label = server.vocabulary, cache(server.vocabulary.label)
        self._restrictions = stored_restrictions(server, *services)

    def wanted_key(self, kind: str, declared: str) -> str:
        return self._label(declared).tag

    def stored_key(self, asset: Asset) -> str | None:
        return label.tag if (label := _tier_of(asset)) else None

    def claims(self, asset: Asset) -> dict[str, list[str]]:
        Labeller("", self._vocabulary).follow_renamed_tags(asset, {"": asset})
        label = _tier_of(asset)
        holders = claimants_of(asset, label, "") if label else []
        tiers = {name: [it for it in tags if it.startswith(TIER_PREFIX)] for name, tags in asset.state.labels.items()}
        stored = self.stored_key(asset)
        return {name: [it for it in tags if it != stored or name in holders] for name, tags in tiers.items() if tags}

    def keep(self, asset: Asset, claimant: str, declared: str) -> bool:
        return not self._relabel(asset, claimant, [(self._label(declared), "")])

    def release(self, asset: Asset, claimant: str) -> None:
        self._relabel(asset, claimant, [])

    def _relabel(self, asset: Asset, claimant: str, wanted: Sequence[tuple[Label, str]]) -> list[str]:
        labeller = Labeller(claimant, self._vocabulary)
        return relabel(
            asset, labeller, self._restrictions, wanted, release=lambda it: it[0].startswith(TIER_PREFIX), replace=True
        )


def _tier_of(asset: Asset) -> Label | None:
    return next((label for label in asset.tags if label.tag.startswith(TIER_PREFIX)), None)
