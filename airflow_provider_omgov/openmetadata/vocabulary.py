"""Classification tags, glossary terms, domains and data products."""

from functools import cache
from typing import Any, NamedTuple

from pydantic import Field

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata import names, releases
from airflow_provider_omgov.openmetadata.descriptions import storable
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.wire import Entity, Ref
from airflow_provider_omgov.spec.names import DEFINED_DESCRIPTION

# For each source of labels: the route of its roots, then of its members.
_ROUTES = {"Classification": ("/classifications", "/tags"), "Glossary": ("/glossaries", "/glossaryTerms")}
_CORRECT_OR_CREATE = "correct the name, or create it. Nothing was written."
_CERTIFICATION = "Certification."


class DataProduct(Entity):
    fqn: str = Field(alias="fullyQualifiedName")
    domains: list[Ref] = []

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type="dataProduct", name=self.name, fully_qualified_name=self.fqn)

    @property
    def domain_names(self) -> set[str]:
        return {it.fully_qualified_name or "" for it in self.domains}


class TermStatus(NamedTuple):
    id: str
    fqn: str
    is_approved: bool
    tags: tuple[str, ...]


class Vocabulary:
    def __init__(self, http: Http) -> None:
        self._http = http
        self._is_exclusive = cache(self._read_is_exclusive)
        self._named = cache(self._read_named)
        self.label = cache(self._read_label)
        self.exists = cache(self._read_exists)
        self.implied_by = cache(self._read_implied_by)
        self._status = cache(self._read_status)

    def forget(self) -> None:
        """Ask again what exists, what is exclusive and what terms bring, as the run may define more."""
        self.label.cache_clear()
        self.exists.cache_clear()
        self.implied_by.cache_clear()
        self._is_exclusive.cache_clear()
        self._status.cache_clear()

    def find(self, tag: str) -> Label | None:
        for source, (_, members) in _ROUTES.items():
            if found := self._http.find(f"{members}/name/{segment(tag)}"):
                if found.get("disabled"):
                    raise ConfigurationError(f'The tag "{tag}" is disabled in OpenMetadata; enable it there.')
                return Label.automated(found["fullyQualifiedName"], source)
        return None

    def _read_label(self, tag: str) -> Label:
        """The label of a tag or term that a DAG names. It fails on one that is missing, or that cannot be a label."""
        found = self.find(tag)
        if not found or found.source == "Classification":
            _check_not_certification(tag)
        if found:
            return found
        known = (item["fullyQualifiedName"] for _, members in _ROUTES.values() for item in self._http.pages(members))
        raise ConfigurationError(
            f'OpenMetadata has no tag or glossary term "{tag}"{did_you_mean(tag, known)}; {_CORRECT_OR_CREATE}'
        )

    def derive(self, asset: Asset) -> None:
        """Show the tags that the server will derive from the terms that jobs have put on an asset."""
        for part in asset.parts().values():
            terms = (it.tag for it in part.tags if it.source == "Glossary" and it.is_automated)
            for tag in sorted({tag for term in terms for tag in self.implied_by(term)} - part.tag_names):
                part.tags.append(Label.automated(tag).model_copy(update={"label_type": "Derived"}))

    def inherited_by(self, asset: Asset) -> list[Label]:
        """The labels that an asset shows only because a parent has them. Unlike a term's, they give way to its own."""
        derived = [it for it in asset.tags if it.is_derived]
        if not (derived and self._http.has(releases.INHERITED_TAGS)):
            return []
        implied = {tag for it in asset.own_labels if it.source == "Glossary" for tag in self.implied_by(it.tag)}
        return [it for it in derived if it.tag not in implied]

    def status_of(self, term: Label) -> TermStatus | None:
        """None if the term does not exist. One that a label waits for is found even if it has been renamed."""
        return self._status(term.waiting_for or f"name/{segment(term.tag)}")

    def certification(self, name: str) -> Label:
        """The label of a certification, such as `Gold`."""
        if found := self.find(tag := _CERTIFICATION + name.removeprefix(_CERTIFICATION)):
            return found
        known = (it["name"] for it in self._http.pages("/tags", parent=_CERTIFICATION.rstrip(".")))
        raise ConfigurationError(
            f'OpenMetadata has no certification "{tag}"{did_you_mean(name, known)}; {_CORRECT_OR_CREATE}'
        )

    def domain(self, name: str) -> Ref:
        found = self._named("/domains", "domain", name)
        return Ref(id=found["id"], type="domain", name=found["name"], fully_qualified_name=found["fullyQualifiedName"])

    def data_product(self, name: str) -> DataProduct:
        return DataProduct.model_validate(self._named("/dataProducts", "data product", name, fields="domains"))

    def _read_named(self, route: str, called: str, name: str, **params: str) -> dict[str, Any]:
        if found := self._http.find(f"{route}/name/{segment(name)}", **params):
            return found
        hint = did_you_mean(name, (it["fullyQualifiedName"] for it in self._http.pages(route)))
        raise ConfigurationError(f'OpenMetadata has no {called} "{name}"{hint}; {_CORRECT_OR_CREATE}')

    def excludes(self, one: Label, other: Label) -> bool:
        """Whether the server refuses the two on one asset or column."""
        parent = names.split(one.tag)[:-1]
        siblings = one.tag != other.tag and one.source == other.source and parent == names.split(other.tag)[:-1]
        return siblings and self._is_exclusive(one.source, parent)

    def define(self, tag: str, description: str) -> None:
        """Make a tag and whatever of its parents is missing. What exists stays as it is."""
        classification, *path = names.split(tag)
        self._http.create("/classifications", {"name": classification, "description": DEFINED_DESCRIPTION})
        for depth, name in enumerate(path):
            parent = {"parent": names.join(classification, *path[:depth])} if depth else {}
            body = {"name": name, "classification": names.join(classification), "description": storable(description)}
            self._http.create("/tags", body | parent)

    def _read_implied_by(self, term: str) -> set[str]:
        """The tags that a glossary term brings with it."""
        found = self._http.find(f"/glossaryTerms/name/{segment(term)}", fields="tags") or {}
        return {label["tagFQN"] for label in found.get("tags") or ()}

    def _read_status(self, path: str) -> TermStatus | None:
        if not (found := self._http.find(f"/glossaryTerms/{path}", fields="tags")):
            return None
        tags = tuple(label["tagFQN"] for label in found.get("tags") or ())
        return TermStatus(
            found["id"], found["fullyQualifiedName"], found.get("entityStatus") in (None, "Approved"), tags
        )

    def _read_exists(self, tag: str) -> bool:
        """Whether a tag or term has this name, even a disabled one."""
        return any(self._http.find(f"{members}/name/{segment(tag)}") for _, members in _ROUTES.values())

    def _read_is_exclusive(self, source: str, parent: tuple[str, ...]) -> bool:
        route = _ROUTES[source][len(parent) > 1]
        found = self._http.find(f"{route}/name/{segment(names.join(*parent))}")  # it may be about to be defined
        return bool(found and found.get("mutuallyExclusive"))


def check_definable(tag: str) -> None:
    parts = names.split(tag)
    if len(parts) < 2 or names.join(*parts) != tag or any(names.entity_name(part) != part for part in parts):
        raise ConfigurationError(f'"{tag}" cannot name a tag; write it as Classification.Tag, without ::, > or quotes.')
    _check_not_certification(tag)


def _check_not_certification(tag: str) -> None:
    if tag.startswith(_CERTIFICATION):
        raise ConfigurationError(
            f'"{tag}" is a certification, which OpenMetadata keeps apart from tags, so as a tag it would do nothing; '
            "give it as a certification instead. Nothing was written."
        )
