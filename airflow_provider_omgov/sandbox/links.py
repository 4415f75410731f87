"""References between entities."""

from typing import Any

from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType, Link
from airflow_provider_omgov.sandbox.sdk import V2, Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

_IN_REFERENCE = ("name", "fullyQualifiedName", "description", "displayName", "deleted")


def reference(store: EntityStore, entity: EntityRecord) -> Json:
    about = {name: entity.doc[name] for name in _IN_REFERENCE if name in entity.doc}
    return {"id": entity.id, "type": entity.kind.name, **about, "href": href(store, entity)}


def href(store: EntityStore, entity: EntityRecord) -> str:
    return f"{store.url}/api/v1/{entity.kind.path}/{entity.id}"


def resolve(store: EntityStore, kind: EntityType, doc: Json) -> None:
    """Replace the names and references in a request, or in a patched entity, with ids."""
    for name, link in kind.links.items():
        sent = doc.get(name, [])
        sent = sent if isinstance(sent, list) else [sent]
        own = [item for item in sent if not (isinstance(item, dict) and item.get("inherited"))]
        doc[name] = sorted({_target(store, name, link, item).id for item in own})


def _target(store: EntityStore, name: str, link: Link, item: Any) -> EntityRecord:
    if isinstance(item, str):
        return store.get(link.to[0], item) if link.by_id else store.get_by_name(link.to[0], item)
    item = item.get("term", item)
    if item["type"] not in link.to:
        raise BadRequest(f"Invalid entity type {item['type']} in {name}")
    return store.get(item["type"], item["id"])


def holder(store: EntityStore, entity: EntityRecord, doc: Json, name: str) -> Json:
    """Return the document that decides a link: the entity's own, or the nearest one that it inherits from."""
    if store.linked(doc, name) or name not in entity.kind.inherits or not entity.parent:
        return doc
    return holder(store, entity.parent, entity.parent.doc, name)


def effective(store: EntityStore, entity: EntityRecord, name: str) -> list[EntityRecord]:
    return store.linked(holder(store, entity, entity.doc, name), name)


def rendered(store: EntityStore, entity: EntityRecord, doc: Json, name: str) -> Any:
    source = holder(store, entity, doc, name)
    mark = {} if source is doc else {"inherited": True}
    found = [reference(store, other) | mark for other in store.linked(source, name)]
    if name == "relatedTerms" and V2:
        return [{"relationType": "relatedTo", "term": term} for term in found]
    return next(iter(found), None) if entity.kind.links[name].single else found


def mirror(store: EntityStore, entity: EntityRecord, before: Json) -> None:
    """Bring the other side of two-way links in step. That side gets no new version."""
    for name, link in entity.kind.links.items():
        if link.inverse:
            old, new = set(before.get(name, ())), set(entity.doc.get(name, ()))
            for id in (old ^ new) & store.by_id.keys():
                other = store.by_id[id]
                rest = set(other.doc.get(link.inverse, ())) - {entity.id}
                other.doc = other.doc | {link.inverse: sorted(rest | {entity.id} if id in new else rest)}


def teams_above(store: EntityStore, teams: list[EntityRecord]) -> list[EntityRecord]:
    """Return some teams and all their ancestors."""
    found = list(teams)
    for team in found:
        found += [parent for parent in store.linked(team.doc, "parents") if parent not in found]
    return found


def teams_of(store: EntityStore, user: EntityRecord) -> list[EntityRecord]:
    """Return a user's own teams. Someone in none is in the organization."""
    return store.linked(user.doc, "teams") or [store.get_by_name("team", "Organization")]


def inherited_roles(store: EntityStore, entity: EntityRecord) -> list[EntityRecord]:
    if entity.doc.get("isBot"):
        return []
    teams = teams_of(store, entity) if entity.kind.name == "user" else store.linked(entity.doc, "parents")
    roles = (role for team in teams_above(store, teams) for role in store.linked(team.doc, "defaultRoles"))
    return list(dict.fromkeys(roles))
