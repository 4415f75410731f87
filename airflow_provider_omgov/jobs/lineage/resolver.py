"""From a location to exactly one asset, by the user's mapping and by what ingestion recorded. It never guesses."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, combinations, pairwise
from typing import TypeVar
from urllib.parse import unquote

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.suggestions import did_you_mean, typo_hint
from airflow_provider_omgov.common.threads import all_of, each, shared_cache
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.engine.table_finder import TableFinder
from airflow_provider_omgov.jobs.lineage.locations import (
    OWN_NAMESPACE,
    Dataset,
    addresses_of_table,
    after,
    bucket_and_key,
    is_workbook,
    normal,
    printable,
    table_folders,
)
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, OUR_SERVICE_TYPES, holder_of
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.edge import LINEAGE_KINDS, kind_and_fqn
from airflow_provider_omgov.spec.selector import Place

_Location = TypeVar("_Location", str, Dataset)
_Scopes = tuple[str, ...]
"""The starts of the FQNs that a search may find."""
_EVERYWHERE: _Scopes = ("",)


class UnknownAssetError(OmgovError):
    """OpenMetadata has nothing of that name. Another DAG may be about to ingest it, so the task is retried."""


class MistypedAssetError(UnknownAssetError, ConfigurationError):
    """OpenMetadata has nothing of that name, but one that differs only by a typo."""


class Resolver:
    def __init__(self, server: Server, namespaces: Mapping[str, str], *, in_a_hurry: bool = False) -> None:
        """`in_a_hurry` never searches the whole catalog: not for a bare path, and not for hints."""
        self._in_a_hurry = in_a_hurry
        if not all(isinstance(fqn, str) and names.split(fqn) for fqn in namespaces.values()):
            raise ConfigurationError('namespaces must be like {"postgres://db:5432": "pg"}.')
        self._assets, self._tables = server.assets, TableFinder(server.assets)
        self._mapping = sorted(((normal(key), fqn) for key, fqn in namespaces.items()), key=lambda it: -len(it[0]))
        self._find = shared_cache(self._read)
        self._services = shared_cache(server.assets.services)
        self._databases = shared_cache(lambda: list(server.assets.everywhere("database")))
        self._inside = shared_cache(self._read_inside)
        self._by_folded_name = shared_cache(self._index_names)
        self._by_address = shared_cache(self._index_addresses)

    def resolve_all(self, locations: Iterable[_Location]) -> dict[_Location, StoredAsset | Exception]:
        """Each location's asset, or why it has none."""
        distinct = list(dict.fromkeys(locations))
        named = (kind_and_fqn(it.strip()) for it in distinct if isinstance(it, str) and not Dataset.at(it.strip()))
        self._tables.expect(fqn for kind, fqn in named if kind == "table")
        return dict(each(distinct, self.resolve, "Finding assets"))

    def resolve(self, location: str | Dataset) -> StoredAsset:
        dataset = Dataset.at(location.strip()) if isinstance(location, str) else location
        if dataset is None:
            return self._by_fqn(str(location))
        if dataset.namespace.startswith(OWN_NAMESPACE):
            return self._by_fqn(f"{dataset.namespace.removeprefix(OWN_NAMESPACE)}:{unquote(dataset.name.lstrip('/'))}")

        identifiers = (dataset, *dataset.symlinks)
        mapped = {it: match for it in identifiers if (match := self._mapped(it))}
        if whole := next((fqn for fqn, rest in mapped.values() if not rest), None):
            return self._by_fqn(whole)
        # A mapping of the path says where to look for its symlink too, and the other way round.
        named = _distinct(
            asset
            for identifier, (fqn, rest) in mapped.items()
            for it, name in ((identifier, rest), *((it, it.name.lstrip("/")) for it in identifiers if it not in mapped))
            for asset in self._under(names.place(fqn), it, name)
        )
        addresses = {spelling for it in identifiers if it.is_path for spelling in (it.address, unquote(it.address))}
        # A table that is stored in another bucket is a namesake, unless that bucket was mapped to it.
        buckets = set(map(_bucket, addresses))
        is_vouched = not addresses or any(it.is_path for it in mapped)
        possible = [it for it in named if is_vouched or not it.location_path or _bucket(it.location_path) in buckets]
        found = _located(named, addresses) or possible
        if not found and addresses:
            scopes = tuple(f"{fqn}." for fqn, _ in mapped.values()) or _EVERYWHERE
            found = self._recorded(identifiers, addresses, scopes)
        elif not (found or mapped or dataset.is_table or self._in_a_hurry):  # a user's source may record any URI
            found = self._stored_at({dataset.address, unquote(dataset.address)}, _EVERYWHERE)
        if len(found) == 1:
            return found[0]
        raise self._unresolved(dataset, found, mapped)

    def table(self, place: Place) -> StoredAsset:
        """As SQL names one: in any case, where that leaves no doubt."""
        if len(tables := self._tables_at([place])) > 1:
            raise ConfigurationError(f"{'.'.join(place)} could be {listed(it.fqn for it in tables)}; match the case")
        return tables[0] if tables else self._by_fqn(_fqn(place))

    def has_database(self, service: str, name: str) -> bool:
        return any(it.place[0] == service and it.place[1].casefold() == name.casefold() for it in self._databases())

    def _by_fqn(self, text: str) -> StoredAsset:
        kind, fqn = kind_and_fqn(text.strip())
        if fqn and (asset := self._find(kind, fqn)):
            return asset
        siblings = self._inside(*holder_of(kind, fqn), kind) if names.split(fqn) else []
        is_mistyped = siblings and typo_hint(names.place(fqn)[-1], (it.place[-1] for it in siblings))
        error = MistypedAssetError if is_mistyped else UnknownAssetError
        raise error(f"OpenMetadata has no {kind} {fqn}{did_you_mean(fqn, (it.fqn for it in siblings))}")

    def _mapped(self, dataset: Dataset) -> tuple[str, str] | None:
        for prefix, fqn in self._mapping:
            if (rest := after(prefix, dataset.address)) is not None:
                return fqn, min(rest, dataset.name, key=len) if dataset.is_table else rest
        return None

    def _under(self, prefix: Place, dataset: Dataset, name: str) -> Iterator[StoredAsset]:
        if not (services := self._services(prefix[0])):
            raise ConfigurationError(f'namespaces names the service "{prefix[0]}", which OpenMetadata does not have')
        bucket = bucket_and_key(dataset.address)[0]
        for service in services:
            if service.kind == "databaseService":
                yield from self._tables_at(self._places(prefix, dataset, name))
                continue
            paths = [(name,), tuple(name.split("/")), *([(bucket, *name.split("/"))] if dataset.is_path else [])]
            kinds = (kind for kind in ASSETS_OF_SERVICE[service.kind] if kind in LINEAGE_KINDS)
            yield from filter(None, (self._find(kind, _fqn((*prefix, *path))) for kind in kinds for path in paths))

    def _places(self, prefix: Place, dataset: Dataset, name: str) -> list[Place]:
        """Every way in which the name could go on from the prefix. A schema's name may hold dots itself."""
        tails: list[Place]
        if dataset.is_path:
            bucket, key = bucket_and_key(dataset.address)
            tails = [(name,)] if len(prefix) == 3 else [(bucket, key)] * bool(bucket)
        else:
            parts = name.split("/") if "/" in name else name.split(".")
            tails = [tail for count in (1, 2, 3) for tail in _groupings(parts, count)]
        starts = [prefix, *(it.place for it in self._databases() if it.place[:1] == prefix)]
        return [(*start, *tail) for start in starts for tail in tails if len(start) + len(tail) == 4]

    def _tables_at(self, places: list[Place]) -> list[StoredAsset]:
        exact = _distinct(filter(None, (self._find("table", _fqn(place)) for place in places)))
        return exact or _distinct(table for place in places for table in self._in_any_case(place))

    def _in_any_case(self, place: Place) -> list[StoredAsset]:
        found = [it for it in self._databases() if _folded(it.place) == _folded(place[:2]) and it.place[0] == place[0]]
        for depth, kind in ((3, "databaseSchema"), (4, "table")):
            name = place[depth - 1].casefold()
            found = [child for parent in found for child in self._by_folded_name(parent, kind).get(name, ())]
        return found

    def _index_names(self, parent: StoredAsset, kind: str) -> dict[str, list[StoredAsset]]:
        return _indexed(self._inside(parent.kind, parent.fqn, kind), lambda it: [it.place[-1].casefold()])

    def _recorded(self, identifiers: Iterable[Dataset], addresses: set[str], scopes: _Scopes) -> list[StoredAsset]:
        """Tables that are stored at an address: by name where that works, which spares listing them all."""
        ours = self._our_databases(scopes)
        folders = {folder for address in addresses for folder in table_folders(address)}
        found = _located(self._namesakes(identifiers, ours), addresses)
        if not found and self._in_a_hurry:
            found = _located(self._namesakes(list(filter(None, map(Dataset.at, folders))), ours), folders)
        elif not found:
            found = self._stored_at(addresses, scopes) or self._stored_at(folders, scopes)
        return [it for it in found if it.fqn.startswith(scopes)]

    def _our_databases(self, scopes: _Scopes) -> list[StoredAsset]:
        """The databases that this provider fills, and that hold a scope or lie in one."""
        ours = (it for it in self._databases() if it.service_type in OUR_SERVICE_TYPES)
        return [it for it in ours if any(_overlap(f"{it.fqn}.", scope) for scope in scopes)]

    def _stored_at(self, addresses: set[str], scopes: _Scopes) -> list[StoredAsset]:
        index = self._by_address(*self._our_databases(scopes))
        return _distinct(table for address in addresses for table in index.get(address, ()))

    def _index_addresses(self, *databases: StoredAsset) -> dict[str, list[StoredAsset]]:
        listings = all_of(databases, lambda it: self._inside(it.kind, it.fqn, "table"), "Listing databases")
        return _indexed(chain(*listings), _addresses)

    def _namesakes(self, identifiers: Iterable[Dataset], databases: list[StoredAsset]) -> list[StoredAsset]:
        tails = {place[2:] for it in identifiers for place in self._places(("", ""), it, it.name.lstrip("/"))}
        tails |= {tuple(re.split("[./]", it.name)[-2:]) for it in identifiers if not it.is_path}
        fqns = [_fqn((*database.place, *tail)) for database in databases for tail in sorted(tails) if len(tail) == 2]
        return _distinct(filter(None, all_of(fqns, partial(self._find, "table"), "Looking for tables")))

    def _unresolved(
        self, dataset: Dataset, found: list[StoredAsset], mapped: Mapping[Dataset, tuple[str, str]]
    ) -> OmgovError:
        name = " = ".join(map(str, (dataset, *dataset.symlinks)))
        advice = f'map "{printable(dataset.namespace)}" to its service or database in namespaces'
        if found:
            if is_workbook(dataset.address) and len({it.place[:3] for it in found}) == 1:
                advice = "add a slash and the sheet's name to the path"
            return ConfigurationError(f"{name} could be {listed(it.fqn for it in found)}; {advice}")
        similar = self._namesakes((dataset, *dataset.symlinks), [] if self._in_a_hurry else self._databases())
        hint = f" (it could be {listed(it.fqn for it in similar)})" if similar else ""
        if holders := sorted({fqn for fqn, _ in mapped.values()}):
            return UnknownAssetError(
                f"{listed(holders)} holds nothing named {name}{hint}; ingest it, or correct namespaces"
            )
        return UnknownAssetError(f"{name} is not a location that ingestion recorded{hint}; {advice}")

    def _read(self, kind: str, fqn: str) -> StoredAsset | None:
        return self._tables.find(fqn) if kind == "table" else self._assets.find_stored(kind, fqn)

    def _read_inside(self, parent_kind: str, fqn: str, kind: str) -> list[StoredAsset]:
        parent = self._find(parent_kind, fqn)
        return list(self._assets.inside(parent, kind)) if parent else []


