"""Carries tags downstream, and withdraws those that no longer arrive."""

from collections.abc import Iterable
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import define_property, plan_edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.provenance.labels import Labeller, TagAndPath, claimants_of, claimed_labels
from airflow_provider_omgov.engine.provenance.marks import PROPAGATION
from airflow_provider_omgov.engine.restrictions import relabel, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory, paths_in
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.propagate.walk import LineageWalk, Reached
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord
from airflow_provider_omgov.jobs.source_tables import is_outdated, moved_from, moved_to
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.state import RISK_PROPERTY, RiskState
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs.govern import PropagateManySpec, PropagateSpec

_RISKS_SHOWN = 20
_RISK_DESCRIPTION = "Tags that reach this asset along lineage, and where they come from. Kept by Airflow."


class Propagation(Job[PropagateSpec | PropagateManySpec]):
    def plan(self) -> Plan:
        spec, server, vocabulary = self.spec, self.server, self.server.vocabulary
        tags = dict.fromkeys(tag for origin in spec.origins for tag in origin.tags)
        labels = {tag: vocabulary.label(tag).model_copy(update={"label_type": "Propagated"}) for tag in tags}
        plan, walk = Plan(), LineageWalk(server, labels)
        for origin in spec.origins:
            select = origin.select
            inventory = Inventory.read(server, select, spec.only, whole=not spec.only)
            selected = [asset for asset in inventory.selected(select, spec.only) if paths_in(select, asset)]
            walk.assets |= {asset.id: asset for asset in inventory.assets}
            walk.start_at(selected, origin)
            amiss = inventory.why_amiss(server, select, spec.only, is_empty=not selected)
            plan.page, plan.nothing_matched = plan.page or inventory.page(), plan.nothing_matched or amiss
        reached = walk.reach()
        plan.findings += dict.fromkeys(walk.findings)

        pipeline = PipelineRecord(server, self.environment.workflow(), spec.claimant)
        is_whole = not spec.only and all(finding.action != "failed" for finding in plan.findings)
        withdraw = is_whole and self.environment.may_withdraw
        for asset in (*walk.assets.values(), *pipeline.visited()) if withdraw else ():
            if asset.id not in reached and self._has_carried_to(asset):
                walk.assets.setdefault(asset.id, asset)
                reached[asset.id] = {}
        assets = [walk.assets[asset_id] for asset_id in reached]
        plan.prepare(*(pipeline.keep(assets) if assets else ()))
        for kind in sorted({asset.kind for asset in assets}):
            plan.prepare(*define_property(server, kind, Property(name=RISK_PROPERTY, type="string"), _RISK_DESCRIPTION))
        labeller, groundwork = Labeller(self._claimant, vocabulary), plan.steps
        held = {it.id: claimed_labels(it.load(), self._claimant) for it in assets}
        stale = {it.id: {tag for tag, _ in held[it.id] - reached[it.id].keys()} for it in assets}
        if withdraw and (renamed := self._unfinished_rename(it for it in assets if stale[it.id])):
            withdraw = False
            plan.add(Change(renamed, "skipped", "no tag is withdrawn until ingestion has finished its rename"))
        protective = self._protective_tags(set(labels).union(*stale.values()))
        restrictions = {it: stored_restrictions(server, it) for it in {asset.place[0] for asset in assets}}

        def is_withdrawn(label: TagAndPath) -> bool:
            return withdraw and label[0] not in protective

        def edit(arriving: Reached, asset: Asset) -> list[str]:
            parts = asset.parts()
            wanted = [(labels[tag], path) for tag, path in arriving if path in parts]
            wanted = [(label, path) for label, path in wanted if not self._meets_a_rules(asset, label, path)]
            clashes = relabel(asset, labeller, restrictions[asset.place[0]], wanted, release=is_withdrawn)
            self._record_risks(asset, arriving, withdraw)
            return clashes

        plan.add(*(plan_edit(server, asset, partial(edit, reached[asset.id]), needs=groundwork) for asset in assets))
        for asset in assets if withdraw else ():
            if kept := protective & stale[asset.id]:
                detail = f"{listed(sorted(kept))} no longer reaches it, but is sensitive; prune=True withdraws it"
                plan.add(Change(asset.fqn, "skipped", detail, asset.kind))
        return plan

    @property
    def _claimant(self) -> str:
        """The claimant of carried labels. Withdrawal needs no prune, so it must not reach the task's other labels."""
        return self.spec.claimant + PROPAGATION

    def _meets_a_rules(self, asset: Asset, label: Label, path: str) -> bool:
        """Whether a tag of the rule set's own is in the way. Its curation finds the risk, and decides between them."""
        part = asset.part(path) if isinstance(self.spec, PropagateManySpec) else None
        rivals = (it for it in (part.tags if part else ()) if self.server.vocabulary.excludes(label, it))
        return any(self.spec.claimant in claimants_of(asset, it, path) for it in rivals)

    def _has_carried_to(self, asset: StoredAsset) -> bool:
        return self._claimant in asset.claimants or self.spec.claimant in asset.risk_claimants

    def _unfinished_rename(self, assets: Iterable[StoredAsset]) -> str | None:
        """The FQN of one of these, or of a table that feeds one, whose edges are yet to reach its new entity."""
        for asset in assets:
            if moved_from(asset):
                return asset.fqn
            for end in (edge.upstream for edge in self.server.lineage.around(asset, deleted_too=True)):
                old = end.deleted and self.server.assets.find("table", end.fully_qualified_name or "", deleted_too=True)
                if old and moved_to(old) and not is_outdated(self.server, old):
                    return old.fqn
        return None

    def _protective_tags(self, held: set[str]) -> set[str]:
        """The tags that stay without `prune`, because their withdrawal would show somebody more."""
        if self.spec.prune:
            return set()
        protective = {SENSITIVE, *(self.server.vocabulary.label(tag).tag for tag in self.spec.sensitive_tags)}
        protective |= {restriction.tag for restriction in self.server.access.restrictions()}
        return protective | {tag for tag in held - protective if self.server.vocabulary.implied_by(tag) & protective}

    def _record_risks(self, asset: Asset, reached: Reached, withdraw: bool) -> None:
        """Note where each tag comes from. One that no longer arrives is listed for as long as its label stays."""
        parts, held = asset.parts(), claimed_labels(asset, self._claimant)
        earlier = {(risk.tag, risk.column): risk for risk in asset.state.risks.pop(self.spec.claimant, [])}
        risks = {label: risk for label, risk in earlier.items() if label in held or not withdraw} | reached
        if mine := [risks[tag, path] for tag, path in sorted(risks) if path in parts]:
            asset.state.risks[self.spec.claimant] = mine
        asset.extension.pop(RISK_PROPERTY, None)
        asset.extension |= _summary(asset)


def _summary(asset: Asset) -> dict[str, str]:
    risks = [risk for risks in asset.state.risks.values() for risk in risks]
    lines = map(_sentence, sorted(risks, key=lambda it: (it.hops, it.tag, it.column)))
    return {RISK_PROPERTY: listed(dict.fromkeys(lines), _RISKS_SHOWN)} if risks else {}


def _sentence(risk: RiskState) -> str:
    where = f" on {names.dotted(risk.column)}" if risk.column else ""
    return f"{risk.tag}{where} from {risk.origin} ({risk.hops} {'hop' if risk.hops == 1 else 'hops'})"
