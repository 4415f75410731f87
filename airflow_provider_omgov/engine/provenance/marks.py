"""A mark names a task or a rule set. Its claimants are the mark itself, and the mark with a kind of work after it."""

import re

from airflow_provider_omgov.openmetadata.entities import Asset

_WORK = re.compile(r" \((restriction|propagation|tests)\)$")


def mark_of(claimant: str) -> str:
    return _WORK.sub("", claimant)


def claims_of(mark: str, asset: Asset) -> set[tuple[str, str, str]]:
    """What a mark claims on an asset: each label, value, edge and test, as its kind, its name and its path."""
    state = asset.state
    labels = (tags for claimant, tags in state.labels.items() if mark_of(claimant) == mark)
    return {
        *(_label(tag, path) for tags in labels for tag, paths in tags.items() for path in paths),
        *(("value", name, "") for name in state.values.get(mark, ())),
        *(("edge", source, "") for source in state.edges.get(mark, ())),
        *(("test", name, "") for name in (state.quality.tests.get(mark, ()) if state.quality else ())),
    }


def _label(tag: str, path: str) -> tuple[str, str, str]:
    """Another tier is a new value of one claim, as another owner is."""
    return ("value", "tier", path) if tag.startswith("Tier.") else ("label", tag, path)
