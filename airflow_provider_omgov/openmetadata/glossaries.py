"""Glossaries and their terms."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from airflow_provider_omgov.openmetadata import names, releases
from airflow_provider_omgov.openmetadata.descriptions import storable
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.errors import ServerError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.patch import Operation, add, difference, expect, patch_carefully, remove
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.openmetadata.state import PROPERTY
from airflow_provider_omgov.openmetadata.wire import Ref, Wire, edited

STATUSES = ("Draft", "In Review", "Approved", "Deprecated", "Rejected", "Unprocessed")
_KIND = KINDS["glossaryTerm"]


class Reference(Wire):
    name: str | None = None
    endpoint: str | None = None


class TermRelation(Wire):
    fqn: str
    type: str = "relatedTo"


class Term(Asset):
    parent: Ref | None = None
    synonyms: list[str] = []
    references: list[Reference] = []
    relations: list[TermRelation] = []
    reviewers: list[Ref] = []
    entity_status: str | None = None
    color: str | None = None
    icon: str | None = None
    style: dict[str, Any] = {}

    @classmethod
    def read(cls, reply: dict[str, Any]) -> "Term":
        style = reply.get("style") or {}
        relations = [  # 1.13 wraps each related term, to give the relation a type
            {"fqn": it.get("term", it)["fullyQualifiedName"], "type": it.get("relationType", "relatedTo")}
            for it in reply.get("relatedTerms") or ()
        ]
        more = {"relations": relations, "color": style.get("color"), "icon": style.get("iconURL")}
        return cls.from_reply("glossaryTerm", reply | more)


class Glossaries:
    def __init__(self, http: Http, properties: Properties) -> None:
        self._http, self._properties = http, properties

    def terms(self, glossary: str) -> list[Term] | None:
        """List a glossary's terms. None if there is no such glossary."""
        if not (found := self._http.find(f"/glossaries/name/{segment(names.join(glossary))}")):
            return None
        return [Term.read(it) for it in self._http.pages(_KIND.route, glossary=found["id"], fields=_KIND.fields)]

    def everywhere(self) -> Iterator[Term]:
        """The terms of all glossaries that hold notes of this provider."""
        replies = self._http.pages(_KIND.route, fields=_KIND.fields)
        return (Term.read(it) for it in replies if PROPERTY in (it.get("extension") or ()))

    def read(self, fqn: str) -> Term:
        return Term.read(self._http.get(f"{_KIND.route}/name/{segment(fqn)}", fields=_KIND.fields))

    def was_created_by_import(self, term: Term) -> bool:
        """Whether the term's first version is an import's.

        That has our notes of its texts. If the row had no text, it has a bot as its author, and no description.
        """
        versions = self._http.get(f"{_KIND.route}/{term.id}/versions")["versions"]
        first = min(map(json.loads, versions), key=lambda it: it["version"])
        if PROPERTY in (first.get("extension") or ()):
            return True
        author = not first.get("description") and self._http.find(
            f"/users/name/{segment(names.join(first['updatedBy']))}"
        )
        return bool(author and author.get("isBot"))

    def create_glossary(self, name: str) -> None:
        self._http.create("/glossaries", {"name": name, "description": "Imported by Airflow."})

    def create(self, term: Term) -> Term | None:
        """Create a term with its texts and properties, and return it, or None if somebody else just has.

        The rest may refer to terms that come later.
        """
        glossary, *parents, _ = names.split(term.fqn)
        request = {"glossary": names.join(glossary), "name": term.name, "description": storable(term.description or "")}
        parent = names.join(glossary, *parents) if parents else None
        self._properties.make_room_for_state(term)
        more = {"displayName": term.display_name, "parent": parent, "extension": term.properties}
        more |= term.model_dump(by_alias=True, exclude_defaults=True, include={"synonyms", "references"})
        try:
            reply = self._http.create(_KIND.route, request | {field: value for field, value in more.items() if value})
        except ServerError as error:  # a term that exists is refused with 400, where other entities get 409
            if error.status != 400 or not self._http.find(f"{_KIND.route}/name/{segment(term.fqn)}"):
                raise
            return None
        return Term.read(reply) if reply else None

    def update(self, term: Term, edit: Callable[[Term], object], created: Term | None = None) -> None:
        """Write what an edit changes in the term as it is now, but for its display name. A new FQN moves it.

        `created` is the reply to its creation. If the edit leaves that as it is, nothing is asked of the server.
        """

        def plan(current: Term) -> list[Operation]:
            self._properties.make_room_for_state(draft := edited(current, edit))
            return [*difference(current, draft), *self._own_fields(current, draft), *self._place(current, draft)]

        if created is None or edited(created, edit).as_json() != created.as_json():
            patch_carefully(self._http, _KIND.route, self._reread(term), plan, lambda: self._reread(term))

    def set_display_name(self, term: Term, edit: Callable[[Term], object]) -> None:
        """Write a display name and its notes. A patch with anything else would get past a policy that forbids it."""
        self._properties.make_room_for_state(draft := edited(term := self._reread(term), edit))
        if (name := draft.display_name) != term.display_name:
            change = remove("/displayName") if name is None else add("/displayName", name)
            self._http.patch(f"{_KIND.route}/{term.id}", [change, *difference(term, draft)])

    def _reread(self, term: Term) -> Term:
        """The term as it is now, wherever it has been moved."""
        if not term.id:
            return self.read(term.fqn)
        return Term.read(self._http.get(f"{_KIND.route}/{term.id}", fields=_KIND.fields))

    def _place(self, before: Term, after: Term) -> Iterator[Operation]:
        old, new = names.split(before.fqn), names.split(after.fqn)
        if old[-1] != new[-1]:
            yield add("/name", after.name)
        if old[1:-1] != new[1:-1] or (old[0] != new[0] and new[1:-1]):
            yield add("/parent", self.read(names.parent(after.fqn)).ref.as_json()) if new[1:-1] else remove("/parent")
        if old[0] != new[0]:
            glossary = self._http.get(f"/glossaries/name/{segment(names.join(new[0]))}")
            yield add("/glossary", {"id": glossary["id"], "type": "glossary"})

    def _own_fields(self, before: Term, after: Term) -> Iterator[Operation]:
        if before.synonyms != after.synonyms:
            yield add("/synonyms", after.synonyms)
        if before.references != after.references:
            yield add("/references", [reference.as_json() for reference in after.references])
        if own(before.reviewers) != own(after.reviewers):
            yield add("/reviewers", [reviewer.bare() for reviewer in own(after.reviewers)])
        if before.entity_status != after.entity_status:
            yield add("/entityStatus", after.entity_status)
        if (before.color, before.icon) != (after.color, after.icon):
            style = {**after.style, "color": after.color, "iconURL": after.icon}
            yield add("/style", {name: value for name, value in style.items() if value})
        # One by one: a relation made from its other end gives this term no new version.
        typed = self._http.has(releases.TYPED_RELATED_TERMS)
        for index, relation in reversed(list(enumerate(before.relations))):
            if relation not in after.relations:
                at = f"/relatedTerms/{index}"
                yield expect(f"{at}{'/term' * typed}/fullyQualifiedName", relation.fqn)
                yield remove(at)
        for relation in after.relations:
            if relation not in before.relations:
                ref = self.read(relation.fqn).ref.as_json()
                yield add("/relatedTerms/-", {"relationType": relation.type, "term": ref} if typed else ref)
