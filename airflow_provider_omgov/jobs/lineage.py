"""Adds declared edges to the graph, beside what people and other tools drew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from airflow_provider_omgov.jobs.edits import listed
from airflow_provider_omgov.jobs.threads import each
from airflow_provider_omgov.model.digest import digest
from airflow_provider_omgov.model.edge import Edge
from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.model.globs import as_tuple
from airflow_provider_omgov.model.plan import Change, Plan, Step
from airflow_provider_omgov.model.selector import is_named
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.assets import edited
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import SERVICE_OF
from airflow_provider_omgov.openmetadata.lineage import Details, StoredEdge, additions, links
from airflow_provider_omgov.openmetadata.patch import difference
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import EdgeClaim

KINDS = ("table", "topic", "dashboard", "dashboardDataModel", "mlmodel", "container", "pipeline")


@dataclass
class Flow:
    """All that a task declares between two assets."""

    source: Asset
    target: Asset
    columns: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of paths: a source column, and the target column that it feeds."""
    sql: str | None = None
    stored: Details | None = None

    @property
    def name(self) -> str:
        return f"{self.source.fqn} -> {self.target.fqn}"

    def pair(self, paths: tuple[str, str]) -> tuple[str, str]:
        return f"{self.source.fqn}.{paths[0]}", f"{self.target.fqn}.{paths[1]}"

    def edge(self) -> StoredEdge:
        columns = links(map(self.pair, self.columns)) or None
        details = Details(source="PipelineLineage", sql_query=self.sql, columns_lineage=columns)
        return StoredEdge(upstream=self.source.ref, downstream=self.target.ref, details=details)

    def claims(self, target: Asset) -> list[EdgeClaim]:
        return [edges[self.source.id] for edges in target.state.edges.values() if self.source.id in edges]

    def replaceable_sql(self, owner: str) -> str | None:
        """The stored SQL, if this task wrote it and declares SQL now."""
        claim, sql = self.target.state.edges.get(owner, {}).get(self.source.id), self.stored and self.stored.sql_query
        return sql if self.sql and sql and claim and digest(sql) in claim.sql else None


def plan(server: Server, edges: Sequence[Edge], *, owner: str, only: Sequence[str]) -> Plan:
    asked = [e for e in edges if not only or any(is_named(names.place(_parse(end)[1]), only) for end in _ends(e))]
    result = Plan(nothing_matched=None if asked else f"None of {len(edges)} edges is to be written")
    by_target: dict[str, list[Flow]] = {}
    flows = _flows(server, asked, result)
    for flow, stored in each(flows, lambda it: server.lineage.between(it.source.ref, it.target.ref), "Reading edges"):
        if isinstance(stored, Exception):
            result.add(Change.failure(flow.name, stored, "edge"))
        else:
            flow.stored = stored
            by_target.setdefault(flow.target.id, []).append(flow)
    result.add(*(item for group in by_target.values() for item in _plan_target(server, group, owner)))
    if flows:
        result.page = "lineage" if flows[0].target.kind == "table" else flows[0].target.kind, flows[0].target.fqn
    return result


def _flows(server: Server, edges: Sequence[Edge], result: Plan) -> list[Flow]:
    ends = list(dict.fromkeys(end for edge in edges for end in _ends(edge)))
    assets = dict(each(ends, partial(_resolve, server), "Finding assets"))
    flows: dict[tuple[str, str], Flow] = {}
    refused = set()
    for edge in edges:
        try:
            source, target = (_raising(assets[end]) for end in _ends(edge))
            flow = flows.setdefault((source.id, target.id), Flow(source, target))
            for to_column, from_columns in edge.columns.items():
                flow.columns |= {(_column(source, it), _column(target, to_column)) for it in as_tuple(from_columns)}
            flow.sql = edge.sql or flow.sql
        except Exception as error:
            refused.add(name := " -> ".join(_parse(end)[1] for end in _ends(edge)))
            result.add(Change.failure(name, error, "edge"))
    return [flow for flow in flows.values() if flow.name not in refused]


