"""The restrictions stored in OpenMetadata. Every job that tags or creates assets applies them."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import asdict, dataclass
from typing import Any

from airflow_provider_omgov.engine.provenance.labels import Labeller, TagAndPath
from airflow_provider_omgov.engine.selection import selects
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.spec.globs import as_tuple, is_plain, matches
from airflow_provider_omgov.spec.selector import Place, Selector

RESTRICTION = " (restriction)"
"""Ends a restriction's claimant, so that another task with the same ownership mark cannot release its claims."""
PARENTS = (*ASSETS_OF_SERVICE, "database", "databaseSchema")


@dataclass(frozen=True)
class Restriction:
    """One task's selector, and the tag that all it selects must carry."""

    labeller: Labeller
    select: Selector
    tag: str

    @classmethod
    def of(cls, server: Server, claimant: str, select: Selector, tag: str) -> "Restriction":
        return cls(Labeller(claimant + RESTRICTION, server.vocabulary), select, tag)

    def covers(self, asset: AnyAsset, contents: Sequence[Place] = ()) -> bool:
        """Whether the asset must carry the tag. A parent must only if all of `contents` that is inside it must."""
        if asset.kind == "storedProcedure":
            return self.select.selects_all_of(asset.place[:-1], [*contents, asset.place])
        if asset.kind in PARENTS:
            return self.select.selects_all_of(asset.place, contents)
        return selects(self.select, asset)

    def apply(self, asset: Asset) -> list[str]:
        """Put the tag on an asset. Returns the clashes with mutually exclusive labels."""
        return self.labeller.keep(asset, [(Label.automated(self.tag), "")])

    def lift(self, asset: Asset) -> None:
        """Give up the tag on an asset. It stays if a person put it there, or another task claims it."""
        self.labeller.release(asset, lambda label: label[0] == self.tag)
        if self.is_on_service(asset):
            asset.tags = [label for label in asset.tags if label.tag != self.tag]

    def is_on_service(self, asset: Asset) -> bool:
        """Whether a restriction put the tag on this service. It has no custom properties, so the label says that."""
        labels = () if KINDS[asset.kind].keeps_state else asset.tags
        return any(label.tag == self.tag and (label.reason or "").endswith(RESTRICTION) for label in labels)


def stored_restrictions(server: Server, *services: str) -> list[Restriction]:
    """Every task's restrictions on these services, which may be globs."""
    return [
        Restriction.of(server, claimant, Selector(**selector), state.tag)
        for state in server.access.restrictions()
        for claimant, claim in state.claims.items()
        for selector in claim.selectors
        if any(_may_overlap(selector["service"], it) for it in services)
    ]


def _may_overlap(one: str, other: str) -> bool:
    """Whether some service could match both of these names or globs."""
    return matches(one, other) or matches(other, one) or not (is_plain(one) or is_plain(other))


def apply_restrictions(restrictions: Iterable[Restriction], asset: Asset, contents: Sequence[Place] = ()) -> list[str]:
    """Give an asset the tag of each restriction that covers it. Returns the clashes."""
    return [clash for it in restrictions if it.covers(asset, contents) for clash in it.apply(asset)]


def relabel(
    asset: Asset,
    labeller: Labeller,
    restrictions: Sequence[Restriction],
    wanted: Sequence[tuple[Label, str]],
    *,
    release: Callable[[TagAndPath], bool],
    replace: bool = False,
) -> list[str]:
    """Keep these labels on these paths and let go of others, never lifting a restriction. Returns the clashes."""
    tags = asset.tag_names
    present = [it for it in restrictions if it.tag in tags]
    apply_restrictions(present, asset)  # so that they share the claim on their tags
    protected = {(it.tag, "") for it in present}
    inherited = labeller.vocabulary.inherited_by(asset)
    by_term = any(it.is_derived and (it.tag, "") in protected and it not in inherited for it in asset.tags)
    terms = {(label.tag, "") for label in asset.tags if by_term and label.source == "Glossary"}
    staying = terms | {(label.tag, path) for label, path in wanted}
    labeller.release(asset, lambda label: label not in staying and release(label))
    clashes = labeller.keep(asset, wanted, may_replace=lambda label: replace and label not in protected | terms)
    by_tag = [it for it in restrictions if it.select.has_tag]  # the asset may have that tag now
    return clashes + apply_restrictions(by_tag, asset)


def selector_json(select: Selector) -> dict[str, Any]:
    """A selector as it is stored. A set's order differs from one process to the next, so it is sorted."""
    given = {name: sorted(it) if isinstance(it, Set) else it for name, it in asdict(select).items() if it}
    return {name: value if isinstance(value, str) else list(as_tuple(value)) for name, value in given.items()}
