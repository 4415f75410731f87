"""Keeps a glossary term that is not Approved in the asset's state, and applies it once it is.

Newer servers refuse such a term, or take it and do not show it, so it is not sent. An asset that is read shows it among
its labels all the same. Jobs therefore claim it, withdraw it, mask by it and carry it through renames like any other.
"""

from collections.abc import Iterator

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.entities import Asset, Label, Labelled
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.patch import label_json
from airflow_provider_omgov.openmetadata.vocabulary import TermStatus, Vocabulary

_STANDS_IN = "Brought by a glossary term that waits for approval"


def settle(vocabulary: Vocabulary, before: Asset | None, draft: Asset) -> None:
    """Decide which of the draft's terms wait, and note them in its state. `before` is the asset as it is stored."""
    old, new = before.parts() if before else {}, draft.parts()
    # A stock workflow notes a column's terms before the column is there.
    waiting = {path: it for path, it in draft.state.waiting.items() if path not in old and path not in new}
    for path, part in new.items():
        if part.tags:
            _settle_part(vocabulary, old.get(path) or Labelled(name=part.name), part)
        if labels := [label_json(it) | {"waitingFor": it.waiting_for} for it in part.tags if it.waiting_for]:
            waiting[path] = labels
    if waiting and not KINDS[draft.kind].keeps_state:
        raise ConfigurationError(f"OpenMetadata applies only Approved terms; approve {waiting[''][0]['tagFQN']}")
    draft.state.waiting = waiting


def _settle_part(vocabulary: Vocabulary, before: Labelled, part: Labelled) -> None:
    """While a term waits, the tags that it brings are written in its place, since they may mask or hide something."""
    terms = list(_terms(vocabulary, before, part))
    brought = {tag for _, status in terms if status for tag in status.tags}
    others = (it for it in part.tags if it.source != "Glossary" or it.is_derived)
    labels = {it.tag: it for it in others if it.reason != _STANDS_IN or it.tag in brought}
    was_waiting = {it.waiting_for for it in before.tags}
    for label, status in terms:
        labels[label.tag] = label
        for tag in status.tags if status and status.id not in was_waiting else ():
            if tag not in labels or labels[tag].is_derived:
                labels[tag] = Label.automated(tag).model_copy(update={"reason": _STANDS_IN})
    part.tags = list(labels.values())


def _terms(vocabulary: Vocabulary, before: Labelled, part: Labelled) -> Iterator[tuple[Label, TermStatus | None]]:
    """The part's terms, each with its status if it is to wait. A waiting one goes if it is deleted or ruled out."""
    stored = {it.tag for it in before.stored_labels}
    for label in (it for it in part.own_labels if it.source == "Glossary"):
        status = None if label.tag in stored else vocabulary.status_of(label)
        if label.waiting_for and label.tag not in stored and (not status or _is_ruled_out(vocabulary, status, part)):
            continue
        waits = status if status and not status.is_approved and status.fqn not in stored else None
        yield (
            label.model_copy(update={"tag": status.fqn if status else label.tag, "waiting_for": waits and waits.id}),
            waits,
        )


def _is_ruled_out(vocabulary: Vocabulary, term: TermStatus, part: Labelled) -> bool:
    """Whether the part has been given a label that excludes the term, or a tag that it brings."""
    labels = [Label.automated(term.fqn, "Glossary"), *map(Label.automated, term.tags)]
    return any(vocabulary.excludes(label, other) for label in labels for other in part.stored_labels)
