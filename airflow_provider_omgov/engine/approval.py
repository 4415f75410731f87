"""Finds out whether a plan takes so much away that a person must approve it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.provenance.labels import follow_renamed_tags
from airflow_provider_omgov.engine.provenance.marks import claims_of, mark_of
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset
from airflow_provider_omgov.openmetadata.stored import StoredAsset

MAX_SHARE = 0.3
SHARE_APPLIES_FROM = 10


@dataclass(frozen=True)
class WithdrawalGuard:
    """Compares each asset as the first job found it with what the last one leaves, so a mere handover is no loss."""

    mark: str
    sensitive_tags: Collection[str] = ()

    def reasons(self, plans: Sequence[Plan], catalog: Catalog) -> list[str]:
        """Why these plans need approval. The catalog must hold them all."""
        steps = [step for plan in plans for step in plan.steps]
        firsts = {(it.asset.kind, it.asset.fqn): it.asset for it in reversed(steps) if isinstance(it, AssetStep)}
        restricting = {it.tag for it in catalog.access.restrictions()}
        protective = {SENSITIVE, *self.sensitive_tags, *restricting}
        withdrawn = sum(step.withdraws for step in steps)
        losses: dict[str, list[str]] = {}
        for tag, place in sorted(it for step in steps for it in step.lost_tags if it[0] in protective):
            losses.setdefault(tag, []).append(place)
        for key, stored in sorted(firsts.items()):
            if self._may_lose(stored, protective) and (after := catalog.assets.find(*key)):
                before = stored.load()
                follow_renamed_tags(before, before.parts(), catalog.vocabulary)  # a new name withdraws nothing
                withdrawn += len(claims_of(self.mark, before) - claims_of(self.mark, after))
                for tag, place in _lost_labels(before, after, protective):
                    losses.setdefault(tag, []).append(place)

        reasons = [step.lifts for step in steps if step.lifts]
        for tag, places in sorted(losses.items()):
            verb = f"lifts the restriction {tag} from" if tag in restricting else f"takes {tag} off"
            reasons.append(f"{verb} {listed(places, 3)}")
        if withdrawn:
            held = sum(plan.claims for plan in plans) + sum(map(self._count, catalog.assets_read()))
            if held >= SHARE_APPLIES_FROM and withdrawn > held * MAX_SHARE:
                reasons.append(f"withdraws {withdrawn} of the {held} claims of {self.mark}")
        return reasons

    def _may_lose(self, asset: StoredAsset, protective: set[str]) -> bool:
        """Whether the asset is worth loading. A column's labels are not at hand."""
        return self._is_claimed(asset) or asset.has_columns or not protective.isdisjoint(asset.tag_names)

    def _is_claimed(self, asset: StoredAsset) -> bool:
        return self.mark in map(mark_of, asset.claimants)

    def _count(self, asset: StoredAsset) -> int:
        return len(claims_of(self.mark, asset.load())) if self._is_claimed(asset) and not asset.deleted else 0


def _lost_labels(before: Asset, after: Asset, tags: set[str]) -> Iterator[tuple[str, str]]:
    """Each of these tags that the asset or one of its columns loses, with the name of that."""
    parts = after.parts()
    for path, part in before.parts().items():
        for tag in sorted(tags & part.tag_names - parts[path].tag_names) if path in parts else ():
            yield tag, f"{before.fqn}.{names.dotted(path)}".removesuffix(".")
