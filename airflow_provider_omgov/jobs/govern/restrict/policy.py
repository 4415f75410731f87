"""Keeps the policy that denies the tag, the role that has the policy, and the role's holders."""

from collections.abc import Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.rule import Claims
from airflow_provider_omgov.engine.restrictions import selector_json
from airflow_provider_omgov.jobs.govern.restrict import safeguards
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import (
    common_teams,
    everybody_but,
    excepted_teams,
    existing_teams,
    is_within,
)
from airflow_provider_omgov.jobs.govern.restrict.holders import RoleHolders, add_holder, holders_of
from airflow_provider_omgov.jobs.govern.restrict.joining import ClosedTeams
from airflow_provider_omgov.jobs.govern.restrict.rules import RuleKeeper
from airflow_provider_omgov.jobs.govern.restrict.whole_services import by_name
from airflow_provider_omgov.openmetadata.access import Policy, RestrictingRule
from airflow_provider_omgov.openmetadata.access_drafts import claim_draft
from airflow_provider_omgov.openmetadata.drafts import Draft, is_made_up
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionClaim, RestrictionState
from airflow_provider_omgov.spec.jobs import RestrictSpec

_EVERYBODY_LOSES = Change(
    "tagging",
    "updated",
    'only admins and bots can add or remove tags from now on; see "Give tagging back" in guides/hide-data.md',
    "safeguard",
)


