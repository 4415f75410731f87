"""Tagging from a tag's or a term's page, and defining custom properties."""

import uuid

from airflow_provider_omgov.sandbox import checks, labels, releases
from airflow_provider_omgov.sandbox.errors import BadRequest, Forbidden
from airflow_provider_omgov.sandbox.routes.entities import written
from airflow_provider_omgov.sandbox.routing import Call, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord
from airflow_provider_omgov.sandbox.updating import WriteContext, update


@route("PUT", "tags/{id:tag}/assets/add")
@route("PUT", "tags/{id:tag}/assets/remove")
def tag_assets(call: Call, tag: EntityRecord) -> Json:
    """Change labels behind the entities' backs: no version, no `updatedAt`, and no word of the outcome."""
    store, subject, adding = call.store, call.subject, call.path[-1] == "add"
    body = call.body("api.addTagToAssetsRequest.AddTagToAssetsRequest")
    label = {"tagFQN": tag.fqn, "source": "Classification", "labelType": "Manual", "state": "Confirmed"}
    assets = [store.get(asset["type"], asset["id"], "all") for asset in body.get("assets", [])]
    for kind in set() if subject.is_bot else {asset.kind.name for asset in assets}:
        if subject.access_to_kind("EditTags", kind)[0] != "allow":  # so a rule that matches tags does not apply
            raise Forbidden(f"Principal: CatalogPrincipal{{name='{subject.name}'}} may not EditTags on [{kind}]")
    is_dry = body.get("dryRun", True) and (adding or not releases.DRY_RUN_REMOVES_TAGS.applies())
    for asset in [] if is_dry else assets:
        if not adding:
            labels.remove(asset, asset.fqn, [label])
            continue
        try:
            for present in asset.labels.values():
                labels.check_exclusive(store, [*present, label])
        except BadRequest:
            break  # the assets after a clash are not tagged either
        labels.add(asset, asset.fqn, [label], subject.name)
    return {"jobId": str(uuid.uuid4()), "message": "Bulk tag operation initiated successfully."}


@route("PUT", "glossaryTerms/{id:glossaryTerm}/assets/remove")
def remove_term(call: Call, term: EntityRecord) -> Json:
    """Take a term off assets. No policy is asked."""
    body = call.body("api.addGlossaryToAssetsRequest.AddGlossaryToAssetsRequest")
    label = {"tagFQN": term.fqn, "source": "Glossary"}
    assets = [call.store.get(asset["type"], asset["id"]) for asset in body.get("assets", [])]
    for asset in assets:
        labels.remove(asset, asset.fqn, [label])
    return {
        "status": "success",
        "dryRun": False,
        "numberOfRowsProcessed": len(assets),
        "numberOfRowsPassed": len(assets),
    }


@route("PUT", "metadata/types/{id:type}", needs="Create")
def define_property(call: Call, entity_type: EntityRecord) -> Json:
    store, sent = call.store, call.body("type.customProperty.CustomProperty")
    value_type = store.get("type", sent["propertyType"]["id"])
    if entity_type.doc["category"] != "entity" or value_type.doc["category"] != "field":
        raise BadRequest("Only entity types can be extended, and only with field types")
    if value_type.name in checks.NEED_CONFIG and not sent.get("customPropertyConfig", {}).get("config"):
        raise BadRequest(f"A custom property of type {value_type.name} must have customPropertyConfig")
    defined = {known["name"]: known for known in entity_type.doc["customProperties"]}
    if sent["name"] not in defined:
        store.replicas.define(entity_type.name, sent["name"])
    # A property keeps the type that it was first given.
    reference = defined.get(sent["name"], {}).get("propertyType") or store.reference(value_type)
    defined[sent["name"]] = sent | {"propertyType": reference}
    doc = entity_type.doc | {"customProperties": [defined[name] for name in sorted(defined)]}
    return written(call, entity_type, update(store, entity_type, doc, WriteContext(call.subject, is_put=True)))
