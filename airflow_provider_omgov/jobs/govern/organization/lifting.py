"""Finds out whether a change of a team lets somebody see what a restriction hides."""

from collections.abc import Iterable, Sequence

from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.state import RestrictionClaim, RestrictionState
from airflow_provider_omgov.openmetadata.wire import Ref


def what_it_lifts(people: People, restrictions: Sequence[RestrictionState], before: Unit | None, after: Unit) -> str:
    """In words, the restrictions that a new member, a lost member or a new parent escapes. Empty if there is none."""
    old, new = ({it.id for it in team.users} if team else set() for team in (before, after))
    was_in, is_in = ({team.name, *_above(people, team.parents)} if team else set() for team in (before, after))
    joined = is_in if new - old else is_in - was_in if before else set()
    left = was_in if old - new else was_in - is_in

    def escapes(claim: RestrictionClaim) -> bool:
        return bool(left & {*claim.teams} if claim.except_teams is None else joined & {*claim.except_teams})

    tags = [it.tag for it in restrictions if any(map(escapes, it.claims.values()))]
    return f"changes the team {after.name} so that more people see what {listed(tags)} hides" if tags else ""


def _above(people: People, parents: Iterable[Ref]) -> set[str]:
    found: set[str] = set()
    waiting = list(parents)
    while waiting:
        if (name := waiting.pop().name or "") not in found and (team := people.find("team", name)):
            found.add(name)
            waiting += team.teams
    return found
