"""Lists restrictions by the mark that claims them, and hands them to another mark."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import claimed_labels, set_claimed_labels
from airflow_provider_omgov.engine.restrictions import RESTRICTION
from airflow_provider_omgov.jobs.govern.restrict.coverage import Services, services_of
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import common_teams, everybody_but
from airflow_provider_omgov.jobs.govern.restrict.rules import RuleKeeper
from airflow_provider_omgov.openmetadata.access import Policy, RestrictingRule
from airflow_provider_omgov.openmetadata.access_drafts import claim_draft
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionClaim
from airflow_provider_omgov.spec.selector import Selector


@dataclass(frozen=True)
class RestrictionShare:
    """One mark's part in a restriction."""

    tag: str
    policy: str
    role: str
    selectors: tuple[Selector, ...]
    users: tuple[str, ...]
    teams: tuple[str, ...]
    except_teams: tuple[str, ...] | None

    @classmethod
    def of(cls, rule: RestrictingRule, claim: RestrictionClaim) -> "RestrictionShare":
        selectors = tuple(Selector(**it) for it in claim.selectors)
        if claim.except_teams is not None:
            return cls(rule.state.tag, rule.policy, claim.role, selectors, (), (), tuple(claim.except_teams))
        return cls(rule.state.tag, rule.policy, claim.role, selectors, tuple(claim.users), tuple(claim.teams), None)

    def __str__(self) -> str:
        named = ", ".join((*self.teams, *self.users)) or f"the holders of role {self.role}"
        whom = named if self.except_teams is None else everybody_but(self.except_teams)
        return f"{self.tag} hides {'; '.join(map(str, self.selectors))} from {whom}"


def restrictions_by_mark(server: Server) -> dict[str, list[RestrictionShare]]:
    held: dict[str, list[RestrictionShare]] = {}
    for rule in server.access.restricting_rules():
        for mark, claim in rule.state.claims.items():
            held.setdefault(mark, []).append(RestrictionShare.of(rule, claim))
    return held


def plan_move(server: Server, old: str, new: str) -> Plan:
    """Hand a mark's restrictions to another. Both claim them while the assets are edited, and no label changes."""
    plan = Plan(only_edits=True)
    if old == new or not (rules := [it for it in server.access.restricting_rules() if old in it.state.claims]):
        return plan

    def edit(asset: Asset) -> list[str]:
        held = claimed_labels(asset, old + RESTRICTION) | claimed_labels(asset, new + RESTRICTION)
        set_claimed_labels(asset, old + RESTRICTION, ())
        set_claimed_labels(asset, new + RESTRICTION, held)
        return []

    for rule in rules:  # one at a time, as they may share a policy
        plan.prepare(_policy_step(server, rule, old, new, is_last=False))
    assets = (it for it in Services(server, services_of(rules, old)).assets if old + RESTRICTION in it.claimants)
    shared = plan.steps
    plan.add(*(plan_edit(server, asset, edit, needs=shared) for asset in assets))
    moved = plan.steps
    for rule in rules:
        plan.add(_policy_step(server, rule, old, new, is_last=True, needs=moved))
    return plan


def _policy_step(
    server: Server, rule: RestrictingRule, old: str, new: str, *, is_last: bool, needs: Sequence[Step] = ()
) -> Step:
    keeper = RuleKeeper(server, rule)

    def edit(policy: Policy) -> None:
        if old in (state := keeper.state_in(policy)).claims:
            state.claims[new] = _joined(server, state.claims[old], state.claims.get(new))
            if is_last:
                del state.claims[old]
            keeper.keep(policy, state)

    joined = _joined(server, rule.state.claims[old], rule.state.claims.get(new))
    draft = claim_draft(rule, old, None) if is_last else claim_draft(rule, new, joined)
    change = Change(rule.policy, "updated", f"{rule.state.tag} passes from {old} to {new}", "policy")
    write = partial(server.access.edit_policy, rule.policy, edit)
    return Step([change], write, needs=needs, content=draft.difference, drafts=lambda: [draft])


def _joined(server: Server, one: RestrictionClaim, other: RestrictionClaim | None) -> RestrictionClaim:
    """One claim that hides all that the two do."""
    if other is None:
        return one
    claim = other.clone()
    claim.selectors += [it for it in one.selectors if it not in other.selectors]
    claim.users, claim.teams = sorted({*one.users, *other.users}), sorted({*one.teams, *other.teams})
    claim.closed_teams = sorted({*one.closed_teams, *other.closed_teams})
    if one.except_teams is not None and other.except_teams is not None:
        claim.except_teams = common_teams(server.people, one.except_teams, other.except_teams)
    return claim
