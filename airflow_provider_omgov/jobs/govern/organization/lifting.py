"""Finds out whether a change of a team's members or parent lets somebody see more.

It judges every policy, so those that people wrote count too. A member's other teams are left out of account.
"""

from collections.abc import Iterator, Sequence

from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import teams_above
from airflow_provider_omgov.openmetadata import conditions
from airflow_provider_omgov.openmetadata.access import Policy, Rule
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.people import Party, People
from airflow_provider_omgov.spec.names import ROOT_TEAM

_Teams = Sequence[Party]
"""All the teams that somebody is in, up to the root."""


def what_it_lifts(people: People, policies: Sequence[Policy], before: Unit | None, after: Unit) -> str:
    """In words, what more is seen by those who join the team, leave it or move with it. Empty if nothing is."""
    old, new = ({it.id for it in team.users} if team else set() for team in (before, after))
    outside = [people.named(ROOT_TEAM, "team")]
    was_in, is_in = (_teams_of(people, team) if team else outside for team in (before, after))
    moves = [(was_in, is_in)] if before else []
    moves += [(outside, is_in)] if new - old else []
    moves += [(was_in, outside)] if old - new else []
    gains = sorted({it for move in moves for it in _gains(policies, *move)})
    return f"changes the team {after.name} so that more people see {listed(gains)}" if gains else ""


def _teams_of(people: People, team: Unit) -> _Teams:
    party = people.find("team", team.name) or Party(kind="team", id=team.id, name=team.name)
    return list(teams_above(people, party.model_copy(update={"teams": team.parents})).values())


def _gains(policies: Sequence[Policy], before: _Teams, after: _Teams) -> Iterator[str]:
    """What somebody sees once they are in other teams."""
    rules = [(policy, rule) for policy in policies for rule in policy.rules]
    saw_all = any(_shows_all(rule) and policy.holders(before) for policy, rule in rules)
    for policy, rule in rules:
        has_lost = policy.holders(before) and not policy.holders(after)
        has_gained = policy.holders(after) and not policy.holders(before)
        matched, matches = _may_match(rule, before), _may_match(rule, after)
        if rule.denies_viewing and matched and (has_lost or not matches):
            tags = conditions.tags_in(rule.condition or "")
            yield from (f"what {it} hides" for it in tags or [f"the policy {policy.name}"])
        elif _allows_viewing(rule) and not saw_all and matches and (has_gained or not matched):
            yield f"what the policy {policy.name} shows"


def _may_match(rule: Rule, teams: _Teams) -> bool:
    """Whether the rule's condition can hold for somebody in these teams."""
    roles = {role.name or "" for it in teams for role in it.roles}
    has = {"inAnyTeam": {it.name for it in teams}, "hasAnyRole": roles}

    def answer(function: str, arguments: Sequence[str]) -> conditions.Verdict:
        return any(it in has[function] for it in arguments) if function in has else None

    return conditions.evaluate(rule.condition or "", answer) is not False


def _allows_viewing(rule: Rule) -> bool:
    return rule.effect == "allow" and any(it == "All" or it.startswith("View") for it in rule.operations)


def _shows_all(rule: Rule) -> bool:
    is_about_all = rule.covers("all") and not {"All", "ViewAll"}.isdisjoint(rule.operations)
    return rule.effect == "allow" and is_about_all and not rule.condition
