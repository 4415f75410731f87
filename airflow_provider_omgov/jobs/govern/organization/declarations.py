"""Turns the sections of an organization into one declaration for each entity."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import folded
from airflow_provider_omgov.jobs.govern.organization.record import Key
from airflow_provider_omgov.jobs.govern.organization.settling import Declaration
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.jobs.organization import DescribedEntry, Organization, TeamEntry
from airflow_provider_omgov.spec.names import check_name

KINDS = ("team", "domain", "dataProduct", "classification", "tag")


def declarations_of(server: Server, organization: Organization) -> list[Declaration]:
    """One for each entity. Fails on a name that OpenMetadata would refuse, and on two that it takes for the same."""
    declarations = list(_declarations(server, organization))
    if twice := [key for key, count in Counter(it.key for it in declarations).items() if count > 1]:
        raise ConfigurationError(f'The {twice[0][0]} "{twice[0][1]}" is declared twice, in two spellings; keep one.')
    return declarations


def _declarations(server: Server, organization: Organization) -> Iterator[Declaration]:
    @cache
    def team_key(name: str) -> Key:
        """OpenMetadata's teams are found in any case, so the stored spelling counts, or else the declared one."""
        name = name.removeprefix("team:")
        declared = next((it for it in organization.teams if folded(it) == folded(name)), name)
        return "team", names.join(team.name if (team := server.people.find("team", name)) else declared)

    for name, team in organization.teams.items():
        check_name("team", name)
        values, fixed = _team_values(server, team), _given(team_type=team.type)
        parents = tuple(map(team_key, values.get("parents", ())))
        unknown = tuple(it for it in team.members if not server.people.find("user", it))
        yield Declaration(*team_key(name), values, team.overwrite, fixed, parents, unknown_members=unknown)
    for name, domain in organization.domains.items():
        fqn, values = names.join(*_path("domain", name)), values_of(domain) | _given(type=domain.type)
        needs = (*_parent("domain", fqn), *map(team_key, domain.owners))
        yield Declaration("domain", fqn, values, domain.overwrite, needs=needs)
    for name, product in organization.data_products.items():
        check_name("data product", name)
        home = names.join(*_path("domain", product.domain))
        fixed = {"domains": [Ref(id="", type="domain", fully_qualified_name=home)]}  # a request names it by FQN
        needs = (("domain", home), *map(team_key, product.owners))
        yield Declaration("dataProduct", names.join(name), values_of(product), product.overwrite, fixed, needs)
    for name, entry in organization.classifications.items():
        check_name("classification", name)
        fixed = _given(mutually_exclusive=entry.exclusive)
        yield Declaration("classification", names.join(name), values_of(entry), entry.overwrite, fixed)
        for tag, description in entry.tags.items():
            fqn = names.join(name, *(path := _path("tag", tag)))
            above = ("tag" if path[1:] else "classification", names.parent(fqn))
            yield Declaration("tag", fqn, _given(description=description), entry.overwrite, needs=(above,))


def values_of(entry: DescribedEntry) -> dict[str, Any]:
    """The values that several kinds of entry have, by field."""
    owners = list(getattr(entry, "owners", ())) or None
    return _given(description=entry.description, display_name=entry.display_name, owners=owners)


def _team_values(server: Server, team: TeamEntry) -> Mapping[str, Any]:
    users = (user.name for name in team.members if (user := server.people.find("user", name)))
    parents = [team.parent] if team.parent else None
    return values_of(team) | _given(parents=parents) | {f"member {name}": name for name in users}


def _path(called: str, full_name: str) -> tuple[str, ...]:
    """The names in a full name, in which one that holds a dot stands in double quotes."""
    path = names.split(full_name)
    if not path or names.join(*path) != full_name:
        raise ConfigurationError(f"{called}={full_name!r} has a stray dot or quote; write it as A, or as A.B under A.")
    for name in path:
        check_name(called, name)
    return path


def _parent(kind: str, fqn: str) -> list[Key]:
    return [(kind, parent)] if (parent := names.parent(fqn)) else []


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
