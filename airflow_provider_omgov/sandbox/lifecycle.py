"""Creating, deleting and restoring entities."""

import hashlib
import uuid

from airflow_provider_omgov.sandbox import checks, columns, labels, names, sdk
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sanitizing import sanitize
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore
from airflow_provider_omgov.sandbox.updating import WriteContext, follow_tag, update


def draft(store: EntityStore, kind: EntityType, request: Json, prefix: str | None = None) -> EntityRecord:
    """Make the entity that a valid create request describes, with its labels still in its document.

    `prefix` starts the FQN of an entity whose request names no parent.
    """
    parent = _parent(store, kind, request)
    if kind.name == "query" and "name" not in request:
        checksum = hashlib.md5(request["query"].encode(), usedforsecurity=False).hexdigest()
        request = request | {"name": checksum, "checksum": checksum}
    own = kind.properties - {*kind.parents, "serviceType"} if parent else kind.properties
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
    for column in [] if sdk.V2 else columns.of(entity.kind, doc):
        column.pop("extension", None)
    for target in labels.targets(entity.kind, doc):
        labels.add(entity, target["fullyQualifiedName"], target.get("tags", []))
    entity.doc = labels.unlabelled(entity.kind, doc) | {"version": 0.1, "updatedAt": entity.tick(), "updatedBy": by}
    store.add(entity)
    store.mirror(entity, {})
    return entity


def put(store: EntityStore, drafted: EntityRecord, write: WriteContext) -> tuple[EntityRecord, Json | None]:
    """Create or update. Return the entity and, if it existed, what the reply shows of it."""
    entity = store.find(drafted.kind.name, drafted.fqn)
    if not entity:
        return create(store, drafted, write.by.name), None
    if entity.deleted:
        set_deleted(entity, False, write.by.name)
    return entity, update(store, entity, drafted.doc, write)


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
    for ends in store.edges(entity.id):
        store.disconnect(*ends)
    store.remove(entity)