class DenyPolicy:
    def __init__(self, server: Server, admin: Admin, spec: RestrictSpec) -> None:
        self._server, self._spec, people = server, spec, server.people
        self._rule = RestrictingRule(spec.policy_name, spec.rule_name, RestrictionState(tag=spec.tag))
        self._keeper = RuleKeeper(server, self._rule)
        self._policy, self._role = server.access.policy(spec.policy_name), server.access.role(spec.role_name)
        self._stored = self._keeper.state_in(self._policy)
        self._earlier = self._stored.claims.get(spec.claimant, RestrictionClaim())
        self.covered_services: set[str] = set()
        """Those that the run hides whole for a while. `forget_pruned` ends that."""
        self._excepted = excepted_teams(people, spec.except_teams) if spec.except_teams else None
        self._teams = ClosedTeams(server, spec.claimant, [self._rule.key])
        self._closed = self._teams.to_claim(self._excepted, self._earlier.closed_teams) if self._excepted else []

        teams = spec.bound_teams
        self.parties = [*(people.named(it, "user") for it in spec.users), *(people.named(it, "team") for it in teams)]
        self._holders = RoleHolders(server, admin, spec.role_name, spec.claimant, [self._rule.key])
        self._others_hold = self._holders.held_for_others()
        self._given = self._holders.given_by_others()
        self._gaining = [party for party in self.parties if not party.holds(spec.role_name)]
        unclaimed = self._holders.still_holding(holders_of(self._earlier) - self._others_hold) if spec.prune else ()
        self._losing = [party for party in unclaimed if party not in self.parties]
        holding = (party for party in people.everyone() if party.holds(spec.role_name))
        self.blocked = [party for party in (*self.parties, *holding) if party not in self._losing]
        if not self.blocked and not spec.prune:
            raise ConfigurationError(
                f'Nobody has the role "{spec.role_name}", so it would block nobody; name users, teams or except_teams.'
            )
        self._holders.require_admin_for(self._losing, self._gaining)

    @property
    def rule(self) -> RestrictingRule:
        """The rule as the task leaves it."""
        return self._rule._replace(state=self._with_claim(self._stored, exactly=self._spec.prune))

    @property
    def is_new(self) -> bool:
        return not self._stored.claims

    @property
    def earlier_services(self) -> set[str]:
        return {selector["service"] for selector in self._earlier.selectors}

    @property
    def exceptions(self) -> list[list[str]]:
        """The lists of teams that the rule will have. Only somebody who is within each of them passes."""
        return [it.except_teams for it in self.rule.state.claims.values() if it.except_teams is not None]

    def policy(self) -> Step | Change:
        name = self._spec.policy_name
        draft = self._policy.clone() if self._policy else Policy(name=name)
        repairs = ["restored"] * draft.deleted + self._keep_rules(draft)
        if not repairs:
            return Change(name, "unchanged", kind="policy")
        claim = self._claim(self._stored)
        changes = list(self._policy_changes(claim, repairs))
        write = partial(self._server.access.keep_policy, name, self._keep_rules)
        return Step(changes, write, content=claim.as_json(), drafts=self._drafts)

    def _policy_changes(self, claim: RestrictionClaim, repairs: Sequence[str]) -> Iterator[Change]:
        """The plan's lines for the policy. They say which rights its new safeguards take, and from whom."""
        spec, name = self._spec, self._spec.policy_name
        needed = self._keeper.safeguards_for(self._with_claim(self._stored, exactly=False))
        new = [it for it in needed if not (self._policy and self._policy.rule(it.rule(spec.rule_name).name))]
        selected = self._selected + f"; {by_name('hides', self._named())}" * bool(self._named())
        if claim.except_teams is None:
            created = f"denies {spec.tag}, for {selected}; {safeguards.losses(new)}"
            updated = "; ".join((*repairs, *([safeguards.losses(new)] if new else ())))
        else:
            denies = f"denies {spec.tag} to {everybody_but(claim.except_teams)}"
            created = f"{denies}, for {selected}"
            meanwhile = " until the new exceptions are let in" * (spec.prune and claim.except_teams != self._excepted)
            updated = "; ".join(repairs) if claim.except_teams == self._earlier.except_teams else denies + meanwhile
        yield Change(name, "updated", updated, "policy") if self._policy else Change(name, "created", created, "policy")
        for it in new if spec.except_teams else ():  # lines of their own, which many restrictions share
            lost = Change(it.suffix, "updated", f"outsiders can no longer {it.takes}, anywhere", "safeguard")
            yield _EVERYBODY_LOSES if it is safeguards.TAGGING else lost

    def new_services(self, needs: Sequence[Step]) -> Iterator[Step]:
        """The step, if one is needed, that names the services which the run creates after it has written the policy."""
        if any(is_made_up(it.id) for name in self._named() for it in self._server.assets.services(name)):
            name = self._spec.policy_name
            write = partial(self._server.access.edit_policy, name, self._keep_rules)
            yield Step([Change(name, "unchanged", kind="policy")], write, counted=False, needs=needs)

    def role(self) -> Step | Change:
        name, policy, role = self._spec.role_name, self._spec.policy_name, self._role
        write = partial(self._server.access.keep_role, name, policy)
        if role is None:
            return Step([Change(name, "created", f"has policy {policy}", "role")], write)
        if role.deleted or not self._is_linked:
            return Step([Change(name, "updated", "restored" if role.deleted else f"given {policy}", "role")], write)
        return Change(name, "unchanged", kind="role")

    def holders(self) -> Iterator[Step | Change]:
        yield from (Change(party.name, "unchanged", kind=party.kind) for party in self.parties)
        yield from map(self._holders.give, self._gaining)
        yield from self._teams.close(self._closed)

    def former_holders(self, needs: Sequence[Step]) -> Iterator[Step]:
        """Take the role off pruned holders, once the new ones have it: somebody may be in an old team and a new one."""
        yield from (self._holders.take(party, needs) for party in self._losing)
        yield from self._teams.reopen({*self._earlier.closed_teams} - {*self._closed}, needs)

    def still_blocked(self) -> Iterator[Change]:
        """A finding for each user or team that stays blocked, though the task's arguments let them through."""
        spec, people = self._spec, self._server.people
        for party in self.blocked if spec.prune else ():
            if party not in self.parties and (party.kind, party.name) not in self._others_hold:
                detail = (
                    f"still blocked by role {spec.role_name}, which no task gave to that name; "
                    "take it off by hand to give their rights back"
                )
                yield Change(party.name, "skipped", detail, party.kind)
        for claimant, claim in sorted(self.rule.state.claims.items()) if self._excepted else ():
            why = "set prune=True to let it in" if claimant == spec.claimant else f"{claimant} does not except it"
            for team in existing_teams(people, self._excepted or ()):
                if not is_within(people, team, claim.except_teams or ()):
                    yield Change(team.name, "skipped", f"{spec.tag} stays hidden from it; {why}", "team")

    def forget_pruned(self, needs: Sequence[Step]) -> Iterator[Step]:
        """Store only what is declared now. This comes last, as the rest tells a later run what is left to lift."""
        wanted, meanwhile = self._claim(self._stored, exactly=True), self._claim(self._stored)
        if not self._spec.prune or wanted == meanwhile:
            return
        name, people = self._spec.policy_name, self._server.people
        teams = existing_teams(people, wanted.except_teams or ())
        admitted = [it.name for it in teams if not is_within(people, it, meanwhile.except_teams or ())]
        widenings = [f"shows {self._spec.tag} to {', '.join(admitted)}"] if admitted else []
        if unnamed := {*self._named()} - {*self._named(exactly=True)}:
            widenings.append(by_name("no longer hides", unnamed))
        lifts = "; ".join(widenings)
        yield Step(
            [
                Change(
                    name, "updated", lifts or f"earlier selectors and holders dropped; hides {self._selected}", "policy"
                )
            ],
            partial(self._server.access.keep_policy, name, partial(self._keep_rules, exactly=True)),
            needs=needs,
            content=wanted.as_json(),
            drafts=partial(self._drafts, exactly=True),
            lifts=lifts,
        )

    @property
    def _selected(self) -> str:
        return "; ".join(map(str, self._spec.select))

    @property
    def _is_linked(self) -> bool:
        return bool(self._role and any(held.name == self._spec.policy_name for held in self._role.policies))

    def _named(self, exactly: bool = False) -> list[str]:
        return self._keeper.services_for(self._with_claim(self._stored, exactly))

    def _drafts(self, exactly: bool = False) -> list[Draft]:
        return [claim_draft(self._rule, self._spec.claimant, self._claim(self._stored, exactly))]

    def _keep_rules(self, policy: Policy, exactly: bool = False) -> list[str]:
        state, role = self._with_claim(self._keeper.state_in(policy), exactly), self._spec.role_name
        # A role that is named after the rule is this provider's anyway. Any rule in the policy may outlast the others.
        siblings = filter(None, map(policy.restriction_in, policy.rules))
        if self._spec.role and (not self._is_linked or any(role in it.linked for it in siblings)):
            state.linked = sorted({*state.linked, role})
        return self._keeper.keep(policy, state)

    def _with_claim(self, state: RestrictionState, exactly: bool) -> RestrictionState:
        return state.model_copy(update={"claims": state.claims | {self._spec.claimant: self._claim(state, exactly)}})

    def _claim(self, state: RestrictionState, exactly: bool = False) -> RestrictionClaim:
        """What this task declares. Unless `exactly`, it also hides all that the task has hidden before."""
        earlier = state.claims.get(self._spec.claimant)
        claim = earlier.clone() if earlier and not exactly else RestrictionClaim()
        claim.role = self._spec.role_name
        for selector in (selector_json(it) for select in self._spec.select for it in select.per_service()):
            claim.selectors += [selector] * (selector not in claim.selectors)
        if self._excepted and claim.except_teams is not None:
            claim.except_teams = common_teams(self._server.people, claim.except_teams, self._excepted)
        else:
            claim.except_teams = self._excepted
        claim.closed_teams = sorted({*claim.closed_teams, *self._closed})
        claim.covered_services = [] if exactly else sorted({*claim.covered_services, *self.covered_services})
        given = Claims(self._given | holders_of(earlier or RestrictionClaim()))
        for party in self.parties:
            # Somebody who was given the role by hand is not this provider's to take off it.
            key = party.kind, party.name
            if given.decide(None if party in self._gaining else key, key).is_claimed:
                add_holder(claim, party)
        return claim