def _fqn(place: Place) -> str:
    return names.join(*map(names.entity_name, place))


def _folded(place: Place) -> Place:
    return tuple(name.casefold() for name in place)


def _distinct(assets: Iterable[StoredAsset]) -> list[StoredAsset]:
    return sorted({asset.id: asset for asset in assets}.values(), key=lambda asset: asset.fqn)


def _located(assets: Iterable[StoredAsset], addresses: set[str]) -> list[StoredAsset]:
    return _distinct(it for it in assets if addresses & _addresses(it))


def _addresses(asset: StoredAsset) -> set[str]:
    return addresses_of_table(asset.location_path, asset.place[-1]) if asset.location_path else set()


def _indexed(
    assets: Iterable[StoredAsset], keys: Callable[[StoredAsset], Iterable[str]]
) -> dict[str, list[StoredAsset]]:
    index: dict[str, list[StoredAsset]] = {}
    for asset in assets:
        for key in keys(asset):
            index.setdefault(key, []).append(asset)
    return index


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _bucket(address: str) -> str:
    return "/".join(normal(address).split("/")[:3])


def _groupings(parts: list[str], count: int) -> Iterator[Place]:
    for cuts in combinations(range(1, min(len(parts), 8)), count - 1):
        yield tuple(".".join(parts[start:end]) for start, end in pairwise((0, *cuts, len(parts))))
