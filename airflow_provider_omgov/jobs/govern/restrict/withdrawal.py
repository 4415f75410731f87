"""Withdraws a claimant's claims on deny rules, with the holders, roles and policies that only they needed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.holders import RoleHolders, holders_of, other_claims
from airflow_provider_omgov.jobs.govern.restrict.joining import ClosedTeams
from airflow_provider_omgov.jobs.govern.restrict.rules import RuleKeeper
from airflow_provider_omgov.openmetadata.access import Policy, RestrictingRule
from airflow_provider_omgov.openmetadata.access_drafts import claim_draft
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import edited


class Withdrawal:
    def __init__(
        self,
        server: Server,
        admin: Callable[[], Admin],
        claimant: str,
        rules: Sequence[RestrictingRule],
        planned: Sequence[RestrictingRule] = (),
    ) -> None:
        """`planned` are rules that the same job keeps, which the catalog does not show yet."""
        self._server, self._admin, self._claimant, self._rules = server, admin, claimant, rules
        self._keys = {rule.key for rule in rules}
        self._staying = list(other_claims([*server.access.restricting_rules(), *planned], claimant, self._keys))
        self._keepers = {rule.key: RuleKeeper(server, rule) for rule in rules}
        policies = {rule.policy for rule in rules}
        left = {it.name: edited(it, self._withdraw).rules for it in server.access.policies() if it.name in policies}
        self._deleted = {name for name, its in left.items() if not its} - {it.policy for it, _ in self._staying}
        self._rules_by_then = cache(server.access.restricting_rules)

    def add_to(self, plan: Plan, needs: Sequence[Step]) -> None:
        """The claims go last, as they tell a later run what is left to do."""
        claims = [rule.state.claims[self._claimant] for rule in self._rules]
        freeing = [step for role in sorted({it.role for it in claims}) for step in self._free(role, needs)]
        closed = {name for claim in claims for name in claim.closed_teams}
        freeing += ClosedTeams(self._server, self._claimant, self._keys).reopen(closed, needs)
        plan.add(*freeing)
        plan.add(*(self._policy_step(it, [*needs, *freeing]) for it in sorted({rule.policy for rule in self._rules})))

    def _free(self, name: str, needs: Sequence[Step]) -> Iterator[Step]:
        """Take a role off its holders, and our policies off the role. Deleting it does both, and needs no admin."""
        if (role := self._server.access.role(name)) is None:
            return
        rules = [it for it in self._rules if it.state.claims[self._claimant].role == name]
        staying = [(rule, claim) for rule, claim in self._staying if claim.role == name]
        ours = {it.policy for it in rules if name in (it.name, *it.state.linked) or it.policy in self._deleted}
        has = {it.name or "" for it in role.policies}
        unneeded = sorted(ours & has - {rule.policy for rule, _ in staying})
        tags = ", ".join(sorted({it.state.tag for it in rules}))
        write = partial(self._take_off_role, name, unneeded)
        step = partial(Step, write=write, needs=needs, lifts=f"lifts the restriction {tags}")
        if unneeded and has.issubset(unneeded) and not staying:
            yield step([Change(name, "deleted", "no longer needed, so everybody loses it", "role")])
            return
        holders = RoleHolders(self._server, self._admin(), name, self._claimant, self._keys)
        given = {it for rule in rules for it in holders_of(rule.state.claims[self._claimant])}
        losing = holders.still_holding(given.difference(*(holders_of(claim) for _, claim in staying)))
        holders.require_admin_for(losing)
        yield from (holders.take(party, needs) for party in losing)
        if unneeded:
            yield step([Change(name, "updated", f"loses {', '.join(unneeded)}", "role")])

    def _take_off_role(self, role: str, policies: Sequence[str]) -> Iterator[Change]:
        others = other_claims(self._rules_by_then(), self._claimant, self._keys)
        if any(claim.role == role and rule.policy in policies for rule, claim in others):
            yield Change(role, "skipped", "stays for another task", "role")
        else:
            self._server.access.take_off_role(role, policies)

    def _policy_step(self, name: str, needs: Sequence[Step]) -> Step:
        rules = [it for it in self._rules if it.policy == name]
        tags = ", ".join(sorted({it.state.tag for it in rules}))
        detail = f"no longer denies {tags} for {self._claimant}"
        return Step(
            [Change(name, "deleted" if name in self._deleted else "updated", detail, "policy")],
            partial(self._server.access.edit_policy, name, self._withdraw),
            needs=needs,
            drafts=lambda: [claim_draft(it, self._claimant, None) for it in rules],
            lifts=f"lifts the restriction {tags}",
            withdraws=len(rules),
        )

    def _withdraw(self, policy: Policy) -> None:
        for (name, _), keeper in self._keepers.items():
            if name == policy.name and self._claimant in (state := keeper.state_in(policy)).claims:
                del state.claims[self._claimant]
                keeper.keep(policy, state)
