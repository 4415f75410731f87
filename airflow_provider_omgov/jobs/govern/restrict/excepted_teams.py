"""The teams that `except_teams` lets through."""

from collections.abc import Iterable, Sequence

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.people import Party, People
from airflow_provider_omgov.spec.names import ROOT_TEAM, check_deniable


def excepted_teams(people: People, names: Iterable[str]) -> list[str]:
    """The teams' names as the server spells them, which is how a condition compares them."""
    teams = sorted({people.named(name, "team").name for name in names})
    if ROOT_TEAM in teams:
        raise ConfigurationError(f"Everybody is in {ROOT_TEAM}, so nothing would be hidden; name teams below it.")
    for team in teams:
        check_deniable(team, "team")
    return teams


def existing_teams(people: People, names: Iterable[str]) -> list[Party]:
    return [team for name in names if (team := people.find("team", name))]


def common_teams(people: People, one: Sequence[str], other: Sequence[str]) -> list[str]:
    """The teams of either list whose members both lists let through. One that both name may be yet to be created."""
    pairs = ((one, other), (other, one))
    within = {it.name for a, b in pairs for it in existing_teams(people, a) if is_within(people, it, b)}
    return sorted(within | ({*one} & {*other}))


def is_within(people: People, party: Party, teams: Sequence[str]) -> bool:
    """Whether a user or team is in one of these teams, at any depth, or is one of them."""
    return not teams_above(people, party).keys().isdisjoint(teams)


def teams_above(people: People, party: Party) -> dict[str, Party]:
    """By name, all the teams that a user or team is in. A team counts as in itself."""
    found = {party.name: party} if party.kind == "team" else {}
    waiting = [party]
    while waiting:
        parents = existing_teams(people, [it.name or "" for it in waiting.pop().teams] or [ROOT_TEAM])
        waiting += (new := [it for it in parents if it.name not in found])
        found |= {it.name: it for it in new}
    return found


def everybody_but(teams: Sequence[str]) -> str:
    return f"everybody but {', '.join(teams)}" if teams else "everybody"
