"""Which task keeps which label. A label that no task claims is a person's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label, Labelled
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary

Spot = tuple[str, str]
"""A tag, and the path of the column that it is on. The empty path is the asset itself."""
_ADDED_BY = "Added by Airflow task "


@dataclass(frozen=True)
class Claimant:
    name: str
    vocabulary: Vocabulary

    def keep(
        self,
        asset: Asset,
        wanted: Iterable[tuple[Label, str]],
        *,
        may_replace: Callable[[Spot], bool] = lambda _: False,
    ) -> list[str]:
        """Put each label on its path and claim it. Returns the clashes with mutually exclusive labels."""
        parts, clashes = asset.parts(), []
        self._follow_renames(asset, parts)
        for label, path in wanted:
            part, spot = parts[path], (label.tag, path)
            if present := next((other for other in part.tags if other.tag == label.tag), None):
                if present.is_automated and is_claimed(asset, spot):
                    self._claim(asset, spot)
                continue
            rivals = [other for other in part.tags if self.vocabulary.excludes(label, other)]
            if staying := [rival for rival in rivals if rival.is_derived or not may_replace((rival.tag, path))]:
                where = f'column "{names.dotted(path)}"' if path else "it"
                clashes.append(f"{where} has {staying[0].tag}, which excludes {label.tag}")
                continue
            added = label.model_copy(update={"reason": _ADDED_BY + self.name})
            part.tags = [*(other for other in part.tags if other not in rivals), added]
            self._claim(asset, spot)
        return clashes

    def release(self, asset: Asset, unwanted: Callable[[Spot], bool]) -> None:
        """A label goes with its last claim."""
        parts = asset.parts() if self.name in asset.state.labels else {}
        self._follow_renames(asset, parts)
        held = spots(asset, self.name)
        released = set(filter(unwanted, held))
        set_spots(asset, self.name, held - released)
        for name, path in released:
            if path in parts and not is_claimed(asset, (name, path)):
                # One that a person removed and put back is theirs now.
                parts[path].tags = [it for it in parts[path].tags if not (it.tag == name and it.is_automated)]

    def _follow_renames(self, asset: Asset, parts: Mapping[str, Labelled]) -> None:
        """Move the claims on tags that were renamed in OpenMetadata, which renames their labels but not the claims.

        Such a label is one of this provider's that nobody claims, in the place of a claimed tag that exists no more.
        """
        held = {claimant: spots(asset, claimant) for claimant in asset.state.labels}
        claimed = {spot for its in held.values() for spot in its}
        for tag, path in claimed:
            if path not in parts or tag in parts[path].tag_names:
                continue
            ours = (it.tag for it in parts[path].tags if it.is_automated and (it.reason or "").startswith(_ADDED_BY))
            if (renamed := {(name, path) for name in ours} - claimed) and not self.vocabulary.exists(tag):
                for claimant in (name for name, its in held.items() if (tag, path) in its):
                    set_spots(asset, claimant, spots(asset, claimant) - {(tag, path)} | renamed)

    def _claim(self, asset: Asset, spot: Spot) -> None:
        paths = asset.state.labels.setdefault(self.name, {}).setdefault(spot[0], [])
        paths[:] = sorted({*paths, spot[1]})


def spots(asset: Asset, claimant: str) -> set[Spot]:
    return {(tag, path) for tag, paths in asset.state.labels.get(claimant, {}).items() for path in paths}


def set_spots(asset: Asset, claimant: str, held: Iterable[Spot]) -> None:
    asset.state.labels.pop(claimant, None)
    for tag, path in sorted(held):
        asset.state.labels.setdefault(claimant, {}).setdefault(tag, []).append(path)


def is_claimed(asset: Asset, spot: Spot) -> bool:
    return any(spot[1] in claims.get(spot[0], ()) for claims in asset.state.labels.values())
