"""Finds out whether a plan takes so much away that a person must approve it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_omgov.common.limits import is_large_share
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.edits import AssetStep
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.provenance.labels import follow_renamed_tags
from airflow_provider_omgov.engine.provenance.marks import claims_of, mark_of
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset
from airflow_provider_omgov.openmetadata.stored import StoredAsset


@dataclass(frozen=True)
class WithdrawalGuard:
    """Compares each asset as the first job found it with what the last one leaves, so a mere handover is no loss."""

    mark: str
    sensitive_tags: Collection[str] = ()

    def reasons(self, plans: Sequence[Plan], catalog: Catalog) -> list[str]:
        """Why these plans need approval. The catalog must hold them all."""
        steps = [step for plan in plans for step in plan.steps]
        firsts = {(it.asset.kind, it.asset.fqn): it.asset for it in reversed(steps) if isinstance(it, AssetStep)}
        withdrawn = sum(step.withdraws for step in steps)
        lost = sorted(it for step in steps for it in step.lost_tags)
        for key, stored in sorted(firsts.items()):
            # Only claims and labels can be lost, and a column's labels are not at hand.
            if (stored.claimants or stored.tag_names or stored.has_columns) and (after := catalog.assets.find(*key)):
                before = stored.load()
                follow_renamed_tags(before, before.parts(), catalog.vocabulary)  # a new name withdraws nothing
                withdrawn += len(claims_of(self.mark, before) - claims_of(self.mark, after))
                lost += _lost_labels(before, after)

        reasons = [*(step.lifts for step in steps if step.lifts), *self._lost_protection(lost, catalog)]
        if withdrawn:
            held = sum(plan.claims for plan in plans) + sum(map(self._count, catalog.assets_read()))
            if is_large_share(withdrawn, held):
                reasons.append(f"withdraws {withdrawn} of the {held} claims of {self.mark}")
        return reasons

    def _lost_protection(self, lost: Iterable[tuple[str, str]], catalog: Catalog) -> Iterator[str]:
        """A reason for each lost tag that hides an asset or masks values. A sensitive tag's children mask too."""
        restricting = {it.tag for it in catalog.access.restrictions()}
        masking = tuple(f"{tag}." for tag in (SENSITIVE, *self.sensitive_tags))
        places_of: dict[str, list[str]] = defaultdict(list)
        for tag, place in lost:
            places_of[tag].append(place)
        for tag, places in sorted(places_of.items()):
            if tag in restricting:
                yield f"lifts the restriction {tag} from {listed(places, 3)}"
            elif f"{tag}.".startswith(masking):
                yield f"takes {tag} off {listed(places, 3)}"

    def _count(self, asset: StoredAsset) -> int:
        is_claimed = self.mark in map(mark_of, asset.claimants) and not asset.deleted
        return len(claims_of(self.mark, asset.load())) if is_claimed else 0


def _lost_labels(before: Asset, after: Asset) -> Iterator[tuple[str, str]]:
    """Each tag that the asset or one of its columns loses, with the name of that."""
    parts = after.parts()
    for path, part in before.parts().items():
        for tag in sorted(part.tag_names - parts[path].tag_names) if path in parts else ():
            yield tag, f"{before.fqn}.{names.dotted(path)}".removesuffix(".")
