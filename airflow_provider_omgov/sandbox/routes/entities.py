"""The routes that every kind of entity has."""

import base64
import json
import re
from bisect import bisect_right
from functools import partial

from airflow_provider_omgov.sandbox import columns, lifecycle, releases, sdk, views
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, Conflict, Forbidden, Unreadable
from airflow_provider_omgov.sandbox.kinds import KINDS, EntityType
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, included, sort_key
from airflow_provider_omgov.sandbox.updating import WriteContext

_IN_BULK = ("database", "databaseSchema", "table", "storedProcedure", "topic", "query")
_CHANGE_SOURCES = (None, "Manual", "Propagated", "Automated", "Derived", "Ingested", "Suggested")


def page(call: Call, kind: EntityType, entities: list[EntityRecord]) -> Json:
    """Answer with one page of sorted entities. A list is authorized once, so it holds rows that a GET would refuse."""
    fields = call.fields(kind)
    call.subject.require("ViewBasic", kind.name)
    wanted, limit = included(call.include), call.number("limit", 10, 1_000_000)
    entities = [entity for entity in entities if entity.deleted in wanted and _passes_regexes(call, entity)]
    try:
        name, id = json.loads(base64.urlsafe_b64decode(after)) if (after := call.query.get("after")) else ("", "")
    except (TypeError, ValueError):
        raise BadRequest("Invalid cursor") from None
    start = bisect_right(entities, (str(name), str(id)), key=sort_key)
    rows = entities[start : start + limit]
    paging: Json = {"total": len(entities)}
    if rows and start + limit < len(entities):
        paging["after"] = base64.urlsafe_b64encode(json.dumps(sort_key(rows[-1])).encode()).decode()
    return {"data": [views.render(call.store, entity, fields, listed=True) for entity in rows], "paging": paging}


def _passes_regexes(call: Call, entity: EntityRecord) -> bool:
    """Whether a database or table passes the list's filters on names."""
    if not releases.LIST_REGEXES.applies() or entity.kind.name not in ("database", "table"):
        return True
    parts = [entity, entity.parent] if entity.kind.name == "table" else [entity]
    return all(
        bool(re.search(regex, part.fqn if call.flag("regexFilterByFqn") else part.name))
        != (call.query.get("regexMode") == "exclude")
        for part in parts
        if part and (regex := call.query.get(f"{part.kind.name}Regex"))
    )


def written(call: Call, entity: EntityRecord, echo: Json | None = None) -> Json:
    """Return an entity as the reply to a write shows it."""
    return views.render(call.store, entity, views.write_fields(entity.kind), echo)


def save(call: Call, drafted: EntityRecord) -> Reply:
    """Answer a PUT, or a POST, for which the entity may not exist."""
    if _authorize_put(call, drafted) and call.method == "POST":
        if drafted.kind.name == "glossaryTerm":  # the check for namesakes comes first
            raise BadRequest(f"A term with the name '{drafted.name}' already exists in its glossary.")
        raise Conflict("Entity already exists")
    return put(call, drafted)


def put(call: Call, drafted: EntityRecord) -> Reply:
    """Create or update an entity, with no permission asked."""
    if stored := call.store.find(drafted.kind.name, drafted.fqn):
        _loaded(call, stored)
    entity, echo = lifecycle.put(call.store, drafted, WriteContext(call.subject, is_put=True))
    return Reply(200 if echo else 201, written(call, entity, echo))


def _authorize_put(call: Call, drafted: EntityRecord) -> EntityRecord | None:
    existing = call.store.find(drafted.kind.name, drafted.fqn)
    call.subject.require("EditAll" if existing else "Create", existing or drafted.kind.name)
    if drafted.kind.name == "team":
        call.subject.require_grantable(existing.doc if existing else {}, drafted.doc)
    return existing


def _list(kind: EntityType, call: Call) -> Json:
    """List a kind. A parameter that is not one of its filters is ignored."""
    for name, parents in kind.filters.items():
        if value := call.query.get(name):
            if kind.name == "glossaryTerm":  # the one kind whose filters take ids
                under: EntityRecord | None = call.store.get(parents[0], value)
            else:
                under = next(filter(None, (call.store.find(parent, value) for parent in parents)), None)
            if kind.name == "pipeline" and under and under.name != value:  # compared with the name, not the FQN
                under = None
            return page(call, kind, call.store.listing(kind.name, under) if under else [])
    return page(call, kind, call.store.listing(kind.name))


def _write(kind: EntityType, call: Call) -> Reply:
    return save(call, lifecycle.draft(call.store, kind, call.body(kind.request)))


