"""An entity as a reply shows it."""

from collections.abc import Callable, Set
from typing import Any

from airflow_provider_omgov.sandbox import columns, labels, releases
from airflow_provider_omgov.sandbox.kinds import EntityType, field_for
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore


def write_fields(kind: EntityType) -> Set[str]:
    """Return the fields that the reply to a write holds."""
    return {"tags", "columns", "extension", *kind.links, *kind.on_request}


def render(
    store: EntityStore, entity: EntityRecord, fields: Set[str], echo: Json | None = None, *, listed: bool = False
) -> Json:
    """Show an entity. The reply to a write shows `echo`, what the server meant to store, rather than what it did."""
    kind, doc = entity.kind, echo or entity.doc
    must_be_named = kind.name == "table" or (listed and kind.name in ("topic", "dashboardDataModel"))
    column_tags = "tags" in fields and (not must_be_named or kind.parts[0] in fields)

    def labels_of(target: Json) -> list[Json]:
        if target is not doc and not column_tags:
            return []
        found = target.get("tags", []) if echo else entity.labels.get(target["fullyQualifiedName"], [])
        return labels.described(store, [*found, *(labels.inherited(store, entity, found) if target is doc else ())])

    view = labels.relabelled(kind, doc, labels_of) | placement(store, entity) | {"href": store.href(entity)}
    if kind.name == "mlmodel" and not releases.FEATURE_TAGS_APART.applies():  # the document has no empty list of them
        view = columns.rewritten(kind, view, lambda it: {name: value for name, value in it.items() if value != []})
    if listed:  # the custom properties of columns are loaded only for one entity at a time
        view = columns.rewritten(kind, view, lambda it: {name: it[name] for name in it if name != "extension"})
    if kind.name == "pipeline" and "owners" not in fields:
        view = columns.rewritten(kind, view, lambda task: {name: it for name, it in task.items() if name != "owners"})
    for name in ("tags", "extension", *kind.links, *kind.on_request):
        if name not in fields:
            view.pop(name, None)
    if fields & {"roles", "defaultRoles"}:
        fields = fields | {"inheritedRoles"}
    for name in fields & kind.properties:
        if compute := _COMPUTED.get((kind.name, name)):
            view[name] = compute(store, entity)
        elif name in kind.links:
            view[name] = _link(store, entity, doc, name)
        elif name == "children":
            view[name] = _children(store, entity, kind.name)
    if kind.name == "table":
        view = _with_table_extras(entity, view, fields)
    if kind.name == "tag":
        view["disabled"] = doc["disabled"] or labels.is_disabled(entity)
    return {name: value for name, value in view.items() if value is not None}


def _link(store: EntityStore, entity: EntityRecord, doc: Json, name: str) -> Any:
    source = store.holder(entity, doc, name)
    mark = {} if source is doc else {"inherited": True}
    found = [store.reference(other) | mark for other in store.linked(source, name)]
    if name == "relatedTerms" and releases.TYPED_RELATED_TERMS.applies():
        return [{"relationType": "relatedTo", "term": term} for term in found]
    return next(iter(found), None) if entity.kind.links[name].single else found


def _with_table_extras(table: EntityRecord, view: Json, fields: Set[str]) -> Json:
    # Nothing marks the period as inherited.
    if not releases.RETENTION_ON_REQUEST.applies() or not fields or "retentionPeriod" in fields:
        periods = (doc.get("retentionPeriod") for doc in (view, *(it.doc for it in table.ancestors())))
        view["retentionPeriod"] = next(filter(None, periods), None)
    if "votes" in fields:
        cast = list(table.attached.get("votes", {}).values())
        view["votes"] = {"upVotes": cast.count("votedUp"), "downVotes": cast.count("votedDown")}
    if "customMetrics" in fields:
        metrics = table.attached.get("metrics", {}).values()

        def with_metrics(part: Json, column: str | None) -> Json:
            return part | {"customMetrics": [it for it in metrics if it.get("columnName") == column]}

        view = with_metrics(view, None)
        if "columns" in fields:
            view["columns"] = [with_metrics(column, column["name"]) for column in view["columns"]]
    return view


