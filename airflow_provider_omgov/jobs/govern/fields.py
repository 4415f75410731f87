"""How the fields that curation keeps, and the claims on them, are stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.labels import Labeller, claimants_of, follow_renamed_tags
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.engine.provenance.values import ClaimedField, set_entry, value_digest
from airflow_provider_omgov.engine.restrictions import Restriction, relabel, stored_restrictions
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary

PROPERTY_PREFIX = "property "
TIER_PREFIX = "Tier."
_PROPERTY_TYPES = {str: "string", int: "integer", float: "number"}


class Fields:
    """Opens an asset's fields by name, and looks up the values that are declared for them."""

    def __init__(self, server: Server, services: Sequence[str]) -> None:
        self._server, self._restrictions = server, stored_restrictions(server, *services)
        self._domain, self._tier = cache(server.vocabulary.domain), cache(server.vocabulary.label)

    def of(self, asset: Asset, name: str, is_selected_by: Callable[[str], bool]) -> ClaimedField:
        resolve = partial(self.resolve, asset.kind, name)
        if name == "tier":
            return TierField(asset, name, resolve, is_selected_by, self._server.vocabulary, self._restrictions)
        return ValueField(asset, name, resolve, is_selected_by)

    def resolve(self, kind: str, name: str, declared: Any) -> Any:
        """A declared value as it is stored on this kind of asset."""
        match name:
            case "owners":
                return self._server.people.named_owners(declared)
            case "domains":
                return [self._domain(declared)]
            case "tier":
                return self._tier(declared)
        return self.definition(kind, name.removeprefix(PROPERTY_PREFIX), declared).convert(declared)

    def definition(self, kind: str, name: str, declared: Any) -> Property:
        """A custom property as OpenMetadata defines it, or as it must be defined for this value."""
        if known := self._server.properties.of(kind).get(name):
            return known
        if value_type := _PROPERTY_TYPES.get(type(declared)):
            return Property(name=name, type=value_type)
        raise ConfigurationError(
            f'"{name}" is neither text nor a number, so define that custom property in OpenMetadata first.'
        )


class ValueField(ClaimedField):
    """The owners, the domains or a custom property. The claims are in the state's `values`."""

    def stored_key(self) -> str | None:
        is_property = self.name.startswith(PROPERTY_PREFIX)
        value = self.asset.extension.get(self._property) if is_property else own(getattr(self.asset, self.name))
        is_empty = value in (None, "", []) and [value_digest(value)] not in self.claims().values()
        return None if is_empty else value_digest(value)

    def claims(self) -> dict[str, list[str]]:
        return {claimant: [it[self.name]] for claimant, it in self.asset.state.values.items() if self.name in it}

    def put(self, claimant: str, value: Any) -> bool:
        wanted = None if value is None else value_digest(value)
        action = Claims.of(claimant, self.claims()).decide(self.stored_key(), wanted, overwrite=True)
        if action in (Action.WRITE, Action.WITHDRAW):
            self._store(value)
        set_entry(self.asset.state.values, claimant, self.name, wanted)
        return True

    @property
    def _property(self) -> str:
        return self.name.removeprefix(PROPERTY_PREFIX)

    def _store(self, value: Any) -> None:
        if not self.name.startswith(PROPERTY_PREFIX):
            setattr(self.asset, self.name, value or [])
        elif value is None:
            del self.asset.extension[self._property]
        else:
            self.asset.extension[self._property] = value


@dataclass
class TierField(ClaimedField):
    """The tier, which is a label and is claimed as one."""

    vocabulary: Vocabulary
    restrictions: Sequence[Restriction]

    def __post_init__(self) -> None:
        follow_renamed_tags(self.asset, {"": self.asset}, self.vocabulary)

    def stored_key(self) -> str | None:
        return value_digest(self._label) if self._label else None

    def claims(self) -> dict[str, list[str]]:
        label, claims = self._label, {}
        for claimant, tags in self.asset.state.labels.items():
            if tiers := set(filter(is_tier, tags)):
                if label and claimant not in claimants_of(self.asset, label, ""):
                    tiers.discard(label.tag)  # a person has removed it and put it back
                claims[claimant] = [value_digest(tag) for tag in tiers]
        return claims

    def put(self, claimant: str, value: Label | None) -> bool:
        labeller, wanted = Labeller(claimant, self.vocabulary), [(value, "")] if value else []
        return not relabel(
            self.asset, labeller, self.restrictions, wanted, release=lambda it: is_tier(it[0]), replace=True
        )

    @property
    def _label(self) -> Label | None:
        return next((label for label in self.asset.tags if is_tier(label.tag)), None)


def is_tier(tag: str | None) -> bool:
    return (tag or "").startswith(TIER_PREFIX)
