"""Adds and removes labels, and records which claimants keep each."""

from bisect import insort
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.engine.provenance.rule import Action, Claims, who
from airflow_provider_omgov.engine.provenance.values import set_entry
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label, Labelled
from airflow_provider_omgov.openmetadata.patch import label_json
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary

TagAndPath = tuple[str, str]
"""A tag, and the path of the column that it is on. The empty path is the asset itself."""
_ADDED_BY = "Added by Airflow task "


@dataclass(frozen=True)
class Labeller:
    """Edits the labels of assets for one claimant."""

    claimant: str
    vocabulary: Vocabulary

    def keep(
        self,
        asset: Asset,
        wanted: Iterable[tuple[Label, str]],
        *,
        may_replace: Callable[[TagAndPath], bool] = lambda _: False,
    ) -> list[str]:
        """Put each label on its path and claim it. Returns the clashes with mutually exclusive labels."""
        parts, clashes = asset.parts(), []
        follow_renamed_tags(asset, parts, self.vocabulary)
        for label, path in wanted:
            part = parts[path]
            if not path and self._holds_inherited(asset, label):
                continue
            action = self._decide(asset, part, label.tag, path, is_wanted=True)
            if action is Action.WRITE:
                rivals = [other for other in part.tags if self.vocabulary.excludes(label, other)]
                if staying := next((it for it in rivals if it.is_derived or not may_replace((it.tag, path))), None):
                    clashes.append(_clash(asset, path, staying, label))
                    continue
                added = label.model_copy(update={"reason": _ADDED_BY + self.claimant})
                part.tags = [*(other for other in part.tags if other not in rivals), added]
                _note_displaced(asset, path, rivals, by=label.tag)
            if action.is_claimed:
                paths = asset.state.labels.setdefault(self.claimant, {}).setdefault(label.tag, [])
                if path not in paths:
                    insort(paths, path)
        return clashes

    def release(self, asset: Asset, unwanted: Callable[[TagAndPath], bool]) -> None:
        """Drop the claims on unwanted labels. A label is removed with its last claim."""
        parts = asset.parts() if self.claimant in asset.state.labels else {}
        follow_renamed_tags(asset, parts, self.vocabulary)
        held = claimed_labels(asset, self.claimant)
        released = set(filter(unwanted, held))
        for tag, path in released:
            if path in parts and self._decide(asset, parts[path], tag, path, is_wanted=False) is Action.WITHDRAW:
                self._remove(parts[path], tag, asset.state.displaced.get(path, {}).get(tag, ()))
        set_claimed_labels(asset, self.claimant, held - released)
        for tag, path in released:
            if not any(path in tags.get(tag, ()) for tags in asset.state.labels.values()):
                set_entry(asset.state.displaced, path, tag, None)

    def _holds_inherited(self, asset: Asset, label: Label) -> bool:
        """Take the inherited labels that would stand in its way out of the draft, unless it is one and is claimed.

        The server may not store a label that the asset also inherits, so it is sent once, and again when that ends. A
        claimed one that excludes it stays: it may be a restriction's.
        """
        for other in self.vocabulary.inherited_by(asset):
            claimants = [name for name, tags in asset.state.labels.items() if "" in tags.get(other.tag, ())]
            if other.tag == label.tag and self.claimant in claimants:
                return True
            if other.tag == label.tag or (self.vocabulary.excludes(label, other) and not claimants):
                asset.tags = [it for it in asset.tags if it is not other]
        return False

    def _remove(self, part: Labelled, tag: str, displaced: Iterable[dict[str, Any]]) -> None:
        """Take a label off, with the tags that only it implied, and put back those that it displaced."""
        was_term = any(it.tag == tag and it.source == "Glossary" for it in part.tags)
        part.tags = [it for it in part.tags if not (it.tag == tag and it.is_automated)]
        back = (it for it in map(Label.model_validate, displaced) if it.tag not in part.tag_names)
        part.tags += [it for it in back if self.vocabulary.exists(it.tag)]
        if was_term and any(it.is_derived for it in part.tags):
            terms = (it.tag for it in part.tags if it.source == "Glossary")
            implied = {tag for term in terms for tag in self.vocabulary.implied_by(term)}
            part.tags = [it for it in part.tags if not it.is_derived or it.tag in implied]

    def _decide(self, asset: Asset, part: Labelled, tag: str, path: str, *, is_wanted: bool) -> Action:
        present = next((label for label in part.tags if label.tag == tag), None)
        claims = Claims.of(self.claimant, dict.fromkeys(claimants_of(asset, present, path) if present else (), (tag,)))
        return claims.decide(tag if present else None, tag if is_wanted else None)


def follow_renamed_tags(asset: Asset, parts: Mapping[str, Labelled], vocabulary: Vocabulary) -> None:
    """Move the claims on tags that were renamed in OpenMetadata, which renames their labels but not the claims.

    Such a label is one of this provider's that nobody claims, in the place of a claimed tag that exists no more.
    """
    held = {claimant: claimed_labels(asset, claimant) for claimant in asset.state.labels}
    claimed = {label for its in held.values() for label in its}
    for tag, path in claimed:
        if path not in parts or tag in parts[path].tag_names:
            continue
        ours = (it.tag for it in parts[path].tags if it.is_automated and (it.reason or "").startswith(_ADDED_BY))
        if (renamed := {(name, path) for name in ours} - claimed) and not vocabulary.exists(tag):
            if displaced := asset.state.displaced.get(path, {}).get(tag):
                set_entry(asset.state.displaced, path, tag, None)
                set_entry(asset.state.displaced, path, min(renamed)[0], displaced)
            for claimant in (name for name, its in held.items() if (tag, path) in its):
                set_claimed_labels(asset, claimant, claimed_labels(asset, claimant) - {(tag, path)} | renamed)


def claimants_of(asset: Asset, label: Label, path: str) -> list[str]:
    """Those who claim a stored label. Nobody does once a person has removed it and put it back."""
    claims = asset.state.labels if label.is_automated else {}
    return sorted(claimant for claimant, tags in claims.items() if path in tags.get(label.tag, ()))


def claimed_labels(asset: Asset, claimant: str) -> set[TagAndPath]:
    return {(tag, path) for tag, paths in asset.state.labels.get(claimant, {}).items() for path in paths}


def set_claimed_labels(asset: Asset, claimant: str, held: Iterable[TagAndPath]) -> None:
    asset.state.labels.pop(claimant, None)
    for tag, path in sorted(held):
        asset.state.labels.setdefault(claimant, {}).setdefault(tag, []).append(path)


def _note_displaced(asset: Asset, path: str, rivals: Iterable[Label], by: str) -> None:
    """Remember the people's labels that a new one replaces, and those that the replaced ones had replaced."""
    displaced = []
    for rival in rivals:
        earlier = asset.state.displaced.get(path, {}).get(rival.tag, [])
        displaced += earlier if claimants_of(asset, rival, path) else [label_json(rival)]
        set_entry(asset.state.displaced, path, rival.tag, None)
    if displaced:
        set_entry(asset.state.displaced, path, by, displaced)


def _clash(asset: Asset, path: str, staying: Label, wanted: Label) -> str:
    where = f'column "{names.dotted(path)}"' if path else "it"
    origin = f" from {who(claimants)}" if (claimants := claimants_of(asset, staying, path)) else ""
    return f"{where} has {staying.tag}{origin}, which excludes {wanted.tag}"
