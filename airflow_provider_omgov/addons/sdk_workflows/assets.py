"""The assets of a workflow's service, and which of them a new one may be under another name."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial

from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, Loading, StoredAsset

Assets = Loading[tuple[str, str]]
"""By kind and FQN."""


def assets_in(server: Server, *services: AnyAsset, deleted_too: bool = False) -> Assets:
    inside = partial(server.assets.inside, deleted_too=deleted_too)
    lists: list[tuple[AnyAsset, str]] = []
    for service in services:
        if service.kind == "databaseService":
            lists += [*((it, "table") for it in inside(service, "database")), (service, "storedProcedure")]
        else:
            lists += [(service, kind) for kind in ASSETS_OF_SERVICE[service.kind]]
    return Loading({(kind, it.fqn): it for parent, kind in lists for it in inside(parent, kind)})


class Lookalikes:
    """Finds the sensitive assets that a new one resembles. To the SDK, a renamed or moved table is a new one."""

    def __init__(self, known: Iterable[Asset]) -> None:
        self._known = known

    def of(self, new: Asset, still_there: Collection[str] = ()) -> Iterator[Asset]:
        """Yield the sensitive assets that share two thirds of their column names with the new one.

        One whose FQN is `still_there` must share all: the new asset is then its copy, or was moved aside for it.
        """
        mine = _column_names(new)
        for old, theirs in self._sensitive if mine else ():
            is_similar = 3 * len(mine & theirs) >= 2 * max(len(mine), len(theirs))
            if old.kind == new.kind and (mine == theirs if old.fqn in still_there else is_similar):
                yield old.load()

    @cached_property
    def _sensitive(self) -> list[tuple[StoredAsset, set[str]]]:
        found = (it for it in self._known if any(SENSITIVE in part.tag_names for part in it.parts().values()))
        return [(StoredAsset.of(asset), _column_names(asset)) for asset in found]


def _column_names(asset: Asset) -> set[str]:
    return {column.name.casefold() for column in asset.columns}