def _bulk(kind: EntityType, call: Call) -> Reply:
    rows = call.json()
    if not isinstance(rows, list):
        raise Unreadable("Unable to process JSON")
    override = releases.BULK_OVERRIDE.applies() and call.flag("overrideMetadata")
    write = WriteContext(call.subject, is_put=True, override=override)
    drafts = [_draft_row(kind, call, row) for row in rows]
    results: list[Json] = []
    seen: set[str] = set()
    for row, drafted in zip(rows, drafts, strict=True):
        if isinstance(drafted, ApiError):
            status = 403 if isinstance(drafted, Forbidden) else 400
            results.append({"request": row, "status": status, "message": str(drafted)})
            continue
        if releases.BULK_DROPS_COLUMN_TAGS.applies() and not call.store.find(kind.name, drafted.fqn):
            drafted.doc = columns.rewritten(kind, drafted.doc, lambda column: column | {"tags": []})
        try:
            if drafted.fqn in seen or not _is_skipped(call, drafted, write):
                lifecycle.put(call.store, drafted, write)
            results.append({"request": drafted.fqn, "status": 200})
        except ApiError as error:
            results.append({"request": drafted.fqn, "status": 400, "message": str(error)})
        seen.add(drafted.fqn)
    if call.flag("async"):
        return Reply(202, {"status": "success", "numberOfRowsProcessed": len(rows)})
    passed, failed = ([row for row in results if (row["status"] == 200) is ok] for ok in (True, False))
    summary = {
        "status": "success" if not failed else "partialSuccess" if passed else "failure",
        "numberOfRowsProcessed": len(rows),
        "numberOfRowsPassed": len(passed),
        "numberOfRowsFailed": len(failed),
    }
    return Reply(200, summary | {"successRequest": passed, "failedRequest": failed})


def _draft_row(kind: EntityType, call: Call, row: Json) -> EntityRecord | ApiError:
    try:
        drafted = lifecycle.draft(call.store, kind, sdk.validated(kind.request, row))
        _authorize_put(call, drafted)
    except Unreadable:
        raise
    except ApiError as error:
        return error
    return drafted


def _is_skipped(call: Call, drafted: EntityRecord, write: WriteContext) -> bool:
    stored, digest = call.store.find(drafted.kind.name, drafted.fqn), drafted.doc.get("sourceHash")
    unchanged = digest and stored and not stored.deleted and stored.doc.get("sourceHash") == digest
    return releases.BULK_OVERRIDE.applies() and not write.override and bool(unchanged)


def get(kind: EntityType, call: Call, key: str) -> Json:
    fields = call.fields(kind)
    entity = call.permitted("ViewBasic", call.entity(kind.name, key, call.include))
    return views.render(call.store, _loaded(call, entity) if "extension" in fields else entity, fields)


def _loaded(call: Call, entity: EntityRecord) -> EntityRecord:
    """Load an entity's custom properties, as every write of it does first."""
    call.store.replicas.check_stored(entity.kind.name, entity.doc.get("extension", ()))
    return entity


def _patch(kind: EntityType, call: Call, key: str) -> Json:
    steps, if_match, source = call.patch(), call.headers.get("if-match"), call.query.get("changeSource")
    if source not in _CHANGE_SOURCES:
        raise BadRequest(f"query param changeSource must be one of {_CHANGE_SOURCES[1:]}")
    entity = _loaded(call, call.entity(kind.name, key))
    write = WriteContext(call.subject, locked=bool(if_match), source=source)
    return written(call, entity, lifecycle.patch(call.store, entity, steps, write, if_match))


def _delete(kind: EntityType, call: Call, key: str) -> Json:
    entity = call.permitted("Delete", _loaded(call, call.entity(kind.name, key, "all")))
    lifecycle.delete(
        call.store, entity, call.subject.name, recursive=call.flag("recursive"), hard=call.flag("hardDelete")
    )
    return written(call, entity)


def _restore(kind: EntityType, call: Call) -> Json:
    entity = call.store.get(kind.name, call.body("api.data.restoreEntity.RestoreEntity")["id"], "all")
    call.subject.require("EditAll", entity)
    if not entity.deleted:
        raise ApiError("null")
    lifecycle.set_deleted(entity, False, call.subject.name)
    return written(call, entity)


def _versions(kind: EntityType, call: Call, id: str) -> Json:
    entity = call.permitted("ViewBasic", call.store.get(kind.name, id, "all"))
    versions = [written(call, entity, doc) for doc in (None, *reversed(entity.history))]
    return {"entityType": kind.name, "versions": [json.dumps(version) for version in versions]}


for _kind in KINDS.values():
    route("GET", _kind.path)(partial(_list, _kind))
    route("GET", f"{_kind.path}/{{id}}/versions")(partial(_versions, _kind))
    for _path in (f"{_kind.path}/{{id}}", f"{_kind.path}/name/{{fqn}}"):
        for _method, _handler in (("GET", get), ("PATCH", _patch), ("DELETE", _delete)):
            route(_method, _path)(partial(_handler, _kind))
    if _kind.name != "type":
        route("PUT POST", _kind.path)(partial(_write, _kind))
    if _kind.name not in ("type", "domain"):
        route("PUT", f"{_kind.path}/restore")(partial(_restore, _kind))
    if _kind.name in _IN_BULK:
        route("PUT", f"{_kind.path}/bulk")(partial(_bulk, _kind))
