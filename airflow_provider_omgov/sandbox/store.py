"""The entities in memory, the indexes that find them, and the links between them."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import names
from airflow_provider_omgov.sandbox.errors import BadRequest, NotFound
from airflow_provider_omgov.sandbox.kinds import EntityType, named
from airflow_provider_omgov.sandbox.replicas import Replicas
from airflow_provider_omgov.sandbox.sdk import Json

_IN_REFERENCE = ("name", "fullyQualifiedName", "description", "displayName", "deleted")
_INCLUDED = {"non-deleted": (False,), "deleted": (True,), "all": (False, True)}


@dataclass(eq=False)
class EntityRecord:
    kind: EntityType
    doc: Json  # replaced, never edited, so that replies and old versions can share its parts
    parent: "EntityRecord | None" = None
    children: dict[str, "EntityRecord"] = field(default_factory=dict)
    # The server keeps labels apart from the entity, under the name of what they are on. Many quirks follow from that.
    labels: dict[str, list[Json]] = field(default_factory=dict)
    history: list[Json] = field(default_factory=list)
    attached: dict[str, Any] = field(default_factory=dict)  # what has no version: samples, time series, credentials
    last_write: int = 0

    @property
    def id(self) -> str:
        return self.doc["id"]

    @property
    def name(self) -> str:
        return self.doc["name"]

    @property
    def fqn(self) -> str:
        return self.doc["fullyQualifiedName"]

    @property
    def deleted(self) -> bool:
        return self.doc.get("deleted", False)

    def tick(self) -> int:
        """Return the time of a write. No two are equal, as the real server never manages two in a millisecond."""
        self.last_write = max(now(), self.last_write + 1)
        return self.last_write

    def ancestors(self) -> Iterator["EntityRecord"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def descendants(self) -> Iterator["EntityRecord"]:
        for child in self.children.values():
            yield child
            yield from child.descendants()


def included(include: str) -> tuple[bool, ...]:
    """Return the values of `deleted` that an `include` parameter lets through."""
    if include not in _INCLUDED:
        raise BadRequest(f"query param include must be one of {list(_INCLUDED)}")
    return _INCLUDED[include]


def sort_key(entity: EntityRecord) -> tuple[str, str]:
    return entity.name, entity.id


class EntityStore:
    def __init__(self, url: str) -> None:
        self.url = url
        self.replicas = Replicas()
        self.signing_key = secrets.token_hex(32)
        self.search_settings: Json = {"globalSettings": {"enableAccessControl": False}}
        self.inherits_tags = False
        self.by_id: dict[str, EntityRecord] = {}
        self.by_name: dict[str, dict[str, EntityRecord]] = defaultdict(dict)
        self._by_ending: dict[tuple[str, str], set[EntityRecord]] = defaultdict(set)
        # Each edge's details, under both of its ends.
        self.downstream: dict[str, dict[str, Json]] = defaultdict(dict)
        self.upstream: dict[str, dict[str, Json]] = defaultdict(dict)
        self._listings: dict[str, dict[EntityRecord | None, list[EntityRecord]]] = defaultdict(dict)

    def add(self, entity: EntityRecord) -> None:
        self.by_id[entity.id] = self.by_name[entity.kind.name][entity.fqn] = entity
        self.ending_like(entity.kind.name, entity.fqn).add(entity)
        if entity.parent:
            entity.parent.children[entity.id] = entity
        self._listings[entity.kind.name].clear()

    def remove(self, entity: EntityRecord) -> None:
        del self.by_id[entity.id], self.by_name[entity.kind.name][entity.fqn]
        self.ending_like(entity.kind.name, entity.fqn).remove(entity)
        if entity.parent:
            del entity.parent.children[entity.id]
        self._listings[entity.kind.name].clear()

    def get(self, kind: str, id: str, include: str = "non-deleted") -> EntityRecord:
        entity = self.by_id.get(id)
        if not entity or entity.kind is not named(kind) or entity.deleted not in included(include):
            raise NotFound(f"{kind} instance for {id} not found")
        return entity

    def find(self, kind: str, fqn: str) -> EntityRecord | None:
        """Look a name up, deleted or not."""
        if kind == "user":
            fqn = fqn.lower()
        # The name of something without a parent may come unquoted.
        nested = named(kind).parents or kind in ("testCase", "testSuite", "dataContract")
        return self.by_name[kind].get(names.normalise(fqn) if nested else names.quote(fqn))

    def ending_like(self, kind: str, fqn: str) -> set[EntityRecord]:
        """Return the entities whose FQN is the same after its last dot, in any case."""
        return self._by_ending[kind, fqn.rpartition(".")[2].lower()]

    def get_by_name(self, kind: str, fqn: str, include: str = "non-deleted") -> EntityRecord:
        entity = self.find(kind, fqn)
        if not entity or entity.deleted not in included(include):
            raise NotFound(f"{kind} instance for {fqn} not found")
        return entity

    def linked(self, doc: Json, link: str) -> list[EntityRecord]:
        """Return the live entities that a stored link names."""
        found = (self.by_id.get(id) for id in doc.get(link, ()))
        return sorted((entity for entity in found if entity and not entity.deleted), key=sort_key)

    def reference(self, entity: EntityRecord) -> Json:
        about = {name: entity.doc[name] for name in _IN_REFERENCE if name in entity.doc}
        return {"id": entity.id, "type": entity.kind.name, **about, "href": self.href(entity)}

    def href(self, entity: EntityRecord) -> str:
        return f"{self.url}/api/v1/{entity.kind.path}/{entity.id}"

    def holder(self, entity: EntityRecord, doc: Json, name: str) -> Json:
        """Return the document that decides a link: the entity's own, or the nearest one that it inherits from."""
        if self.linked(doc, name) or name not in entity.kind.inherits or not entity.parent:
            return doc
        return self.holder(entity.parent, entity.parent.doc, name)

    def effective(self, entity: EntityRecord, name: str) -> list[EntityRecord]:
        return self.linked(self.holder(entity, entity.doc, name), name)

    def mirror(self, entity: EntityRecord, before: Json) -> None:
        """Bring the other side of two-way links in step. That side gets no new version."""
        for name, link in entity.kind.links.items():
            if link.inverse:
                old, new = set(before.get(name, ())), set(entity.doc.get(name, ()))
                for id in (old ^ new) & self.by_id.keys():
                    other = self.by_id[id]
                    rest = set(other.doc.get(link.inverse, ())) - {entity.id}
                    other.doc = other.doc | {link.inverse: sorted(rest | {entity.id} if id in new else rest)}

    def teams_above(self, teams: list[EntityRecord]) -> list[EntityRecord]:
        """Return some teams and all their ancestors."""
        found = list(teams)
        for team in found:
            found += [parent for parent in self.linked(team.doc, "parents") if parent not in found]
        return found

    def teams_of(self, user: EntityRecord) -> list[EntityRecord]:
        """Return a user's own teams. Someone in none is in the organization."""
        return self.linked(user.doc, "teams") or [self.get_by_name("team", "Organization")]

    def listing(self, kind: str, under: EntityRecord | None = None) -> list[EntityRecord]:
        """Return the entities of a kind in the server's order, sorting them once for all the pages."""
        cache = self._listings[kind]
        if under not in cache:
            found = under.descendants() if under else self.by_name[kind].values()
            cache[under] = sorted((entity for entity in found if entity.kind.name == kind), key=sort_key)
        return cache[under]

    def connect(self, source: str, target: str, details: Json) -> None:
        self.downstream[source][target] = self.upstream[target][source] = details

    def disconnect(self, source: str, target: str) -> None:
        del self.downstream[source][target], self.upstream[target][source]

    def edges(self, id: str) -> dict[tuple[str, str], Json]:
        """Return the edges into and out of an entity."""
        into = {(source, id): details for source, details in self.upstream[id].items()}
        return into | {(id, target): details for target, details in self.downstream[id].items()}
