"""The restrictions stored in OpenMetadata, which every job that tags or creates assets upholds."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from airflow_provider_omgov.jobs.claims import Claimant, Spot
from airflow_provider_omgov.jobs.selection import selects
from airflow_provider_omgov.model.globs import as_tuple
from airflow_provider_omgov.model.selector import Place, Selector
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server

_PARENTS = (*ASSETS_OF_SERVICE, "database", "databaseSchema")


@dataclass(frozen=True)
class Guard:
    """One task's selector, and the tag that all it selects must carry."""

    claimant: Claimant
    select: Selector
    tag: str

    def covers(self, asset: Asset, contents: Sequence[Place] = ()) -> bool:
        """A parent is covered only if all of `contents` that is inside it is."""
        if asset.kind == "storedProcedure":
            return self.select.selects_all_of(asset.place[:-1], [*contents, asset.place])
        if asset.kind in _PARENTS:
            return self.select.selects_all_of(asset.place, contents)
        return selects(self.select, asset)

    def apply(self, asset: Asset) -> list[str]:
        return self.claimant.keep(asset, [Label.automated(self.tag)])


def stored_guards(server: Server, service: str) -> list[Guard]:
    return [
        Guard(Claimant(claimant, server.vocabulary), Selector(**selector), restriction.tag)
        for restriction in server.access.restrictions()
        for claimant, claim in restriction.claims.items()
        for selector in claim.selectors
        if selector["service"] == service
    ]


def uphold(guards: Iterable[Guard], asset: Asset, contents: Sequence[Place] = ()) -> list[str]:
    return [clash for guard in guards if guard.covers(asset, contents) for clash in guard.apply(asset)]


def protect(guards: Iterable[Guard], asset: Asset) -> set[Spot]:
    """Let restrictions claim their tags, so that no pruning lifts one. Returns the labels not to be replaced."""
    present = [guard for guard in guards if guard.tag in asset.tag_names]
    uphold(present, asset)
    return {(guard.tag, "") for guard in present}


def selector_json(select: Selector) -> dict[str, Any]:
    given = {name: value for name, value in asdict(select).items() if value}
    return {name: value if isinstance(value, str) else list(as_tuple(value)) for name, value in given.items()}
