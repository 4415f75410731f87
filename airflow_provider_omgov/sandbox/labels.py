"""Tag labels: checking them, storing them and describing them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone

from airflow_provider_omgov.sandbox import columns
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

SOURCES = {"Classification": "tag", "Glossary": "glossaryTerm"}
_STORED = ("tagFQN", "source", "labelType", "state", "reason", "metadata", "appliedBy")


def key(label: Json) -> tuple[str, str]:
    """Return a label's identity. A change to anything else, such as `reason` or `state`, is not stored."""
    return label["tagFQN"], label["source"]


def missing_from(these: list[Json], wanted: list[Json]) -> list[Json]:
    """Return the wanted labels that are not among these."""
    present = {key(label) for label in these}
    return [label for label in wanted if key(label) not in present]


def targets(kind: EntityType, doc: Json) -> list[Json]:
    return [doc, *columns.walk(columns.of(kind, doc))]


def relabelled(kind: EntityType, doc: Json, labels_of: Callable[[Json], list[Json]]) -> Json:
    """Return a copy of a document with new `tags` on it and on every column."""
    copy = columns.rewritten(kind, doc, lambda column: column | {"tags": labels_of(column)})
    if "tags" in kind.properties:
        copy["tags"] = labels_of(doc)
    return copy


def labelled(entity: EntityRecord) -> Json:
    """Return the stored document with its stored labels."""
    return relabelled(entity.kind, entity.doc, lambda target: entity.labels.get(target["fullyQualifiedName"], []))


def unlabelled(kind: EntityType, doc: Json) -> Json:
    def strip(target: Json) -> Json:
        return {name: value for name, value in target.items() if name != "tags"}

    return strip(columns.rewritten(kind, doc, strip))


def check(store: EntityStore, labels: list[Json]) -> None:
    """Check every label of a write, even those that it leaves as they were."""
    for label in labels:
        store.get_by_name(SOURCES[label["source"]], label["tagFQN"])
    check_exclusive(store, labels)


def check_exclusive(store: EntityStore, labels: list[Json]) -> None:
    chosen: dict[EntityRecord, EntityRecord] = {}
    for label in with_derived(store, labels):
        tag = store.find(SOURCES[label["source"]], label["tagFQN"])
        if tag and tag.parent and tag.parent.doc["mutuallyExclusive"] and chosen.setdefault(tag.parent, tag) is not tag:
            raise BadRequest(
                f"Tag labels {tag.fqn} and {chosen[tag.parent].fqn} are mutually exclusive "
                "and can't be assigned together"
            )


def is_disabled(tag: EntityRecord) -> bool:
    return any(entity.doc.get("disabled") for entity in (tag, *tag.ancestors()))


def add(entity: EntityRecord, target: str, labels: list[Json], applied_by: str | None = None) -> None:
    for label in labels:
        present = entity.labels.get(target, [])
        if missing_from(present, [label]):
            stored = {name: label[name] for name in _STORED if name in label}
            stored["appliedAt"] = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            entity.labels[target] = [*present, stored | ({"appliedBy": applied_by} if applied_by else {})]


def remove(entity: EntityRecord, target: str, labels: list[Json]) -> None:
    entity.labels[target] = missing_from(labels, entity.labels.get(target, []))


def with_derived(store: EntityStore, labels: list[Json]) -> list[Json]:
    """Add the tags that glossary terms bring along."""
    found = list(labels)
    for label in labels:
        if label["source"] == "Glossary" and (term := store.find("glossaryTerm", label["tagFQN"])):
            found += [own | {"labelType": "Derived"} for own in missing_from(found, term.labels.get(term.fqn, []))]
    return sorted(found, key=key)


def inherited(store: EntityStore, entity: EntityRecord, own: list[Json]) -> list[Json]:
    """Return the labels that an asset takes from its parents, but for those that it has or that its own exclude."""
    above = list(entity.ancestors()) if store.inherits_tags else []
    shown = with_derived(store, own)
    found: list[Json] = []
    for parent in above if above and above[-1].kind.name.endswith("Service") else ():
        for label in with_derived(store, parent.labels.get(parent.fqn, [])):
            with suppress(BadRequest):
                check_exclusive(store, [*shown, *found, label])
                found += missing_from([*shown, *found], [label | {"labelType": "Derived"}])
    return found


def described(store: EntityStore, labels: list[Json]) -> list[Json]:
    def describe(label: Json) -> Json:
        tag = store.find(SOURCES[label["source"]], label["tagFQN"])
        doc = tag.doc if tag else {}
        return label | {name: doc[name] for name in ("name", "displayName", "description", "style") if name in doc}

    return [describe(label) for label in with_derived(store, labels)] if labels else []


def follow(store: EntityStore, tag: EntityRecord, new_fqn: str | None) -> None:
    """Move every label of a tag or term to its new name, or drop them all if it has none."""
    for entity in store.by_id.values():
        for target, labels in entity.labels.items():
            kept = [old for old in labels if (old["tagFQN"], SOURCES[old["source"]]) != (tag.fqn, tag.kind.name)]
            if len(kept) < len(labels):
                moved = [old | {"tagFQN": new_fqn} for old in missing_from(kept, labels)] if new_fqn else []
                entity.labels[target] = kept + moved
