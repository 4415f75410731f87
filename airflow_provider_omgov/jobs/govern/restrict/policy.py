"""Keeps the policy that denies the tag, the role that has the policy, and the role's holders."""

from collections.abc import Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.rule import Claims
from airflow_provider_omgov.engine.restrictions import selector_json
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.safeguards import keep_safeguards
from airflow_provider_omgov.openmetadata.access import Policy, Rule
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.people import Party, PartyKind
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionClaim, RestrictionState
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.selector import Selector

_KINDS: tuple[PartyKind, ...] = ("user", "team")


class DenyPolicy:
    def __init__(self, server: Server, admin: Admin, spec: RestrictSpec) -> None:
        self._server, self._admin, self._spec = server, admin, spec
        self._policy = server.access.policy(spec.policy_name)
        self._stored = self._state_in(self._policy)
        declared = zip(_KINDS, (spec.users, spec.teams), strict=True)
        self.parties = [server.people.named(name, kind) for kind, names in declared for name in names]
        self._gaining = [party for party in self.parties if not party.holds(spec.role_name)]
        self._others_hold = self._read_others_holders()
        self._losing = list(self._pruned_holders()) if spec.prune else []
        holding = (party for party in server.people.everyone() if party.holds(spec.role_name))
        self.blocked = [party for party in (*self.parties, *holding) if party not in self._losing]
        if not self.blocked and not spec.prune:
            raise ConfigurationError(
                f'Nobody has the role "{spec.role_name}", so it would block nobody; name users or teams.'
            )
        if users := [party.name for party in (*self._gaining, *self._losing) if party.kind == "user"]:
            admin.required(f"Only an admin may change a user's roles ({listed(users)})")

    def earlier_services(self) -> set[str]:
        claim = self._stored.claims.get(self._spec.claimant, RestrictionClaim())
        return {selector["service"] for selector in claim.selectors}

    def policy(self) -> Step | Change:
        name = self._spec.policy_name
        write = partial(self._server.access.keep_policy, name, self._keep_rules)
        step = partial(Step, write=write, content=self._claim(self._stored).as_json(), drafts=self._drafts)
        if self._policy is None:
            detail = f"denies {self._spec.tag}, for {self._spec.select}"
            return step([Change(name, "created", detail, "policy")])
        repairs = ["restored"] * self._policy.deleted + self._keep_rules(self._policy.clone())
        change = Change(name, "updated" if repairs else "unchanged", "; ".join(repairs), "policy")
        return step([change]) if repairs else change

    def role(self) -> Step | Change:
        name, policy = self._spec.role_name, self._spec.policy_name
        write = partial(self._server.access.keep_role, name, policy)
        if (role := self._server.access.role(name)) is None:
            return Step([Change(name, "created", f"has policy {policy}", "role")], write)
        if role.deleted or all(held.name != policy for held in role.policies):
            return Step([Change(name, "updated", "restored" if role.deleted else f"given {policy}", "role")], write)
        return Change(name, "unchanged", kind="role")

    def holders(self) -> Iterator[Step | Change]:
        yield from (Change(party.name, "unchanged", kind=party.kind) for party in self.parties)
        for party in self._gaining:
            change = Change(party.name, "updated", f"given role {self._spec.role_name}", party.kind)
            yield Step([change], partial(self._set_role, party, True))

    def former_holders(self, needs: Sequence[Step]) -> Iterator[Step]:
        """Take the role off pruned holders, once the new ones have it: somebody may be in an old team and a new one."""
        for party in self._losing:
            change = Change(party.name, "updated", f"taken off role {self._spec.role_name}", party.kind)
            yield Step([change], partial(self._take_role_off, party), needs=needs)

    def undeclared_holders(self) -> Iterator[Change]:
        """A finding for each holder whom pruning leaves blocked, though no task names them."""
        for party in self.blocked if self._spec.prune else ():
            if party not in self.parties and (party.kind, party.name) not in self._others_hold:
                detail = (
                    f"still blocked by role {self._spec.role_name}, which no task gave to that name; "
                    "take it off by hand to give their rights back"
                )
                yield Change(party.name, "skipped", detail, party.kind)

    def forget_pruned(self, needs: Sequence[Step]) -> Iterator[Step]:
        """Drop earlier selectors and holders from the policy. Last, as they tell a later run what is left to lift."""
        if not self._spec.prune or self._claim(self._stored, exactly=True) == self._claim(self._stored):
            return
        name = self._spec.policy_name
        write = partial(self._server.access.keep_policy, name, partial(self._keep_rules, exactly=True))
        change = Change(name, "updated", "earlier selectors and holders dropped", "policy")
        yield Step([change], write, needs=needs, drafts=partial(self._drafts, exactly=True))

    def _drafts(self, exactly: bool = False) -> list[Draft]:
        state = self._with_claim(self._stored, exactly)
        for party in self._losing if exactly else ():  # a later job still sees them on the role, and may take them over
            _names(state.claims[self._spec.claimant], party.kind).append(party.name)
        return [draft_of(state)]

    def _with_claim(self, state: RestrictionState, exactly: bool) -> RestrictionState:
        claims = state.claims | {self._spec.claimant: self._claim(state, exactly)}
        return RestrictionState(tag=state.tag, claims=claims)

    def _take_role_off(self, party: Party) -> Iterator[Change]:
        if (party.kind, party.name) in self._read_others_holders():
            yield Change(party.name, "skipped", f"keeps role {self._spec.role_name} for another task", party.kind)
        else:
            self._set_role(party, False)

    def _set_role(self, party: Party, held: bool) -> None:
        if (role := self._server.access.role(self._spec.role_name)) is None:
            raise OmgovError("the role could not be made")
        if party.kind == "team":
            try:
                return self._server.people.set_role(party, role.ref, held=held)
            except ForbiddenError as error:  # from OpenMetadata 2.1 on, teams need an admin too
                if not self._admin.server:
                    raise ForbiddenError(f"{error} If only admins may give teams a role, set admin_conn_id.") from None
        return self._admin.required("Only an admin may change roles").people.set_role(party, role.ref, held=held)

    def _keep_rules(self, policy: Policy, exactly: bool = False) -> list[str]:
        """Add or repair our rules, and return what had to change. Other rules and other tasks' claims stay."""
        state = self._state_in(policy)
        wanted_state = self._with_claim(state, exactly)
        selectors = [Selector(**selector) for claim in wanted_state.claims.values() for selector in claim.selectors]
        wanted = Rule.denying(self._spec.rule_name, wanted_state, f"Hides {'; '.join(map(str, selectors))}.")

        rule, repairs = policy.rule(wanted.name), []
        if not (rule and rule.denies_as_much_as(wanted)):
            repairs.append("weakened rule repaired" if rule else "deny rule added")
            policy.put_rule(wanted)
        elif state.as_json() != wanted_state.as_json():
            repairs.append("selector and holders recorded")
            rule.description = wanted.description
        repairs += keep_safeguards(policy, wanted.name, selectors)
        if not policy.enabled:
            repairs.append("enabled again")
            policy.enabled = True
        return repairs

    def _claim(self, state: RestrictionState, exactly: bool = False) -> RestrictionClaim:
        """What this task declares, added to what it declared before unless `exactly`."""
        earlier = state.claims.get(self._spec.claimant)
        claim = earlier.clone() if earlier and not exactly else RestrictionClaim()
        claim.role = self._spec.role_name
        given = Claims(self._others_hold | _holders(earlier or RestrictionClaim()))
        declared = map(selector_json, self._spec.select.per_service())
        claim.selectors += [selector for selector in declared if selector not in claim.selectors]
        for party in self.parties:
            # Somebody who was given the role by hand is not this provider's to take off it.
            key = party.kind, party.name
            if given.decide(None if party in self._gaining else key, key).is_claimed:
                names = _names(claim, party.kind)
                names[:] = sorted({*names, party.name})
        return claim

    def _pruned_holders(self) -> Iterator[Party]:
        mine = self._stored.claims.get(self._spec.claimant, RestrictionClaim())
        for kind, name in sorted(_holders(mine) - self._others_hold):
            party = self._server.people.find(kind, name)
            if party and party not in self.parties and party.holds(self._spec.role_name):
                yield party

    def _read_others_holders(self) -> set[tuple[PartyKind, str]]:
        """The users and teams to whom other tasks have given the role."""
        return {
            holder
            for state in self._server.access.restrictions()
            for claimant, claim in state.claims.items()
            if claim.role == self._spec.role_name and (state.tag, claimant) != (self._spec.tag, self._spec.claimant)
            for holder in _holders(claim)
        }

    def _state_in(self, policy: Policy | None) -> RestrictionState:
        rule = policy.rule(self._spec.rule_name) if policy else None
        return (policy and rule and policy.restriction_in(rule)) or RestrictionState(tag=self._spec.tag)


def _names(claim: RestrictionClaim, kind: PartyKind) -> list[str]:
    return claim.users if kind == "user" else claim.teams


def _holders(claim: RestrictionClaim) -> set[tuple[PartyKind, str]]:
    return {(kind, name) for kind in _KINDS for name in _names(claim, kind)}
