"""The fields of teams, domains, data products, classifications, tags and services, as claimed values."""

from functools import partial
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.values import value_digest
from airflow_provider_omgov.jobs.govern.curate.fields import DescriptionField, OwnersField, ValueField
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.names import ROOT_TEAM

DOMAIN_TYPE = "Aggregate"
"""A domain always has a type. One that a mark has created has this until the mark declares another."""
_TEAM_TYPES = ("Organization", "BusinessUnit", "Division", "Department", "Group")
"""From the top down. A team may not be inside one of a later type."""


class DisplayNameField(ValueField):
    def read(self) -> str | None:
        return self.asset.display_name or None

    def write(self, value: str | None) -> None:
        self.asset.display_name = value


class DomainTypeField(ValueField):
    asset: Unit

    def read(self) -> str | None:
        return self.asset.domain_type

    def write(self, value: str | None) -> None:
        self.asset.domain_type = value or DOMAIN_TYPE


class PartiesField(OwnersField):
    """Owners or parent teams. They are claimed by name, as the claim is written before a new team has an id."""

    def key(self, value: list[Ref]) -> str:
        return value_digest(sorted(f"{it.type}:{it.name}" for it in value))


class ParentsField(PartiesField):
    """A team's parents. OpenMetadata puts one that has none in the root team, so that counts as empty."""

    def write(self, value: list[Ref] | None) -> None:
        super().write(value or self.resolve([ROOT_TEAM]))

    def is_empty(self) -> bool:
        return all(it.name == ROOT_TEAM for it in self.read() or ())

    def yields(self) -> bool:
        return self.is_empty() and not self.holders()

    def remembered(self) -> Any:
        return None if self.is_empty() else super().remembered()


class MemberField(ValueField):
    """One member of a team. Each is a field of its own, so that people can add others."""

    asset: Unit

    def read(self) -> Ref | None:
        return next((it for it in self.asset.users if it.name == self.subject), None)

    def key(self, value: Ref) -> str:
        return value_digest(value.name)

    def write(self, value: Ref | None) -> None:
        others = [it for it in self.asset.users if it.name != self.subject]
        self.asset.users = [*others, value] if value else others


_FIELDS: dict[str, type[ValueField]] = {
    "description": DescriptionField,
    "display_name": DisplayNameField,
    "type": DomainTypeField,
    "owners": PartiesField,
    "parents": ParentsField,
    "member": MemberField,
}


def field_of(people: People, unit: Unit, name: str) -> ValueField:
    kind = name.partition(" ")[0]
    return _FIELDS[kind](unit, name, partial(_resolve, people, unit, kind), lambda _: True)


def _resolve(people: People, unit: Unit, kind: str, declared: Any) -> Any:
    match kind:
        case "owners":
            return people.named_owners(declared)
        case "parents":
            return [_parent(people, unit, it.removeprefix("team:")) for it in declared]
        case "member":
            return people.named(declared, "user").ref
    return declared


def _parent(people: People, child: Unit, name: str) -> Ref:
    if (team := people.named(name, "team")).team_type == "Group":
        raise ConfigurationError(
            f'its parent "{name}" is a Group, which cannot have sub-teams; choose another parent. Nothing was written.'
        )
    if team.team_type in _TEAM_TYPES[_TEAM_TYPES.index(child.team_type) + 1 :]:
        raise ConfigurationError(
            f'its parent "{name}" is a {team.team_type}, which cannot hold a {child.team_type}; '
            "choose another parent. Nothing was written."
        )
    return team.ref
