"""The checks of a patch that renames or moves a glossary term."""

from airflow_provider_omgov.sandbox import names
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
