"""The fields of teams, domains, data products, classifications, tags and services, as claimed values."""

from functools import partial
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.values import value_digest
from airflow_provider_omgov.jobs.govern.curate.fields import DescriptionField, OwnersField, ValueField
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.wire import Ref

DEFAULTS: dict[str, dict[str, Any]] = {"domain": {"type": "Aggregate"}, "team": {"parents": ["team:Organization"]}}
"""By kind, the fields that are never empty. What a mark has created has these values until it declares others."""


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
        self.asset.domain_type = value or DEFAULTS["domain"]["type"]


class PartiesField(OwnersField):
    """Owners or parent teams. They are claimed by name, as the claim is written before a new team has an id."""

    def key(self, value: list[Ref]) -> str:
        return value_digest(sorted(f"{it.type}:{it.name}" for it in value))


class ParentsField(PartiesField):
    def write(self, value: list[Ref] | None) -> None:
        super().write(value or self.resolve(DEFAULTS["team"]["parents"]))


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
    return _FIELDS[kind](unit, name, partial(_resolve, people, kind), lambda _: True)


def _resolve(people: People, kind: str, declared: Any) -> Any:
    match kind:
        case "owners":
            return people.named_owners(declared)
        case "parents":
            return [_parent(people, it.removeprefix("team:")) for it in declared]
        case "member":
            return people.named(declared, "user").ref
    return declared


def _parent(people: People, name: str) -> Ref:
    if (team := people.named(name, "team")).team_type == "Group":
        raise ConfigurationError(f'its parent "{name}" is a Group, which cannot have sub-teams; nothing was written.')
    return team.ref
