"""Decides between the rules that apply to one asset. Tags add up, and of single values the highest in rank wins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.engine.provenance.labels import TagAndPath
from airflow_provider_omgov.engine.selection import paths_in, selects
from airflow_provider_omgov.jobs.govern.curate.curator import Wanted, descriptions, in_words
from airflow_provider_omgov.jobs.govern.curate.fields import is_tier
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary
from airflow_provider_omgov.spec.selector import Selector


@dataclass(frozen=True, eq=False, kw_only=True)
class Offer:
    """What one rule would put on an asset or on its columns."""

    where: str
    target: Selector | str
    """A selector, or the path of one column. The empty path is the asset."""
    priority: float
    overwrite: bool
    labels: Sequence[Label] = ()
    description: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    """By field."""
    properties: Mapping[str, Any] = field(default_factory=dict)
    """The custom properties among those, by name."""

    @property
    def has_tag(self) -> bool:
        return isinstance(self.target, Selector) and bool(self.target.has_tag)

    @property
    def has_product(self) -> bool:
        return any(name.startswith("product ") for name in self.values)

    def paths_in(self, asset: Asset) -> frozenset[str]:
        if isinstance(self.target, str):
            return frozenset([self.target] if asset.part(self.target) else ())
        return frozenset(paths_in(self.target, asset) if selects(self.target, asset) else ())


@dataclass
class Decision:
    """What an asset is to have. Whatever is tied stays as it is."""

    values: dict[str, Wanted] = field(default_factory=dict)
    labels: dict[TagAndPath, Wanted] = field(default_factory=dict)
    tied_fields: set[str] = field(default_factory=set)
    tied_labels: set[TagAndPath] = field(default_factory=set)
    ties: list[str] = field(default_factory=list)
    """Each tie, in words."""
    givers: dict[str, list[tuple[Offer, Label]]] = field(default_factory=lambda: defaultdict(list))
    """By path, each winning label with the highest rule that gives it. The tier is among them."""


def decide(applying: Mapping[Offer, Iterable[str]], vocabulary: Vocabulary) -> Decision:
    """The decision on the rules that apply to an asset, each given with the paths that it selects."""
    values: dict[str, list[tuple[Offer, Any]]] = defaultdict(list)
    labels: dict[str, list[tuple[Offer, Label]]] = defaultdict(list)
    for offer in sorted(applying, key=lambda it: -it.priority):
        paths = sorted(applying[offer])
        for name, value in {**(offer.values if paths else {}), **descriptions(offer.description, paths)}.items():
            values[name].append((offer, value))
        for path in paths:
            labels[path] += ((offer, label) for label in offer.labels)

    decision = Decision()
    for name, offers in values.items():
        (winner, value), *others = (it for it in offers if it[0].priority == offers[0][0].priority)
        if rival := next((offer for offer, other in others if _differ(value, other)), None):
            decision.tied_fields.add(name)
            decision.ties.append(_tie(f"its {in_words(name)}", winner, rival))
        else:
            decision.values[name] = Wanted(value, winner.overwrite or any(it.overwrite for it, _ in others))
            decision.givers[""] += [(winner, Label.automated(value))] if name == "tier" else []
    for path, offered in labels.items():
        _decide_labels(decision, path, offered, vocabulary)
    return decision


def _decide_labels(
    decision: Decision, path: str, offered: Sequence[tuple[Offer, Label]], vocabulary: Vocabulary
) -> None:
    """Add the labels of one path. Those that exclude each other compete as single values do."""

    def rivals(label: Label) -> Iterator[Offer]:
        return (offer for offer, other in offered if vocabulary.excludes(label, other))

    for offer, label in offered:
        key, rival = (label.tag, path), next(rivals(label), None)
        if rival is None or rival.priority < offer.priority:
            overwrite = offer.overwrite or (key in decision.labels and decision.labels[key].overwrite)
            decision.givers[path] += [] if key in decision.labels else [(offer, label)]
            decision.labels[key] = Wanted(label, overwrite)
        elif rival.priority == offer.priority and key not in decision.labels:
            decision.tied_labels.add(key)
            decision.ties += [] if (tie := _tie(_in_words(key), offer, rival)) in decision.ties else [tie]


def weigh_carried(
    decision: Decision, arriving: Iterable[TagAndPath], carriers: Mapping[str, Offer], vocabulary: Vocabulary
) -> set[TagAndPath]:
    """Drop the labels that lose to those which the set carries to the asset. Returns the carried ones that lose."""
    losers = set()
    for tag, path in arriving:
        for giver, given in decision.givers[path]:
            if not vocabulary.excludes(Label.automated(tag, given.source), given):
                continue
            if not (carrier := carriers.get(tag)) or carrier.priority < giver.priority:
                losers.add((tag, path))
            else:
                _give_way(decision, (given.tag, path), giver, carrier)
    return losers


def _give_way(decision: Decision, label: TagAndPath, giver: Offer, carrier: Offer) -> None:
    """Take a label out of the decision. In a tie, the asset keeps what it has."""
    is_the_tier = is_tier(label[0]) and not label[1]
    if is_the_tier:
        decision.values.pop("tier", None)
    decision.labels.pop(label, None)
    if carrier.priority == giver.priority:
        decision.tied_fields |= {"tier"} if is_the_tier else set()
        decision.tied_labels.add(label)
        decision.ties.append(_tie(_in_words(label), giver, carrier))


def _in_words(label: TagAndPath) -> str:
    return f"the {names.parent(label[0])} tag of {names.dotted(label[1]) or 'the asset'}"


def _differ(one: Any, other: Any) -> bool:
    """The order of owners means nothing."""
    return sorted(map(str, one)) != sorted(map(str, other)) if type(one) is type(other) is list else one != other


def _tie(subject: str, one: Offer, other: Offer) -> str:
    places = " and ".join(sorted((one.where, other.where)))
    return f"{places} disagree on {subject}; give one a higher priority"
