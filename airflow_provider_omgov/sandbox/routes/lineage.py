"""Lineage edges and the graph."""

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import columns, lifecycle, releases, sdk
from airflow_provider_omgov.sandbox.errors import NotFound
from airflow_provider_omgov.sandbox.routing import Call, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

_DETAILS = "type.entityLineage.LineageDetails"
_BY_ID = "{fromType}/{fromId}/{toType}/{toId}"
_BY_NAME = "{fromType}/name/{fromFqn}/{toType}/name/{toFqn}"


def _editable_ends(call: Call, keys: tuple[str, ...], include: str = "non-deleted") -> list[EntityRecord]:
    """Return the ends of an edge that the caller may edit. `keys` has each end's kind, and then its id or FQN."""
    ends = call.entity(keys[0], keys[1], include), call.entity(keys[2], keys[3], include)
    return [call.permitted("EditLineage", end) for end in ends]


def _details(store: EntityStore, source: str, target: str) -> Json:
    if target not in store.downstream[source]:
        raise NotFound(f"Lineage edge not found between {source} and {target}")
    return store.downstream[source][target]


def _column_names(store: EntityStore, entity: EntityRecord) -> set[str]:
    """Return the names that a column link may use: full ones, and those relative to the entity."""
    if entity.kind.name == "dashboard":
        fqns = {chart.fqn for chart in store.linked(entity.doc, "charts")}
    elif entity.kind.name == "pipeline":
        fqns = set()
    else:
        fqns = {column["fullyQualifiedName"] for column in columns.walk(columns.of(entity.kind, entity.doc))}
    return fqns | {fqn.removeprefix(f"{entity.fqn}.") for fqn in fqns}


def _store_edge(
    call: Call, source: EntityRecord, target: EntityRecord, details: Json, kept: Json | None = None
) -> Json:
    """Replace all of an edge's details, dropping without a word the links to columns that do not exist.

    The pipeline is looked up, unless it is `kept`.
    """
    store = call.store
    stamp: Json = {"updatedAt": now(), "updatedBy": call.subject.name}
    created = {"createdAt": stamp["updatedAt"], "createdBy": call.subject.name}
    known = {name: value for name, value in details.items() if name in sdk.properties(_DETAILS)}
    details = {"source": "Manual"} | created | known | stamp
    if (pipeline := details.get("pipeline")) and pipeline != kept:
        details["pipeline"] = store.reference(store.get(pipeline["type"], pipeline["id"]))
    inputs, outputs = _column_names(store, source), _column_names(store, target)
    details["columnsLineage"] = [
        link | {"fromColumns": found}
        for link in details.get("columnsLineage", [])
        if link.get("toColumn") in outputs and (found := [c for c in link.get("fromColumns", []) if c in inputs])
    ]
    sdk.check_storable(details)
    store.connect(source.id, target.id, details)
    return details


@route("PUT", "lineage")
def put_edge(call: Call, *keys: str) -> None:
    if keys:
        source, target = _editable_ends(call, keys)
        details = call.body(_DETAILS)
    else:
        edge = call.body("api.lineage.addLineage.AddLineageRequest")["edge"]
        start, end, details = edge["fromEntity"], edge["toEntity"], edge.get("lineageDetails", {})
        source, target = _editable_ends(call, (start["type"], start["id"], end["type"], end["id"]))
    _store_edge(call, source, target, details)


@route("GET", "lineage/getLineageEdge/{fromId}/{toId}")
def get_edge(call: Call, *keys: str) -> Json:
    ids = (call.entity(*keys[:2]).id, call.entity(*keys[2:]).id) if call.by_name else keys
    return {"edge": _details(call.store, *ids)}


@route("PATCH", f"lineage/{_BY_ID}")
def patch_edge(call: Call, *keys: str) -> Json:
    source, target = _editable_ends(call, keys)
    stored = _details(call.store, source.id, target.id)
    patched = sdk.validated(_DETAILS, lifecycle.apply_patch(stored, call.patch()))
    kept = None if releases.DELETED_PIPELINE_BLOCKS_PATCH.applies() else stored.get("pipeline")
    return _store_edge(call, source, target, patched, kept)


@route("DELETE", f"lineage/{_BY_ID}")
@route("DELETE", f"lineage/{_BY_NAME}")
def delete_edge(call: Call, *keys: str) -> None:
    source, target = _editable_ends(call, keys, "all")
    _details(call.store, source.id, target.id)
    call.store.disconnect(source.id, target.id)


def _neighbours(store: EntityStore, id: str, upstream: bool) -> list[tuple[str, Json]]:
    """Return the other ends of an entity's edges. A pipeline also stands between the ends of edges that name it."""
    edges = store.upstream if upstream else store.downstream
    holders = list(edges) if store.by_id[id].kind.name in ("pipeline", "storedProcedure") else [id]
    return [
        (other, details)
        for holder in holders
        for other, details in edges[holder].items()
        if id in (holder, details.get("pipeline", {}).get("id"))
    ]


@route("GET", "lineage/{type}/{id}")
@route("GET", "lineage/{type}/name/{fqn}")
def graph(call: Call, kind: str, key: str) -> Json:
    """Walk the graph. No policy applies, soft-deleted nodes stay in, and an edge appears once for each path to it."""
    store = call.store
    root = store.get_by_name(kind, key) if call.by_name else store.get(kind, key, "all")
    nodes: dict[str, Json] = {}

    def walk(id: str, upstream: bool, depth: int) -> list[Json]:
        edges = []
        for other, details in _neighbours(store, id, upstream) if depth else ():
            nodes[other] = store.reference(store.by_id[other])
            source, target = (other, id) if upstream else (id, other)
            edges.append({"fromEntity": source, "toEntity": target, "lineageDetails": details})
            edges += walk(other, upstream, depth - 1)
        return edges

    edges = {
        f"{side}Edges": walk(root.id, side == "upstream", call.number(f"{side}Depth", 1, 3))
        for side in ("upstream", "downstream")
    }
    return {"entity": store.reference(root), "nodes": list(nodes.values()), **edges}


route("PUT", f"lineage/{_BY_NAME}", only=releases.LINEAGE_BY_NAME)(put_edge)
route("GET", f"lineage/getLineageEdge/{_BY_NAME}", only=releases.LINEAGE_BY_NAME)(get_edge)
route("PATCH", f"lineage/{_BY_NAME}", only=releases.LINEAGE_BY_NAME)(patch_edge)
