"""Follows tags down the lineage graph, along column links where an edge has them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.provenance.labels import TagAndPath
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label, Labelled
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.lineage import StoredEdge
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RiskState
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs.govern import Carried

Reached = dict[TagAndPath, RiskState]


@dataclass
class LineageWalk:
    server: Server
    labels: dict[str, Label]
    assets: dict[str, StoredAsset] = field(default_factory=dict)
    """By id: those known at the start, and those read on the way."""
    findings: list[Change] = field(default_factory=list)
    _starts: list[tuple[StoredAsset, RiskState]] = field(default_factory=list)
    _edges: dict[str, list["_Outflow"]] = field(default_factory=dict)

    def start_at(self, selected: Sequence[StoredAsset], origin: Carried) -> None:
        """Take the origin's tags on these assets as starting points. A carried label is never one."""
        select = origin.select
        self._starts += (
            (asset, RiskState(tag=label.tag, column=path, origin=f"{asset.fqn}.{path}".removesuffix("."), hops=0))
            for asset in selected
            for path, part in asset.load().parts().items()
            for label in part.tags
            if label.tag in origin.tags
            and label.label_type != "Propagated"
            and not _is_derived_from_carried(label, part.tags)
            if not select.column or (path and select.selects_column(names.place(path), part.tag_names))
        )

    def reach(self) -> dict[str, Reached]:
        """By asset id, the tags that arrive. The walk is breadth first, so each is credited to its nearest origin."""
        front = self._starts
        passed = {(asset.id, risk.tag, risk.column) for asset, risk in front}
        reached: dict[str, Reached] = {}
        while front:
            self._read_neighbours(list({asset.id: asset for asset, _ in front}.values()))
            arrivals = [arrival for asset, risk in front for arrival in self._next(asset, risk)]
            front = []
            for asset, parts, risk in _by_asset(arrivals):
                arrival = risk.tag, risk.column
                is_own_echo = f"{asset.fqn}.{risk.column}".removesuffix(".") == risk.origin
                if (
                    is_own_echo
                    or risk.column not in parts
                    or arrival in reached.get(asset.id, {})
                    or self._is_overruled(asset, parts[risk.column], risk)
                ):
                    continue
                reached.setdefault(asset.id, {})[arrival] = risk
                if (asset.id, *arrival) not in passed:
                    passed.add((asset.id, *arrival))
                    front.append((asset, risk))
        return reached

    def _read_neighbours(self, assets: list[StoredAsset]) -> None:
        for asset, edges in each(
            [it for it in assets if it.id not in self._edges], self.server.lineage.around, "Reading edges"
        ):
            if isinstance(edges, Exception):
                self.findings.append(Change.failure(asset.fqn, edges, asset.kind))
            self._edges[asset.id] = (
                [] if isinstance(edges, Exception) else [_Outflow(it) for it in edges if it.upstream.id == asset.id]
            )
        ends = {edge.downstream.id: edge.downstream for asset in assets for edge in self._edges[asset.id]}
        wanted = []
        for end in (end for end in ends.values() if end.id not in self.assets):
            fqn = end.fully_qualified_name or ""
            if end.type in KINDS:
                wanted.append(Asset.new(end.type, *names.split(fqn)))
            else:
                self.findings.append(
                    Change(fqn, "skipped", "tags are not carried to or through this kind of asset", end.type)
                )
        for stub, found in each(wanted, lambda it: StoredAsset.of(self.server.assets.read(it)), "Reading assets"):
            if isinstance(found, Exception):
                self.findings.append(Change.failure(stub.fqn, found, stub.kind))
            else:
                self.assets[found.id] = found

    def _next(self, asset: StoredAsset, risk: RiskState) -> Iterator[tuple[StoredAsset, RiskState]]:
        for edge in self._edges[asset.id]:
            if (target := self.assets.get(edge.downstream.id)) is None:
                continue
            paths = {""}  # without links, any column may have gone anywhere
            if risk.column and edge.has_links:
                paths = {to.removeprefix(f"{target.fqn}.") for to in edge.fed_by(f"{asset.fqn}.{risk.column}")}
            for path in sorted(paths):
                yield target, risk.model_copy(update={"column": path, "hops": risk.hops + 1})

    def _is_overruled(self, asset: StoredAsset, part: Labelled, risk: RiskState) -> bool:
        """Whether a person's label excludes the tag, as on a hashed copy that they tagged as not sensitive."""
        label = self.labels[risk.tag]
        rivals = (it for it in part.tags if it.is_a_persons and self.server.vocabulary.excludes(label, it))
        if rival := next(rivals, None):
            detail = f"{label.tag} stops at {names.dotted(risk.column) or 'it'}, which a person tagged {rival.tag}"
            self.findings.append(Change(asset.fqn, "skipped", detail, asset.kind))
        return rival is not None


class _Outflow:
    """An edge out of an asset, with its links by their source columns."""

    def __init__(self, edge: StoredEdge) -> None:
        self.downstream = edge.downstream
        self._from_column: dict[str, list[str]] = {}
        self._from_fields: dict[str, list[str]] = {}
        table = edge.upstream.fully_qualified_name or ""
        for source, to in edge.details.pairs:
            self._from_column.setdefault(source, []).append(to)
            for struct in _structs(source, table):
                self._from_fields.setdefault(struct, []).append(to)
        self._table, self.has_links = table, bool(self._from_column)

    def fed_by(self, column: str) -> Iterator[str]:
        """The FQNs of the columns that this one feeds. A struct carries its fields' tags, and a field its struct's."""
        yield from self._from_fields.get(column, ())
        for source in (column, *_structs(column, self._table)):
            yield from self._from_column.get(source, ())


def _structs(column: str, table: str) -> Iterator[str]:
    """The FQNs of the columns that hold this one."""
    while len(column := column.rpartition(".")[0]) > len(table):
        yield column


def _by_asset(
    arrivals: list[tuple[StoredAsset, RiskState]],
) -> Iterator[tuple[StoredAsset, dict[str, Labelled], RiskState]]:
    """The arrivals grouped by asset, each with the asset's parts, so that it is loaded only once."""
    in_order = sorted(arrivals, key=lambda it: (it[0].fqn, it[0].id, it[1].origin))
    for asset, group in groupby(in_order, key=itemgetter(0)):
        parts = asset.load().parts()
        yield from ((asset, parts, risk) for _, risk in group)


def _is_derived_from_carried(label: Label, siblings: Sequence[Label]) -> bool:
    terms = [it for it in siblings if it.source == "Glossary" and not it.is_derived]
    return label.is_derived and bool(terms) and all(term.label_type == "Propagated" for term in terms)
