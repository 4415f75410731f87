"""Finds the tiers and owners of what failed, as far as the time allows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from airflow_provider_omgov.addons.owners import AddressBook, Owner, is_address, owners_of, tier_of
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.narrowing import MOST_BY_NAME
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server, page_url
from airflow_provider_omgov.spec.edge import kind_and_fqn


@dataclass(frozen=True)
class Rank:
    tier: str | None = None
    owners: tuple[Owner, ...] = ()
    url: str = ""
    addresses: tuple[str, ...] = ()


def look_up(hook: OpenMetadataHook, wanted: list[str], timeout: float, ranks: dict[str, Rank]) -> None:
    """Fill `ranks` by name. Another thread can stop waiting and use what there is; a missing name may have any tier."""
    with hook.server(within=timeout) as server:
        finder = _AssetFinder(server, wanted, hook.namespaces)

        def rank(name: str) -> None:
            if asset := finder.find(name):
                url = page_url(hook.public_url, asset.kind, asset.fqn) if asset.id else ""
                ranks[name] = Rank(tier_of(asset), owners_of(asset), url)

        errors = [error for _, error in each(wanted, rank, "Looking up tiers") if error]
        if owners := {owner for it in ranks.values() for owner in it.owners}:
            book = AddressBook(server.people)
            addresses = {owner: list(filter(is_address, book.of(owner))) for owner in owners}
            for name, it in ranks.items():
                ranks[name] = replace(it, addresses=tuple(one for owner in it.owners for one in addresses[owner]))
    if errors:
        raise errors[0]


class _AssetFinder:
    def __init__(self, server: Server, wanted: list[str], namespaces: Mapping[str, str]) -> None:
        self._server, self._namespaces = server, namespaces
        self._assets = assets = Catalog(server).assets
        for fqn, count in Counter(names.join(*path[:3]) for path in map(_path, wanted) if len(path) > 3).items():
            if count >= MOST_BY_NAME and (schema := assets.find_stored("databaseSchema", fqn)):
                list(assets.inside(schema, "table"))  # the catalog then finds its tables in this listing

    def find(self, name: str) -> Asset | None:
        """The asset that this is, or is a column or a test of. None if it could stand for assets of any tier."""
        if "://" in name:
            from airflow_provider_omgov.jobs.lineage.resolver import Resolver

            return Resolver(self._server, self._namespaces, in_a_hurry=True).resolve(name).load()
        if len(path := _path(name)) < 2:
            return None
        if len(path) > 3 and (table := self._assets.find("table", names.join(*path[:4]))):
            return table
        kinds = [kind for service in self._assets.services(path[0]) for kind in ASSETS_OF_SERVICE[service.kind]]
        fqns = [names.join(*path[:end]) for end in range(len(path), 1, -1)]
        others = (it for kind in kinds if kind != "table" for it in map(partial(self._assets.find, kind), fqns) if it)
        # A table that could not be created has no tier yet.
        return next(others, Asset.new("table", *path[:4]) if "table" in kinds and len(path) > 3 else None)


def _path(name: str) -> tuple[str, ...]:
    return names.split(kind_and_fqn(name)[1])
