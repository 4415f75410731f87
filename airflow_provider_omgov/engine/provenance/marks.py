"""A mark names a task or a rule set. Its claimants are the mark itself, and the mark with a kind of work after it."""

import re

from airflow_provider_omgov.openmetadata.contracts import CONTRACT
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import LEDGER, RESULTS

PROPAGATION = " (propagation)"
WORKS = (" (restriction)", PROPAGATION, LEDGER)
_WORK = re.compile(f"({'|'.join(map(re.escape, WORKS))})$")


def mark_of(claimant: str) -> str:
    return _WORK.sub("", claimant)


def is_source(claimant: str) -> bool:
    """Whether it is no mark, but stands for the source that gave a schema its description and owner."""
    return bool(re.fullmatch("source [0-9a-f]+", claimant))


def claims_of(mark: str, asset: Asset) -> set[tuple[str, str, str]]:
    """What a mark claims on an asset: each label, value, edge, test and contract, as its kind, name and path."""
    state = asset.state
    labels = (tags for claimant, tags in state.labels.items() if mark_of(claimant) == mark)
    return {
        *(_label(tag, path) for tags in labels for tag, paths in tags.items() for path in paths),
        *(("value", name, "") for name in state.values.get(mark, ())),
        *(("edge", source, "") for source in state.edges.get(mark, ())),
        *(("test", name, "") for name in (state.quality.tests.get(mark, ()) if state.quality else ())),
        *(("contract", "", "") for name in state.values.get(mark + LEDGER, ()) if name.startswith(CONTRACT)),
        *(("test results", "", "") for name in state.values.get(mark + LEDGER, ()) if name == RESULTS),
    }


def _label(tag: str, path: str) -> tuple[str, str, str]:
    """Another tier is a new value of one claim, as another owner is."""
    return ("value", "tier", path) if tag.startswith("Tier.") else ("label", tag, path)
