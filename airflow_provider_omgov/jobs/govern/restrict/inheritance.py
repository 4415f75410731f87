"""Keeps the assets hidden that only inherit their tag from a parent which is to lose it.

The server stores no label that an asset inherits, so such an asset can be tagged only after the parent is untagged.
From before the one until after the other, the deny rule covers the whole service by its name.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import AssetStep, apply_edit
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.restrictions import (
    PARENTS,
    RESTRICTION,
    Restriction,
    apply_restrictions,
    stored_restrictions,
)
from airflow_provider_omgov.jobs.govern.restrict.coverage import Services
from airflow_provider_omgov.jobs.govern.restrict.rules import RuleKeeper
from airflow_provider_omgov.jobs.govern.restrict.run import AccessRun
from airflow_provider_omgov.jobs.govern.restrict.whole_services import by_name
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.access import Policy, RestrictingRule
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.names import taken_for_code


class Retagging:
    """The assets that lose an inherited tag by a claimant's `untagging`, though a restriction still selects them."""

    def __init__(
        self,
        run: AccessRun,
        claimant: str,
        services: Services,
        untagging: Sequence[Step | Change],
        kept: Sequence[Restriction] = (),
    ) -> None:
        self._run, self._server, self._claimant, self._services = run, run.server, claimant, services
        parents = [it.asset for it in untagging if isinstance(it, AssetStep) and it.asset.kind in PARENTS]
        may_inherit = parents and self._server.http.has(releases.INHERITED_TAGS)
        self._assets = list(self._find(parents, kept)) if may_inherit else []

    def add_to(self, plan: Plan, rules: Sequence[RestrictingRule]) -> set[str]:
        """Add the steps, and return the services that these rules name until the claimant's claim is next replaced."""
        covered: set[str] = set()
        for rule in rules:
            if services := self._services_to_cover(rule):
                detail = f"{by_name('hides', services)} until what inherits {rule.state.tag} has it as its own"
                write = partial(self._server.access.edit_policy, rule.policy, partial(self._cover, rule, services))
                plan.prepare(step := Step([Change(rule.policy, "updated", detail, "policy")], write))
                self._run.groundwork.append(step)
                covered |= services
        unchanged = partial(Change, action="unchanged")
        plan.add(
            *(
                Step([unchanged(asset.fqn, kind=asset.kind)], partial(self._retag, asset, its), counted=False)
                for asset, its in self._assets
            )
        )
        return covered

    def _find(
        self, parents: Sequence[StoredAsset], kept: Sequence[Restriction]
    ) -> Iterator[tuple[StoredAsset, list[Restriction]]]:
        stored = stored_restrictions(self._server, *self._services.names)
        restrictions = [*kept, *(it for it in stored if it.labeller.claimant != self._claimant + RESTRICTION)]
        for asset in self._services.assets if restrictions else ():
            leaving = {tag for it in parents if asset.place[: len(it.place)] == it.place for tag in it.tag_names}
            tags = leaving and leaving & {it.tag for it in self._server.vocabulary.inherited_by(asset.load())}
            if its := [it for it in restrictions if it.tag in tags and it.covers(asset, self._services.contents)]:
                yield asset, its

    def _services_to_cover(self, rule: RestrictingRule) -> set[str]:
        services = {asset.place[0] for asset, its in self._assets if any(it.tag == rule.state.tag for it in its)}
        return {name for name in services if not taken_for_code(name)}

    def _cover(self, rule: RestrictingRule, services: Collection[str], policy: Policy) -> None:
        keeper = RuleKeeper(self._server, rule)
        if claim := (state := keeper.state_in(policy)).claims.get(self._claimant):
            claim.covered_services = sorted({*claim.covered_services, *services})
            keeper.keep(policy, state)

    def _retag(self, asset: StoredAsset, restrictions: Sequence[Restriction]) -> list[Change]:
        edit = partial(apply_restrictions, restrictions, contents=self._services.contents)
        return apply_edit(self._server, self._server.assets.read(asset), edit)
