"""Finds the people's values that an edit overwrites or restores, so that a reviewer sees them in the plan."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from airflow_provider_omgov.engine.provenance.labels import TagAndPath, claimants_of
from airflow_provider_omgov.engine.provenance.rule import Claims, Holder
from airflow_provider_omgov.engine.provenance.values import ClaimedField
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset


class Overwrite(NamedTuple):
    """What an edit does to a person's value. `what` names the field or the label in words."""

    verb: Literal["overwrites", "restores"]
    what: str


def of_field(before: ClaimedField, after: ClaimedField, what: str) -> Iterator[Overwrite]:
    """Compare one field before and after an edit."""
    if before.stored_key() == after.stored_key():
        return
    if _is_a_persons(before):
        yield Overwrite("overwrites", what)
    elif before.has_overruled() and _is_a_persons(after):
        yield Overwrite("restores", what)


def of_labels(before: Asset, after: Asset) -> Iterator[Overwrite]:
    """The people's labels, tiers among them, that give way to one which excludes them, or that come back."""
    if not (before.state.displaced or after.state.displaced):
        return
    old, new = _unclaimed(before), _unclaimed(after)
    yield from (Overwrite("overwrites", _in_words(*it)) for it in sorted((old - new) & _displaced(after)))
    yield from (Overwrite("restores", _in_words(*it)) for it in sorted((new - old) & _displaced(before)))


def _is_a_persons(field: ClaimedField) -> bool:
    return Claims(others=field.claims()).holder(field.stored_key()) is Holder.PERSON and not field.yields()


def _unclaimed(asset: Asset) -> set[TagAndPath]:
    labels = ((label, path) for path, part in asset.parts().items() for label in part.tags)
    return {(label.tag, path) for label, path in labels if not claimants_of(asset, label, path)}


def _displaced(asset: Asset) -> set[TagAndPath]:
    by_path = asset.state.displaced.items()
    return {(label["tagFQN"], path) for path, by_tag in by_path for labels in by_tag.values() for label in labels}


def _in_words(tag: str, path: str) -> str:
    return f"tag {tag}" + (f" on {names.dotted(path)}" if path else "")
