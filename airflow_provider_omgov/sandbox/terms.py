"""Glossary terms: renaming or moving one, and applying one that is not approved."""

from airflow_provider_omgov.sandbox import labels, names, releases
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore


def patched_parent(store: EntityStore, term: EntityRecord, doc: Json) -> EntityRecord:
    """Return the term or glossary under which a patched term asks to be."""
    glossary = store.get("glossary", doc["glossary"]["id"])
    parent = store.get("glossaryTerm", doc["parent"]["id"]) if doc.get("parent") else glossary
    if glossary not in (above := [parent, *parent.ancestors()]):
        raise BadRequest(f"Invalid hierarchy - parent [{parent.fqn}] does not belong to glossary[{glossary.fqn}]")
    if term in above:
        raise BadRequest(f"Can't move Glossary term {term.fqn} to its child Glossary term {parent.fqn}")
    for other in store.ending_like("glossaryTerm", names.join(parent.fqn, doc["name"])):
        is_namesake = other is not term and other.name.lower() == doc["name"].lower() and glossary in other.ancestors()
        if is_namesake and doc["name"] != term.name:
            raise BadRequest(f"A term with the name '{doc['name']}' already exists in '{glossary.name}' glossary.")
    return parent


def take_unapproved(store: EntityStore, entity: EntityRecord, doc: Json) -> None:
    """Refuse each term that a write newly applies and that is not approved, or take it out and hold it."""
    if not (releases.UNAPPROVED_TERMS_REFUSED.applies() or releases.UNAPPROVED_TERMS_HELD.applies()):
        return
    for target in labels.targets(entity.kind, doc):
        fqn = target["fullyQualifiedName"]
        for label in labels.missing_from(entity.labels.get(fqn, []), target.get("tags", [])):
            term = store.find("glossaryTerm", label["tagFQN"]) if label["source"] == "Glossary" else None
            if term and term.doc.get("entityStatus", "Approved") != "Approved":
                if releases.UNAPPROVED_TERMS_REFUSED.applies():
                    raise BadRequest(f"Only Approved glossary terms can be applied: {term.fqn}")
                target["tags"] = labels.missing_from([label], target["tags"])
                term.attached.setdefault("held", []).append((entity, fqn, label))


def release_held(term: EntityRecord) -> None:
    """Show an approved term's held labels, and drop a rejected one's. Here the assets get no new version."""
    status = term.doc.get("entityStatus")
    for entity, target, label in term.attached.pop("held", ()) if status in ("Approved", "Rejected") else ():
        if status == "Approved":
            labels.add(entity, target, [label | {"tagFQN": term.fqn}])