def _plan_target(server: Server, flows: list[Flow], owner: str) -> Iterator[Step | Change]:
    """One step for all the edges into an asset, since their claims are stored on it."""
    changes, to_write = [], []
    for flow in flows:
        try:
            change = _change(flow, owner)
        except OmgovError as error:
            change = Change.failure(flow.name, error, "edge")
        if change.action in ("created", "updated"):
            changes.append(change)
            to_write.append(flow)
        else:
            yield change
    if to_write:
        yield Step(changes, partial(_write, server, to_write, owner), content=[it.edge().as_json() for it in to_write])


def _change(flow: Flow, owner: str) -> Change:
    claiming = difference(flow.target, edited(flow.target, partial(_claim, [flow], owner)))
    new = sorted(paths for paths in flow.columns if not flow.stored or flow.pair(paths) not in flow.stored.pairs)
    detail = listed(f"{names.dotted(source)} -> {names.dotted(target)}" for source, target in new)
    if flow.stored is None:
        return Change(flow.name, "created", detail, "edge")
    if additions(flow.stored, flow.edge().details, flow.replaceable_sql(owner)):
        return Change(flow.name, "updated", detail or "SQL", "edge")
    return Change(
        flow.name, "updated" if claiming else "unchanged", "now kept by this task too" * bool(claiming), "edge"
    )


def _claim(flows: list[Flow], owner: str, target: Asset) -> None:
    """Claim what is about to be added, and what other tasks added. What was there unclaimed is a person's."""
    for flow in flows:
        claims, stored = flow.claims(target), flow.stored or Details()
        mine = target.state.edges.get(owner, {}).get(flow.source.id, EdgeClaim())
        mine.edge = flow.stored is None or any(claim.edge for claim in claims)
        present = stored.pairs
        for source, to in flow.columns:
            if flow.pair((source, to)) not in present or any(source in claim.links.get(to, ()) for claim in claims):
                mine.links[to] = sorted({*mine.links.get(to, ()), source})
        old_sql = flow.replaceable_sql(owner)
        if flow.sql and flow.sql != stored.sql_query and (old_sql or not stored.sql_query):
            mine.sql = [digest(sql) for sql in (old_sql, flow.sql) if sql]  # both, in case the run ends between
        if mine.as_json():
            target.state.edges.setdefault(owner, {})[flow.source.id] = mine


def _write(server: Server, flows: list[Flow], owner: str) -> Iterator[Change]:
    server.assets.update(flows[0].target, partial(_claim, flows, owner))
    for flow in flows:
        try:
            edge = flow.edge()
            landed = server.lineage.merge(edge, replacing_sql=flow.replaceable_sql(owner))
            if landed is None or edge.details.pairs - landed.pairs:
                raise OmgovError("OpenMetadata accepted the edge, but it does not read back whole; run again")
        except OmgovError as error:
            yield Change.failure(flow.name, error, "edge")


def _ends(edge: Edge) -> tuple[str, str]:
    return edge.source, edge.target


def _parse(end: str) -> tuple[str, str]:
    kind, _, fqn = end.strip().partition(":")
    return (kind, fqn) if kind in KINDS else ("table", end.strip())


def _resolve(server: Server, end: str) -> Asset:
    kind, fqn = _parse(end)
    if asset := fqn and server.assets.find(kind, fqn):
        return asset
    parent = ("database", 2) if kind == "table" else (SERVICE_OF[kind], 1)
    holder = fqn and server.assets.find(parent[0], names.join(*names.split(fqn)[: parent[1]]))
    hint = did_you_mean(fqn, (asset.fqn for asset in server.assets.inside(holder, kind))) if holder else ""
    raise OmgovError(f"OpenMetadata has no {kind} {fqn}{hint}; no edge was written")


def _column(asset: Asset, name: str) -> str:
    """The path of a column. A topic's fields may be named without the record that holds them."""
    paths = {path: names.place(path) for path in asset.columns_by_path()}
    found = [path for path, place in paths.items() if name in (path, ".".join(place))]
    if not found and asset.kind == "topic":
        found = [path for path, place in paths.items() if name == ".".join(place[1:])]
    if name in paths or len(found) == 1:
        return name if name in paths else found[0]
    hint = did_you_mean(name, (".".join(place) for place in paths.values()))
    raise ConfigurationError(f'{asset.fqn} has no column "{name}"{hint}; no edge was written')


def _raising(found: Asset | Exception) -> Asset:
    if isinstance(found, Exception):
        raise found
    return found
