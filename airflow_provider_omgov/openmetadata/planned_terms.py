"""Shows the jobs of a run the new names and tags that an earlier plan gives to glossary terms."""

from collections.abc import Callable, Iterator, Set

from airflow_provider_omgov.openmetadata.drafts import Draft, Drafts, draft_of
from airflow_provider_omgov.openmetadata.entities import Asset, Label, Labelled
from airflow_provider_omgov.openmetadata.stored import StoredAsset

_BRINGS, _BECOMES = "term's tags", "term's labels"
"""The kinds of draft. The first goes by a term's planned FQN, and the second by its stored one."""


def term_drafts(stored: Asset | None, fqn: str, tags: Set[str] = frozenset()) -> Iterator[Draft]:
    """The drafts of a step that leaves a term with this FQN and these tags."""
    yield draft_of(Label.automated(fqn, "Glossary"))
    yield Draft(_BRINGS, fqn, {"tags": sorted(tags), "was": stored and stored.fqn})
    if stored:
        yield Draft(_BECOMES, stored.fqn, {"fqn": fqn})


class PlannedTerms:
    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._relabelled: dict[StoredAsset, tuple[int, StoredAsset]] = {}
        """Each asset as it was last shown, and how many terms had drafts then."""

    def becomes(self, fqn: str) -> str:
        """The FQN that a stored term is to have."""
        return self._drafts.applied(_BECOMES, fqn, {}).get("fqn", fqn)

    def was(self, fqn: str) -> str:
        """The reverse of `becomes`."""
        return self._drafts.applied(_BRINGS, fqn, {}).get("was", fqn)

    def brings(self, fqn: str) -> set[str] | None:
        """The tags that a term is to have, if a plan says."""
        planned = self._drafts.applied(_BRINGS, fqn, {})
        return set(planned["tags"]) if planned else None

    def relabelled(self, stored: StoredAsset, implied_by: Callable[[str], Set[str]]) -> StoredAsset:
        """An asset as the server will show it: with its terms' new names, and the tags that they bring then."""
        changing = self._drafts.names(_BECOMES)
        if not changing or (not stored.has_columns and changing.isdisjoint(stored.tag_names)):
            return stored
        seen, shown = self._relabelled.get(stored, (0, stored))
        if seen != len(changing):
            asset = stored.load()
            parts = [it for it in asset.parts().values() if not changing.isdisjoint(it.tag_names)]
            for part in parts:
                self._relabel(part, implied_by)
            shown = StoredAsset.of(asset, is_planned=True) if parts else stored
            self._relabelled[stored] = len(changing), shown
        return shown

    def _relabel(self, part: Labelled, implied_by: Callable[[str], Set[str]]) -> None:
        part.tags = part.own_labels
        for term in (terms := [it for it in part.tags if it.source == "Glossary"]):
            term.tag = self.becomes(term.tag)
        for tag in sorted({tag for term in terms for tag in implied_by(term.tag)} - part.tag_names):
            part.tags.append(Label.automated(tag).model_copy(update={"label_type": "Derived"}))
