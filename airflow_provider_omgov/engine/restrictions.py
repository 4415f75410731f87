"""The restrictions stored in OpenMetadata, which every job that tags or creates assets upholds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from airflow_provider_omgov.engine.provenance import Claimant, Spot
from airflow_provider_omgov.engine.selection import selects
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.spec.globs import as_tuple
from airflow_provider_omgov.spec.selector import Place, Selector

RESTRICTION = " (restriction)"
"""Ends a restriction's claimant, so that another task with the same ownership mark cannot release its claims."""
PARENTS = (*ASSETS_OF_SERVICE, "database", "databaseSchema")


@dataclass(frozen=True)
class Guard:
    """One task's selector, and the tag that all it selects must carry."""

    claimant: Claimant
    select: Selector
    tag: str

    @classmethod
    def of(cls, server: Server, owner: str, select: Selector, tag: str) -> "Guard":
        return cls(Claimant(owner + RESTRICTION, server.vocabulary), select, tag)

    def covers(self, asset: AnyAsset, contents: Sequence[Place] = ()) -> bool:
        """A parent is covered only if all of `contents` that is inside it is."""
        if asset.kind == "storedProcedure":
            return self.select.selects_all_of(asset.place[:-1], [*contents, asset.place])
        if asset.kind in PARENTS:
            return self.select.selects_all_of(asset.place, contents)
        return selects(self.select, asset)

    def apply(self, asset: Asset) -> list[str]:
        return self.claimant.keep(asset, [(Label.automated(self.tag), "")])

    def lift(self, asset: Asset) -> None:
        """Give up the tag on an asset. It stays if a person put it there, or another task claims it."""
        self.claimant.release(asset, lambda spot: spot[0] == self.tag)
        if self.is_on_service(asset):
            asset.tags = [label for label in asset.tags if label.tag != self.tag]

    def is_on_service(self, asset: Asset) -> bool:
        """Whether a restriction put the tag on this service. It has no custom properties, so the label says that."""
        labels = () if KINDS[asset.kind].keeps_state else asset.tags
        return any(label.tag == self.tag and (label.reason or "").endswith(RESTRICTION) for label in labels)


def stored_guards(server: Server, *services: str) -> list[Guard]:
    return [
        Guard.of(server, owner, Selector(**selector), restriction.tag)
        for restriction in server.access.restrictions()
        for owner, claim in restriction.claims.items()
        for selector in claim.selectors
        if selector["service"] in services
    ]


def uphold(guards: Iterable[Guard], asset: Asset, contents: Sequence[Place] = ()) -> list[str]:
    return [clash for guard in guards if guard.covers(asset, contents) for clash in guard.apply(asset)]


def relabel(
    asset: Asset,
    claimant: Claimant,
    guards: Sequence[Guard],
    wanted: Sequence[tuple[Label, str]],
    *,
    release: Callable[[Spot], bool],
    replace: bool = False,
) -> list[str]:
    """Keep these labels on these paths and let go of others, never lifting a restriction. Returns the clashes."""
    present = [guard for guard in guards if guard.tag in asset.tag_names]
    uphold(present, asset)  # so that they share the claim on their tags
    protected = {(guard.tag, "") for guard in present}
    by_term = any(label.is_derived and (label.tag, "") in protected for label in asset.tags)
    terms = {(label.tag, "") for label in asset.tags if by_term and label.source == "Glossary"}
    staying = terms | {(label.tag, path) for label, path in wanted}
    claimant.release(asset, lambda spot: spot not in staying and release(spot))
    clashes = claimant.keep(asset, wanted, may_replace=lambda spot: replace and spot not in protected | terms)
    return clashes + uphold((guard for guard in guards if guard.select.has_tag), asset)  # it may have that tag now


def selector_json(select: Selector) -> dict[str, Any]:
    given = {name: value for name, value in asdict(select).items() if value}
    return {name: value if isinstance(value, str) else list(as_tuple(value)) for name, value in given.items()}
