"""Turns the claims on a restriction into the rules of its policy."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from airflow_provider_omgov.jobs.govern.restrict import safeguards
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import existing_teams
from airflow_provider_omgov.jobs.govern.restrict.safeguards import Safeguard
from airflow_provider_omgov.jobs.govern.restrict.whole_services import by_name, services_to_name
from airflow_provider_omgov.openmetadata import conditions, releases
from airflow_provider_omgov.openmetadata.access import Policy, RestrictingRule, Rule
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionState
from airflow_provider_omgov.spec.selector import Selector


class RuleKeeper:
    """Edits one deny rule and its safeguards. The policy's other rules stay."""

    def __init__(self, server: Server, rule: RestrictingRule) -> None:
        self._server, self._name, self._tag = server, rule.name, rule.state.tag

    def state_in(self, policy: Policy | None) -> RestrictionState:
        """A copy of what the rule stores."""
        rule = policy.rule(self._name) if policy else None
        return (policy and rule and policy.restriction_in(rule)) or RestrictionState(tag=self._tag)

    def keep(self, policy: Policy, state: RestrictionState) -> list[str]:
        """Give the policy the rules that these claims need, which is none without a claim. Returns what changed."""
        if not state.claims:
            ours = {self._name, *(f"{self._name}_{suffix}" for suffix in safeguards.SUFFIXES)}
            policy.rules = [rule for rule in policy.rules if rule.name not in ours]
            return ["deny rule and safeguards removed"]
        summary = f"Hides {'; '.join(map(str, _selectors(state)))}."
        wanted = Rule.denying(self._name, state, summary, self._outsiders(state), self.services_for(state))

        rule, stored = policy.rule(self._name), self.state_in(policy)
        repairs: list[str] = []
        if not (rule and rule.denies_as_much_as(wanted)):
            repairs += self._changes(rule, stored, state, conditions.services_in(wanted.condition))
            policy.put_rule(wanted)
        elif stored.as_json() != state.as_json():
            repairs.append("selector and holders recorded")
            rule.description = wanted.description
        repairs += self._keep_safeguards(policy, self.safeguards_for(state))
        if not policy.enabled:
            repairs.append("enabled again")
            policy.enabled = True
        return repairs

    def _changes(
        self, rule: Rule | None, stored: RestrictionState, state: RestrictionState, services: Sequence[str]
    ) -> Iterator[str]:
        """In words, why the deny rule is written."""
        named, outsiders = conditions.services_in(rule.condition) if rule else [], self._outsiders(stored)
        if not rule:
            yield "deny rule added"
        elif not rule.denies_as_much_as(Rule.denying(self._name, stored, "", outsiders, named)):
            yield "weakened rule repaired"
        elif outsiders != self._outsiders(state):
            yield "exceptions changed"
        for verb, names in (("hides", {*services} - {*named}), ("no longer hides", {*named} - {*services})):
            if names:
                yield by_name(verb, names)

    def services_for(self, state: RestrictionState) -> list[str]:
        """The services that the deny rule is to name."""
        covered = {name for claim in state.claims.values() for name in claim.covered_services}
        return services_to_name(self._server, _selectors(state), covered)

    def _exceptions(self, state: RestrictionState) -> list[list[Party]]:
        """The teams that each claim lets through. The server refuses a condition that names a deleted one."""
        lists = (claim.except_teams for claim in state.claims.values() if claim.except_teams is not None)
        return [existing_teams(self._server.people, names) for names in lists]

    def _outsiders(self, state: RestrictionState) -> str | None:
        return conditions.outside_any([[team.name for team in teams] for teams in self._exceptions(state)])

    @cached_property
    def _is_tag_page_open(self) -> bool:
        return safeguards.is_tag_page_open(self._server)

    def safeguards_for(self, state: RestrictionState) -> Sequence[Safeguard]:
        """The safeguards that these claims need."""
        are_parents_visible = any(it.exclude or not it.selects_all_of(it.services, ()) for it in _selectors(state))
        has_graph = self._server.http.has(releases.SPARQL_FOR_USERS)
        graph = [safeguards.for_graph(self._outsiders(state))] if has_graph else []
        if not (exceptions := self._exceptions(state)):
            return [*safeguards.for_blocked(are_parents_visible), *graph]
        needed = safeguards.for_outsiders(
            self._outsiders(state),
            are_parents_visible=are_parents_visible,
            takes_subteams=any(team.team_type != "Group" for teams in exceptions for team in teams),
            is_page_open=self._is_tag_page_open,
        )
        return [*needed, *graph]

    def _keep_safeguards(self, policy: Policy, needed: Sequence[Safeguard]) -> list[str]:
        repairs = []
        for safeguard in needed:
            wanted = safeguard.rule(self._name)
            stored = policy.rule(wanted.name)
            if not (stored and stored.denies_as_much_as(wanted) and {*stored.resources} <= {*wanted.resources, "All"}):
                policy.put_rule(wanted)
                repairs.append(f"blocked people can no longer {safeguard.otherwise}")
        for suffix in safeguards.SUFFIXES:
            if all(it.suffix != suffix for it in needed) and (stored := policy.rule(f"{self._name}_{suffix}")):
                policy.rules.remove(stored)
                repairs.append(f'safeguard "{suffix}" no longer needed')
        return repairs


def _selectors(state: RestrictionState) -> list[Selector]:
    return [Selector(**it) for _, claim in sorted(state.claims.items()) for it in claim.selectors]
