"""Creating, patching, deleting and restoring entities."""

import hashlib
import json
import uuid
from collections.abc import Callable
from functools import cache

import jsonpatch
import jsonpointer

from airflow_provider_omgov.sandbox import (
    checks,
    columns,
    conditions,
    indexing,
    labels,
    names,
    releases,
    sdk,
    shapes,
    terms,
    views,
)
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, HttpError
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sanitizing import sanitize
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore
from airflow_provider_omgov.sandbox.updating import WriteContext, follow_tag, update

# The first step of a path that is listed here decides its operation. Any other path needs EditAll.
_OPERATIONS = {
    "description": "EditDescription",
    "displayName": "EditDisplayName",
    "tags": "EditTags",
    "owners": "EditOwners",
    "reviewers": "EditReviewers",
    "extension": "EditCustomFields",
    "certification": "EditCertification",
    "users": "EditUsers",
    "teams": "EditTeams",
    "roles": "EditRole",
    "defaultRoles": "EditRole",
    "policies": "EditPolicy",
}
_ADMIN_ONLY = ("/roles", "/isAdmin", "/isBot")


def draft(store: EntityStore, kind: EntityType, request: Json, prefix: str | None = None) -> EntityRecord:
    """Make the entity that a valid create request describes, with its labels still in its document.

    `prefix` starts the FQN of an entity whose request names no parent.
    """
    parent = _parent(store, kind, request)
    if kind.name == "query" and "name" not in request:
        checksum = hashlib.md5(request["query"].encode(), usedforsecurity=False).hexdigest()
        request = request | {"name": checksum, "checksum": checksum}
    own = kind.properties - {*kind.parents, "serviceType"} if parent else kind.properties
    own |= shapes.members(kind.model).keys()
    doc = sdk.defaults(kind.model) | {name: value for name, value in request.items() if name in own}
    if parent:
        prefix = f"{parent.fqn}.model" if kind.name == "dashboardDataModel" else parent.fqn
    doc |= {"id": str(uuid.uuid4()), "fullyQualifiedName": names.join(prefix, doc["name"])}
    sanitize(doc)
    checks.prepare(store, kind, doc)
    if kind.name == "glossaryTerm":
        doc["entityStatus"] = "Draft" if parent and store.effective(parent, "reviewers") else "Approved"
    return EntityRecord(kind, doc, parent)


def _parent(store: EntityStore, kind: EntityType, request: Json) -> EntityRecord | None:
    def look_up(expected: str, sent: Json | str) -> EntityRecord:
        if isinstance(sent, str):
            return store.get_by_name(expected, sent, "all")
        return store.get(sent["type"], sent["id"], "all")

    found = [look_up(expected, request[name]) for name, expected in kind.parents.items() if name in request]
    if not found and set(kind.parents) - {"parent"}:
        raise BadRequest(f"{list(kind.parents)[-1]} must not be null")
    return found[0] if found else None


def create(store: EntityStore, entity: EntityRecord, by: str) -> EntityRecord:
    doc = entity.doc
    checks.check_foreign_keys(store, doc)
    checks.check_properties(store, entity.kind, {}, doc)
    terms.take_unapproved(store, entity, doc)
    for column in columns.of(entity.kind, doc) if releases.NEW_COLUMNS_LOSE_PROPERTIES.applies() else []:
        column.pop("extension", None)
    for target in labels.targets(entity.kind, doc):
        labels.add(entity, target["fullyQualifiedName"], target.get("tags", []))
    entity.doc = labels.unlabelled(entity.kind, doc) | {"version": 0.1, "updatedAt": entity.tick(), "updatedBy": by}
    store.add(entity)
    store.mirror(entity, {})
    indexing.index(entity, None, doc)
    return entity


def put(store: EntityStore, drafted: EntityRecord, write: WriteContext) -> tuple[EntityRecord, Json | None]:
    """Create or update. Return the entity and, if it existed, what the reply shows of it."""
    entity = store.find(drafted.kind.name, drafted.fqn)
    if not entity:
        return create(store, drafted, write.by.name), None
    if entity.deleted:
        set_deleted(entity, False, write.by.name)
    return entity, update(store, entity, drafted.doc, write)


