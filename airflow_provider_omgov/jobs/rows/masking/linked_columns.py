"""Finds the columns that lineage links to a sensitive one, whether or not a tag has been carried to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from airflow_provider_omgov.jobs.column_paths import with_parents
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity, cleared_in, sensitive_labels
from airflow_provider_omgov.jobs.source_tables import is_outdated
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.server import Server


class _Node(NamedTuple):
    """An asset in the lineage graph."""

    kind: str
    fqn: str
    id: str


_Column = tuple[_Node, str]
"""An asset, and a path in it."""


@dataclass(frozen=True)
class _Marks:
    """What an asset's tags and names say of its columns. The asset itself is too large to keep."""

    sensitivity: Sensitivity
    confirmed: frozenset[str]
    """The columns whose sensitive tag is neither a suggestion nor carried from upstream."""
    cleared: frozenset[str]
    paths: dict[str, str]
    """Of its columns and their fields, by the path in lower case."""


@dataclass(frozen=True)
class _Links:
    """The edges of one asset."""

    sources: dict[str, list[_Column]] = field(default_factory=lambda: defaultdict(list))
    """By path, the columns that feed it."""
    field_sources: dict[str, list[_Column]] = field(default_factory=lambda: defaultdict(list))
    """By a struct's path, the columns that feed its fields."""
    copies: dict[str, list[_Column]] = field(default_factory=lambda: defaultdict(list))
    """By path, the columns that are fed by it and by nothing else of this asset."""
    upstream: dict[_Node, set[str]] = field(default_factory=dict)
    downstream: dict[_Node, set[str]] = field(default_factory=dict)
    """Each neighbour, and the paths in the edge's target that have links."""


