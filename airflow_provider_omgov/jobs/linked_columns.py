"""Finds the columns that lineage links to a sensitive one, whether or not a tag has been carried to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from airflow_provider_omgov.jobs.columns import with_parents
from airflow_provider_omgov.jobs.masking import Sensitivity, cleared_in
from airflow_provider_omgov.jobs.tables import moved_to
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.lineage import StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import Ref


class _Name(NamedTuple):
    """Which asset."""

    kind: str
    fqn: str
    id: str

    @classmethod
    def of(cls, end: Ref) -> "_Name":
        return cls(end.type, end.fully_qualified_name or "", end.id)


_Column = tuple[_Name, str]
"""An asset, and a path in it."""


@dataclass(frozen=True)
class _Marks:
    """All that is kept of an asset on the way."""

    sensitivity: Sensitivity
    cleared: frozenset[str]
    paths: dict[str, str]
    """Of its top-level columns and their fields, by the path in lower case."""


@dataclass(frozen=True)
class _Links:
    """The edges of one asset. A link of a field is also listed under each struct that holds the field."""

    sources: dict[str, list[tuple[str, _Column]]]
    """By path: the linked column of this asset, and one that feeds it."""
    copies: dict[str, list[_Column]]
    """By path, the columns that are fed by it and nothing else of this asset."""
    upstream: dict[_Name, set[str]]
    """Each asset that feeds this one, and the paths here that its edge has links for."""


class LinkedColumns:
    """Each asset and its edges are read once, and only if a column leads there. Threads share this."""

    def __init__(self, server: Server, marked: Callable[[Asset], Sensitivity]) -> None:
        self._server, self._marked = server, marked
        self._marks, self._links = cache(self._read_marks), cache(self._read_links)

    def of(self, table: Asset) -> dict[str, str]:
        """By path, a sensitive column that feeds this one at any distance, or that is a copy of it."""
        name, cleared = _Name.of(table.ref), cleared_in(table)
        links = self._links(name)
        if not (links.upstream or links.copies):
            return {}
        own = [(name, path) for path in table.columns_by_path() if cleared.isdisjoint(with_parents(path))]
        # A table that is tagged as a whole says nothing of which of its sources made it so.
        copied = self._origins(own, self._copies, lambda marks, path: path in marks.masked)
        return copied | self._origins(own, self._sources, Sensitivity.touches)

    def _origins(
        self,
        starts: Iterable[_Column],
        neighbours: Callable[[_Column], Iterable[_Column]],
        is_origin: Callable[[Sensitivity, str], bool],
    ) -> dict[str, str]:
        """By each start's path, the FQN of a sensitive column that it leads to. A column is visited once for all."""
        came_from: dict[_Column, list[_Column]] = defaultdict(list)
        origins: dict[_Column, str] = {}
        front = list(starts)
        own = set(front)
        for column in front:
            for neighbour in neighbours(column):
                name, path = neighbour
                if not (marks := self._marks(name)) or not marks.cleared.isdisjoint(with_parents(path)):
                    continue
                if is_origin(marks.sensitivity, path):
                    origins.setdefault(column, f"{name.fqn}.{path}")
                    continue
                if neighbour not in came_from and neighbour not in own:
                    front.append(neighbour)
                came_from[neighbour].append(column)
        reached = list(origins)
        for column in reached:
            for earlier in came_from[column]:
                if earlier not in origins:
                    origins[earlier] = origins[column]
                    reached.append(earlier)
        return {column[1]: origin for column, origin in origins.items() if column in own}

    def _sources(self, column: _Column) -> Iterator[_Column]:
        """The columns that feed it. On an edge with no link for it, that is the one of the same name."""
        name, path = column
        links, holders = self._links(name), with_parents(path)
        yield from (source for _, source in links.sources.get(path, ()))
        yield from (source for holder in holders[:-1] for at, source in links.sources.get(holder, ()) if at == holder)
        for upstream, linked in links.upstream.items():
            marks = self._marks(upstream) if linked.isdisjoint(holders) else None
            if marks and not marks.paths:  # a pipeline has no columns, and passes on any name
                yield upstream, path
            elif marks and path.lower() in marks.paths:
                yield upstream, marks.paths[path.lower()]

    def _copies(self, column: _Column) -> list[_Column]:
        return self._links(column[0]).copies.get(column[1], [])

    def _read_marks(self, name: _Name) -> _Marks | None:
        """None for what is gone, and for the entity that a renamed table has left, whose tags are out of date."""
        asset = self._server.assets.find(name.kind, name.fqn, deleted_too=True)
        if asset is None or (asset.deleted and moved_to(asset)):
            return None
        return _Marks(self._marked(asset), cleared_in(asset), {it.lower(): it for it in asset.columns_by_path()})

    def _read_links(self, name: _Name) -> _Links:
        links = _Links(defaultdict(list), defaultdict(list), {})
        for edge in self._edges(name):
            upstream, downstream = _Name.of(edge.upstream), _Name.of(edge.downstream)
            if upstream.kind not in KINDS or downstream.kind not in KINDS:
                continue
            feeds: dict[str, list[str]] = defaultdict(list)
            for source, target in sorted(edge.details.pairs):
                feeds[target.removeprefix(f"{downstream.fqn}.")].append(source.removeprefix(f"{upstream.fqn}."))
            if downstream.id == name.id:
                links.upstream[upstream] = set(feeds)
            for target, sources in feeds.items():
                for holder in with_parents(target)[1:] if downstream.id == name.id else ():
                    links.sources[holder] += [(target, (upstream, source)) for source in sources]
                if upstream.id == name.id and len(sources) == 1:
                    links.copies[sources[0]].append((downstream, target))
        return links

    def _edges(self, name: _Name) -> list[StoredEdge]:
        """Also those to deleted assets, whose values are still in the copies."""
        asset = Asset.model_validate({**name._asdict(), "name": name.fqn})
        try:
            return self._server.lineage.around(asset, deleted_too=True)
        except NotFoundError:  # the server draws no graph around a deleted asset
            return []