def placement(store: EntityStore, entity: EntityRecord) -> Json:
    """Return the fields that follow from where an entity is."""
    found: Json = {}
    for ancestor in entity.ancestors():
        role = "parent" if ancestor.kind is entity.kind else field_for(ancestor.kind.name)
        if role in entity.kind.properties and role not in found:
            found[role] = store.reference(ancestor)
            if role == "service" and "serviceType" in entity.kind.properties:
                found["serviceType"] = ancestor.doc["serviceType"]
    return found


def _inherited_roles(store: EntityStore, entity: EntityRecord) -> list[Json]:
    teams = store.teams_of(entity) if entity.kind.name == "user" else store.linked(entity.doc, "parents")
    roles = (role for team in store.teams_above(teams) for role in store.linked(team.doc, "defaultRoles"))
    return [] if entity.doc.get("isBot") else [store.reference(role) for role in dict.fromkeys(roles)]


def _children(store: EntityStore, entity: EntityRecord, kind: str) -> list[Json]:
    return [store.reference(it) for it in entity.children.values() if it.kind.name == kind and not it.deleted]


def cases_in(store: EntityStore, suite: EntityRecord) -> list[EntityRecord]:
    """Return a suite's tests, deleted or not. A logical suite does not hold them: they are their tables' suites'."""
    if suite.doc.get("basic"):
        return store.listing("testCase", suite)
    return [case for case in store.listing("testCase") if suite.id in case.attached.get("suites", ())]


def _suites_of(store: EntityStore, case: EntityRecord) -> list[Json]:
    """Show whole suites, deleted ones too."""
    suites = filter(None, (case.parent, *map(store.by_id.get, case.attached.get("suites", ()))))
    return [render(store, suite, {"owners", "domains"}) | {"inherited": True} for suite in suites]


def _label_count(store: EntityStore, tag: EntityRecord) -> int:
    """Count the stored labels of a tag and of those under it, on deleted entities too."""
    stored = (label for entity in store.by_id.values() for held in entity.labels.values() for label in held)
    return sum(it["source"] == "Classification" and f"{it['tagFQN']}.".startswith(f"{tag.fqn}.") for it in stored)


def latest(series: list[Json]) -> Json | None:
    return max(series, key=lambda point: point.get("timestamp", 0), default=None)


def _last_runs(_: EntityStore, pipeline: EntityRecord) -> Any:
    run = latest(pipeline.attached.get("runs", []))
    return [run] if releases.LISTED_PIPELINE_STATUSES.applies() and run else run


_COMPUTED: dict[tuple[str, str], Callable[[EntityStore, EntityRecord], Any]] = {
    ("database", "databaseSchemas"): lambda store, database: _children(store, database, "databaseSchema"),
    ("databaseSchema", "tables"): lambda store, schema: _children(store, schema, "table"),
    ("table", "testSuite"): lambda store, table: next(iter(_children(store, table, "testSuite")), None),
    ("table", "tableProfilerConfig"): lambda _, table: table.attached.get("profilerConfig"),
    ("testSuite", "tests"): lambda store, suite: [store.reference(c) for c in cases_in(store, suite) if not c.deleted],
    ("testCase", "testSuites"): _suites_of,
    ("testCase", "testCaseResult"): lambda _, case: latest(case.attached.get("results", [])),
    ("testCase", "incidentId"): lambda _, case: (latest(case.attached.get("results", [])) or {}).get("incidentId"),
    ("pipeline", "pipelineStatus"): lambda _, pipeline: latest(pipeline.attached.get("runs", [])),
    ("ingestionPipeline", "pipelineStatuses"): _last_runs,
    ("user", "teams"): lambda store, user: [store.reference(team) for team in store.teams_of(user)],
    ("user", "inheritedRoles"): _inherited_roles,
    ("tag", "usageCount"): _label_count,
    ("team", "owns"): lambda store, team: [
        store.reference(it) for it in store.by_id.values() if team.id in it.doc.get("owners", ())
    ],
    ("team", "inheritedRoles"): _inherited_roles,
}
