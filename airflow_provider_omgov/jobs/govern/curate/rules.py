"""Keeps the tags and values of all a rule set's rules, each asset's in one edit, and withdraws those that have left."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller, TagAndPath, claimants_of
from airflow_provider_omgov.engine.provenance.marks import PROPAGATION
from airflow_provider_omgov.engine.provenance.selectors import may_select
from airflow_provider_omgov.engine.provenance.values import ClaimedField
from airflow_provider_omgov.engine.restrictions import relabel
from airflow_provider_omgov.engine.selection import level_of
from airflow_provider_omgov.jobs.govern.curate.curator import Curator, Settlement
from airflow_provider_omgov.jobs.govern.curate.fields import is_tier
from airflow_provider_omgov.jobs.govern.curate.precedence import Decision, Offer, decide, weigh_carried
from airflow_provider_omgov.jobs.govern.curate.targets import Targets
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.kinds import PARENT_KIND
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.openmetadata.wire import Ref, edited
from airflow_provider_omgov.spec.jobs.curation import RulesSpec

_Applying = Mapping[Offer, frozenset[str]]
"""The rules that apply to an asset, each with the paths that it selects there."""


class RuleCuration(Job[RulesSpec]):
    def plan(self) -> Plan:
        spec, server, targets = self.spec, self.server, self._targets
        record = PipelineRecord(server, self.environment.workflow(), spec.claimant)
        plan = Plan(findings=list(targets.failures), page=targets.page, only_edits=True)
        withdraws = not targets.failures  # a misspelt name would cost the right one its values
        if not withdraws:
            plan.holds_withdrawals = True
            plan.add(Change("withdrawals", "skipped", "nothing is withdrawn or changed while a rule fails", "rules"))

        assets = {(it.kind, it.fqn): it for it in targets.offers}
        for asset in (*targets.searched(spec.services), *record.visited()) if withdraws else ():
            if spec.claimant in asset.claimants:
                assets.setdefault((asset.kind, asset.fqn), asset)
        plan.prepare(*(record.keep(targets.offers) if targets.offers else ()))
        noted = plan.steps
        kinds = dict.fromkeys((asset.kind, it) for asset, offers in targets.offers.items() for it in offers)
        plan.prepare(*self._curator.define_properties((kind, it.properties) for kind, it in kinds))

        parents: dict[str, AssetStep] = {}
        edit_with = cache(lambda offers: partial(self._edit, offers, withdraws, []))  # many assets share one
        for level in ("database", "schema", "asset"):
            items: list[Step | Change] = []
            for asset in (it for it in assets.values() if level_of(it) == level):
                offers = targets.offers.get(asset, ())
                domains, needs = self._domains_to_inherit(asset, offers, parents)
                edit = partial(self._edit, offers, withdraws, domains) if domains else edit_with(tuple(offers))
                items.append(self._curator.plan(asset, edit, [*noted, *needs] if needs else noted))
            plan.add(*items)
            parents |= {it.asset.fqn: it for it in items if isinstance(it, AssetStep) and level != "asset"}
        return plan

    @cached_property
    def _curator(self) -> Curator:
        return Curator(self.server, self.spec.claimant, ["*"], "overwrite: true")

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self.server, self.spec, self._curator)

    def _domains_to_inherit(
        self, asset: StoredAsset, offers: Sequence[Offer], parents: Mapping[str, AssetStep]
    ) -> tuple[list[Ref], list[Step]]:
        """For an asset that is offered a data product: the domains that this plan gives a parent, with that step."""
        kind, fqn = asset.kind, asset.fqn
        while parents and kind in PARENT_KIND and any(it.has_product for it in offers):
            kind, fqn = PARENT_KIND[kind], names.parent(fqn)
            parent = self.server.assets.find(kind, fqn)
            if parent and (step := parents.get(fqn)) and step.edit:
                before, domains = parent.domains, own(edited(parent, step.edit).domains)
                if domains and domains != before:
                    return [it.model_copy(update={"inherited": True}) for it in domains], [step]
            if parent and own(parent.domains):
                break
        return [], []

    def _edit(self, offers: Sequence[Offer], withdraws: bool, inherited: list[Ref], asset: Asset) -> Settlement:
        if inherited and not own(asset.domains):
            asset.domains = list(inherited)
        applying = self._applying(offers, withdraws, asset)
        return self._settle(asset, decide(applying, self.server.vocabulary), withdraws)

    def _applying(self, offers: Sequence[Offer], withdraws: bool, asset: Asset) -> _Applying:
        """The rules that apply. One that selects by a tag sees those of other rules, and never only its own."""
        found = {it: frozenset() if it.has_tag else it.paths_in(asset) for it in offers}
        if not (by_tag := [it for it in offers if it.has_tag]):
            return found
        trial = asset.clone()
        trial.state.values.pop(self.spec.claimant, None)  # only labels count here, and the tier is one
        while True:
            decision = decide(found, self.server.vocabulary)
            decision.values = {name: it for name, it in decision.values.items() if name == "tier"}
            self._settle(trial, decision, withdraws)
            self.server.vocabulary.derive(trial)
            if not (more := {it: found[it] | paths for it in by_tag if not (paths := it.paths_in(trial)) <= found[it]}):
                return found
            found |= more

    def _settle(self, asset: Asset, decision: Decision, withdraws: bool) -> Settlement:
        claimant, curator = self.spec.claimant, self._curator
        is_selected_by = cache(lambda name: name == claimant or may_select(self.server, name, asset))
        self._weigh_carried(asset, decision, withdraws)
        if not withdraws:
            self._spare_held(asset, decision)
        claimed = curator.claimed(asset) - decision.tied_fields if withdraws else set()
        # A person's value comes back when `overwrite` leaves the files, as it does when the value leaves.
        polite = (name for name in claimed & decision.values.keys() if not decision.values[name].overwrite)
        for field in (curator.field(asset, name, is_selected_by) for name in sorted(polite, reverse=True)):
            if field.has_overruled():
                field.withdraw(claimant)
        unwanted = claimed - decision.values.keys()
        settlement = curator.settle(asset, decision.values, unwanted, ClaimedField.withdraw, is_selected_by)
        settlement.problems += decision.ties
        settlement.remarks += (f"{it} (overwrite: true swaps them)" for it in self._label(asset, decision, withdraws))
        return settlement

    def _weigh_carried(self, asset: Asset, decision: Decision, withdraws: bool) -> None:
        """Make room for the carried tags that outrank a rule's, and take off those that are outranked."""
        claimant, vocabulary = self.spec.claimant, self.server.vocabulary
        arriving = [(it.tag, it.column) for it in asset.state.risks.get(claimant, ())]
        if (losers := weigh_carried(decision, arriving, self._targets.carriers, vocabulary)) and withdraws:
            labeller = Labeller(claimant + PROPAGATION, vocabulary)
            relabel(asset, labeller, self._curator.restrictions, [], release=losers.__contains__)

    def _spare_held(self, asset: Asset, decision: Decision) -> None:
        """Drop what would replace the set's own values: a default would take the place of a misspelt exception."""
        claimant, parts, excludes = self.spec.claimant, asset.parts(), self.server.vocabulary.excludes
        for name in self._curator.claimed(asset):
            decision.values.pop(name, None)
        for (tag, path), wanted in list(decision.labels.items()):
            if any(excludes(wanted.value, it) and claimant in claimants_of(asset, it, path) for it in parts[path].tags):
                del decision.labels[tag, path]

    def _label(self, asset: Asset, decision: Decision, withdraws: bool) -> list[str]:
        """Keep the winning labels and release the others. Returns the clashes with people's labels."""

        def is_released(label: TagAndPath) -> bool:
            tag, path = label
            if label in decision.labels:
                return not decision.labels[label].overwrite and tag in asset.state.displaced.get(path, ())
            return label not in decision.tied_labels and not (is_tier(tag) and not path)

        labeller = Labeller(self.spec.claimant, self.server.vocabulary)
        keep = partial(relabel, asset, labeller, self._curator.restrictions)
        clashes = keep([], release=lambda label: withdraws and is_released(label))
        for overwrite in (True, False):
            wanted = [(it.value, path) for (_, path), it in decision.labels.items() if it.overwrite is overwrite]
            clashes += keep(wanted, release=lambda _: False, replace=overwrite) if wanted else ()
        return clashes