class LinkedColumns:
    """Walks column lineage, reading each asset and its edges once, and only if a column leads there. Threads share it.

    `detect_in` gives the paths that a table's values show to be sensitive, from its FQN.
    """

    def __init__(
        self, server: Server, sensitive_tags: Sequence[str], detect: bool, detect_in: Callable[[str], Iterable[str]]
    ) -> None:
        self._server, self._sensitive_tags, self._detect = server, sensitive_tags, detect
        self._detected = cache(lambda fqn: Sensitivity(frozenset(detect_in(fqn)), frozenset()))
        self._marks, self._links = cache(self._read_marks), cache(self._read_links)
        self._tagged_copy = cache(self._find_tagged_copy)

    def of(self, table: Asset, own: Sensitivity) -> Iterator[tuple[str, str]]:
        """Yield each path that `own` leaves open, and the FQN of a sensitive column that it is linked to.

        Links to tags come first, so that they are known even if the rows of a table upstream then cannot be read.
        """
        node, cleared = _Node(table.kind, table.fqn, table.id), cleared_in(table)
        paths = [it for it in table.columns_by_path() if cleared.isdisjoint(with_parents(it)) and not own.hides(it)]
        if not (paths and (self._links(node).upstream or self._links(node).downstream)):
            return
        for find_origin in (self._origin_by_tags, self._origin_by_values):
            found = {path: origin for path in paths if (origin := find_origin((node, path)))}
            yield from found.items()
            paths = [path for path in paths if path not in found]

    def _origin_by_tags(self, start: _Column) -> str | None:
        """A tagged column that feeds this one, or a tagged copy of this one or of one that feeds it."""
        for column, marks in self._walk(start, self._sources):
            if origin := _fqn(column) if marks.sensitivity.touches(column[1]) else self._tagged_copy(column):
                return origin
        return self._tagged_copy(start)

    def _origin_by_values(self, start: _Column) -> str | None:
        """A column that feeds this one, and whose values are sensitive."""
        in_tables = (column for column, _ in self._walk(start, self._sources) if column[0].kind == "table")
        return next((_fqn((node, path)) for node, path in in_tables if self._detected(node.fqn).touches(path)), None)

    def _find_tagged_copy(self, start: _Column) -> str | None:
        copies = self._walk(start, self._copies)
        return next((_fqn(it) for it, marks in copies if marks.confirmed.intersection(with_parents(it[1])[1:])), None)

    def _walk(self, start: _Column, step: Callable[[_Column], Iterable[_Column]]) -> Iterator[tuple[_Column, _Marks]]:
        """The columns that steps lead to, the nearest first. One that a person has cleared ends the path."""
        front, seen = [start], {start}
        for column in front:
            for node, path in step(column):
                marks = None if (node, path) in seen else self._marks(node)
                if marks and marks.cleared.isdisjoint(with_parents(path)):
                    seen.add((node, path))
                    front.append((node, path))
                    yield (node, path), marks

    def _sources(self, column: _Column) -> Iterator[_Column]:
        node, path = column
        links = self._links(node)
        yield from (source for holder in with_parents(path) for source in links.sources.get(holder, ()))
        yield from links.field_sources.get(path, ())
        yield from self._same_named(path, links.upstream)

    def _copies(self, column: _Column) -> Iterator[_Column]:
        node, path = column
        for holder in with_parents(path):  # a struct's link also copies each of its fields
            for target, column_path in self._links(node).copies.get(holder, ()):
                copy = column_path + path.removeprefix(holder)
                if holder == path or ((marks := self._marks(target)) and copy.lower() in marks.paths):
                    yield target, copy
        yield from self._same_named(path, self._links(node).downstream)

    def _same_named(self, path: str, neighbours: dict[_Node, set[str]]) -> Iterator[_Column]:
        """The neighbours' columns of this name, where the edge has no link for it. A pipeline passes on any name."""
        holders = with_parents(path)
        for node in (node for node, linked in neighbours.items() if linked.isdisjoint(holders)):
            if node.kind in ("pipeline", "storedProcedure"):
                yield node, path
            elif KINDS[node.kind].columns_at and (marks := self._marks(node)) and path.lower() in marks.paths:
                yield node, marks.paths[path.lower()]

    def _read_marks(self, node: _Node) -> _Marks | None:
        """None for what is gone, and for an entity whose table has its tags under another name by now."""
        asset = self._server.assets.find(node.kind, node.fqn, deleted_too=True)
        if asset is None or (asset.deleted and is_outdated(self._server, asset)):
            return None
        labels = sensitive_labels(asset, self._sensitive_tags)
        return _Marks(
            sensitivity=Sensitivity.of(asset, self._sensitive_tags, self._detect),
            confirmed=frozenset(at for at, it in labels if it.state == "Confirmed" and it.label_type != "Propagated"),
            cleared=cleared_in(asset),
            paths={path.lower(): path for path in asset.columns_by_path()},
        )

    def _read_links(self, node: _Node) -> _Links:
        links = _Links()
        # A deleted asset's values are still in its copies.
        for edge in self._server.lineage.around(Asset(name=node.fqn, **node._asdict()), deleted_too=True):
            ends = edge.upstream, edge.downstream
            upstream, downstream = (_Node(it.type, it.fully_qualified_name or "", it.id) for it in ends)
            feeds: dict[str, list[str]] = defaultdict(list)
            for source, target in sorted(edge.details.pairs):
                feeds[target.removeprefix(f"{downstream.fqn}.")].append(source.removeprefix(f"{upstream.fqn}."))
            if downstream.id == node.id and upstream.kind in KINDS:
                links.upstream[upstream] = set(feeds)
                for target, sources in feeds.items():
                    links.sources[target] += [(upstream, source) for source in sources]
                    for struct in with_parents(target)[1:-1]:
                        links.field_sources[struct] += [(upstream, source) for source in sources]
            if upstream.id == node.id and downstream.kind in KINDS:
                links.downstream[downstream] = set(feeds)
                for target, (source, *others) in feeds.items():
                    links.copies[source] += [] if others else [(downstream, target)]
        return links


def _fqn(column: _Column) -> str:
    return f"{column[0].fqn}.{column[1]}"