def patch(
    store: EntityStore, entity: EntityRecord, steps: list[Json], write: WriteContext, if_match: str | None
) -> Json:
    """Patch an entity, and return what the reply shows of it."""
    kind = entity.kind
    before = views.render(store, entity, views.write_fields(kind) - set(kind.lost_on_patch))
    patched = cache(lambda: sdk.validated(kind.model, apply_patch(before, steps)))  # a 403 may come before its errors
    _authorize_patch(write.by, entity, before, steps, patched)
    if if_match and not {"*", f'W/"{entity.doc["version"]}"'} & {tag.strip() for tag in if_match.split(",")}:
        raise HttpError(412, "The entity has been modified by another user. Please refresh and retry.")

    doc = sdk.defaults(kind.model) | patched()
    if doc.get("deleted"):
        raise BadRequest(f"{kind.name} attribute deleted can't be modified")
    is_movable = kind.name == "glossaryTerm" and not write.is_shallow
    parent = terms.patched_parent(store, entity, doc) if is_movable else None
    for computed in ("href", "inheritedRoles", *views.placement(store, entity), *kind.parents):
        doc.pop(computed, None)
    doc["fullyQualifiedName"] = entity.fqn
    if not kind.renamable:
        doc["name"] = entity.name
    checks.prepare(store, kind, doc)
    if kind.name == "team":
        write.by.require_grantable(entity.doc, doc)
    if "tags" in doc:  # the entity that it is compared with shows these, so they are no change
        own = entity.labels.get(entity.fqn, [])
        doc["tags"] = labels.missing_from(labels.inherited(store, entity, own), doc["tags"])
    return update(store, entity, doc, write, None if parent is entity.parent else parent)


def apply_patch(doc: Json, steps: list[Json]) -> Json:
    doc, lenient = json.loads(json.dumps(doc)), releases.LENIENT_PATCH.applies()
    for step in steps:
        container, _, member = step["path"].rpartition("/")
        if member.endswith("href"):
            continue
        try:
            if lenient and step["op"] == "replace" and isinstance(jsonpointer.resolve_pointer(doc, container), dict):
                step = step | {"op": "add"}
            doc = jsonpatch.apply_patch(doc, [json.loads(json.dumps(step))], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
            # A failed `test` looks like any other step that does not apply; 1.12 has no handler for either.
            message = f"The JSON Patch operation '{step['op']}' failed for path '{step['path']}'"
            raise (BadRequest if lenient else ApiError)(message) from None
    return doc


def _authorize_patch(
    subject: Principal, entity: EntityRecord, before: Json, steps: list[Json], patched: Callable[[], Json]
) -> None:
    paths = [step["path"] for step in steps]
    if entity.kind.name == "user" and any(path.startswith(_ADMIN_ONLY) for path in paths):
        subject.require_admin()
    if entity.kind.name == "user":
        subject.require_joinable(steps)
    needed = {next((_OPERATIONS[p] for p in path.split("/") if p in _OPERATIONS), "EditAll") for path in paths}
    if "EditAll" in needed:  # it stands for the rest, so a rule that denies one of those is not consulted
        needed = {"EditAll"}
    elif "EditTags" in needed:
        touched = _labels(entity, before) ^ _labels(entity, patched())
        needed = needed - {"EditTags"} | {_label_operation(json.loads(label)) for label in touched}
    for operation in sorted(needed):
        subject.require(operation, entity)


def _labels(entity: EntityRecord, doc: Json) -> set[str]:
    """Return the labels anywhere on an entity. The server does not ask where they are."""
    return {json.dumps(it, sort_keys=True) for part in labels.targets(entity.kind, doc) for it in part.get("tags", [])}


def _label_operation(label: Json) -> str:
    special = {"Tier": "EditTier", "Certification": "EditCertification"}
    usual = "EditGlossaryTerms" if label["source"] == "Glossary" else "EditTags"
    return special.get(label["tagFQN"].partition(".")[0], usual)


def delete(store: EntityStore, entity: EntityRecord, by: str, *, recursive: bool, hard: bool) -> None:
    if entity.doc.get("provider") == "system":
        raise BadRequest(f"System entity [{entity.name}] of type {entity.kind.name} can not be deleted.")
    if entity.children and not recursive:  # even children that are soft-deleted
        raise BadRequest(f"{entity.kind.name} is not empty")
    if hard or "deleted" not in entity.kind.properties:
        _purge(store, entity)
    else:
        set_deleted(entity, True, by)


def set_deleted(entity: EntityRecord, deleted: bool, by: str) -> None:
    """Soft-delete or restore an entity with all that it holds, whenever that was deleted."""
    change = {"name": "deleted", "oldValue": not deleted, "newValue": deleted}
    for each in (entity, *entity.descendants()):
        if each.deleted != deleted:
            each.history.append(labels.labelled(each))
            version = each.doc["version"]
            fields = {"fieldsAdded": [], "fieldsUpdated": [change], "fieldsDeleted": []}
            each.doc = each.doc | {
                "deleted": deleted,
                "version": round(version + 0.1, 1),
                "updatedAt": each.tick(),
                "updatedBy": by,
                "changeDescription": fields | {"previousVersion": version},
            }


def _purge(store: EntityStore, entity: EntityRecord) -> None:
    for child in list(entity.children.values()):
        _purge(store, child)
    if entity.kind.name in labels.SOURCES.values():
        follow_tag(store, entity, None)
    if entity.kind.name.endswith("Service"):
        conditions.follow(store, "service", entity.name, None)
    for ends in store.edges(entity.id):
        store.disconnect(*ends)
    store.remove(entity)
