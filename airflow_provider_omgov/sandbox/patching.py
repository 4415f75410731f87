"""JSON Patch: applying one, and the permissions that it needs."""

import json
from collections.abc import Callable
from functools import cache

import jsonpatch
import jsonpointer

from airflow_provider_omgov.sandbox import checks, labels, sdk, views
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, HttpError
from airflow_provider_omgov.sandbox.sdk import V2, Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore
from airflow_provider_omgov.sandbox.updating import WriteContext, update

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


def patch(
    store: EntityStore, entity: EntityRecord, steps: list[Json], write: WriteContext, if_match: str | None
) -> Json:
    """Patch an entity, and return what the reply shows of it."""
    kind = entity.kind
    before = views.render(store, entity, views.write_fields(kind) - set(kind.lost_on_patch))
    patched = cache(lambda: sdk.validated(kind.model, apply(before, steps)))  # a refusal may come before its errors
    _authorize(write.by, entity, before, steps, patched)
    if if_match and not {"*", f'W/"{entity.doc["version"]}"'} & {tag.strip() for tag in if_match.split(",")}:
        raise HttpError(412, "The entity has been modified by another user. Please refresh and retry.")

    doc = sdk.defaults(kind.model) | patched()
    if doc.get("deleted"):
        raise BadRequest(f"{kind.name} attribute deleted can't be modified")
    for computed in ("href", "inheritedRoles", *views.placement(store, entity), *kind.parents):
        doc.pop(computed, None)
    doc["fullyQualifiedName"] = entity.fqn
    if not kind.renamable:
        doc["name"] = entity.name
    checks.prepare(store, kind, doc)
    return update(store, entity, doc, write)


def apply(doc: Json, steps: list[Json]) -> Json:
    doc = json.loads(json.dumps(doc))
    for step in steps:
        container, _, member = step["path"].rpartition("/")
        if member.endswith("href"):
            continue
        try:
            if V2 and step["op"] == "replace" and isinstance(jsonpointer.resolve_pointer(doc, container), dict):
                step = step | {"op": "add"}
            doc = jsonpatch.apply_patch(doc, [json.loads(json.dumps(step))], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
            # A failed `test` looks like any other step that does not apply; 1.12 has no handler for either.
            message = f"The JSON Patch operation '{step['op']}' failed for path '{step['path']}'"
            raise (BadRequest if V2 else ApiError)(message) from None
    return doc


def _authorize(
    subject: Principal, entity: EntityRecord, before: Json, steps: list[Json], patched: Callable[[], Json]
) -> None:
    paths = [step["path"] for step in steps]
    if entity.kind.name == "user" and any(path.startswith(_ADMIN_ONLY) for path in paths):
        subject.require_admin()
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
