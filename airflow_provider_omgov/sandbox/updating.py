"""Updating an entity: what is kept whatever the request says, its labels, its version, and what else follows."""

from dataclasses import dataclass

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import checks, columns, conditions, indexing, labels, names, releases, terms
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.changes import Changes
from airflow_provider_omgov.sandbox.errors import BadRequest, Conflict
from airflow_provider_omgov.sandbox.sanitizing import sanitize
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

_SESSION_MS = 10 * 60 * 1000
_STAMPS = ("version", "updatedAt", "updatedBy", "changeDescription")
_CERTIFIED_MS = 30 * 24 * 3600 * 1000
_FIXED = (*_STAMPS, "id", "provider", "mutuallyExclusive", "testCaseStatus")


@dataclass(frozen=True)
class WriteContext:
    """Who writes, and how."""

    by: Principal
    is_put: bool = False
    override: bool = False  # `overrideMetadata` of a bulk PUT
    locked: bool = False  # a PATCH with If-Match
    source: str | None = None  # `changeSource` of a PATCH

    @property
    def is_shallow(self) -> bool:
        """Whether only the fields common to all kinds are compared, as 1.12 does for a PATCH with If-Match."""
        return self.locked and releases.SHALLOW_IF_MATCH.applies()


def update(
    store: EntityStore, entity: EntityRecord, new: Json, write: WriteContext, moves_to: EntityRecord | None = None
) -> Json:
    """Store a prepared document, under another parent if one is given, and return what the reply shows of it."""
    old = labels.labelled(entity)
    sanitize(new)
    _merge(entity, old, new, write)
    _check_foreign_keys(store, entity, old, new, write)
    checks.check_properties(store, entity.kind, old, new)
    terms.take_unapproved(store, entity, new)
    changes = Changes(entity.kind, old, new, shallow=write.is_shallow)
    if moves_to:
        changes.fields["fieldsUpdated"].append({"name": "parent", "newValue": moves_to.fqn})
    if not changes:
        return new
    parent = moves_to or entity.parent
    fqn = _free_name(store, entity, parent, new["name"]) if moves_to or new["name"] != entity.name else entity.fqn

    base = entity.history.pop() if _folds_into_last(entity, write) and not moves_to else old
    if base is not old:  # both changes are replayed as one, so a column that the first retyped is retyped again
        _hand_over_descriptions(columns.of(entity.kind, base), columns.of(entity.kind, new))
    _store_labels(entity, changes, write)
    _stamp(entity, base, new, changes, write)
    entity.doc = labels.unlabelled(entity.kind, new)
    if write.is_shallow:
        entity.doc |= {name: old[name] for name in entity.kind.own_links}
    store.mirror(entity, old)
    indexing.index(entity, old, new)
    if fqn != entity.fqn:
        _move(store, entity, parent, fqn)
    if entity.kind.name == "glossaryTerm":
        terms.release_held(entity)
    if entity.kind.name == "type":
        _drop_values(store, old, new)
    if entity.kind.name == "table":
        _update_column_lineage(store, entity, changes)
        if base is not old and releases.FOLDING_UNDOES_LAST_VERSION.applies():
            # 1.12 folds versions by undoing the last one, which unlinks the columns that it added, and starting over.
            _update_column_lineage(store, entity, Changes(entity.kind, old, base))
            _update_column_lineage(store, entity, Changes(entity.kind, base, new))
    return new | {"fullyQualifiedName": fqn}


def follow_tag(store: EntityStore, tag: EntityRecord, new_fqn: str | None) -> None:
    """Update what names a tag or term, before it is renamed or, with no new name, removed."""
    labels.follow(store, tag, new_fqn)
    if releases.POLICIES_FOLLOW_TAGS.applies():  # otherwise they keep the old name, and stop matching
        conditions.follow(store, "tag", tag.fqn, new_fqn)


def _drop_values(store: EntityStore, old: Json, new: Json) -> None:
    """Take the values of a type's removed custom properties off its entities, which get no new version."""
    before, after = ({it["name"] for it in doc.get("customProperties", ())} for doc in (old, new))
    for entity in store.listing(old["name"]) if before - after else ():
        kept = {name: value for name, value in entity.doc.get("extension", {}).items() if name not in before - after}
        entity.doc = {name: value for name, value in entity.doc.items() if name != "extension"}
        entity.doc |= {"extension": kept} if kept else {}


def _merge(entity: EntityRecord, old: Json, new: Json, write: WriteContext) -> None:
    """Edit `new` into the entity that the server means to store, and `old` into what it compares that with."""
    kind = entity.kind
    _keep(old, new, *_FIXED, *(name for name, link in kind.links.items() if link.read_only))
    _merge_columns(columns.of(kind, old), columns.of(kind, new), write)
    for doc in (old, new):
        if "tableConstraints" in doc:  # so an update loses the order of a key's columns
            tidy = (key | {"columns": sorted(key.get("columns", []))} for key in doc["tableConstraints"])
            doc["tableConstraints"] = sorted(tidy, key=lambda key: (key.get("constraintType", ""), key["columns"]))
    if write.is_put:
        _merge_put(entity, old, new, write)
    else:
        _keep({}, old, *kind.lost_on_patch)
    if new.get("certification") not in (None, old.get("certification")):
        _certify(old, new)


def _certify(old: Json, new: Json) -> None:
    """Check a new certification and set its dates. Those that were sent are ignored."""
    label = new["certification"]["tagLabel"]
    if not label["tagFQN"].startswith("Certification."):
        raise BadRequest(f"Invalid Classification: {label['tagFQN']} is not valid for Certification.")
    new["certification"] = {"tagLabel": label, "appliedDate": now(), "expiryDate": now() + _CERTIFIED_MS}
    is_same = old.get("certification", {}).get("tagLabel", {}).get("tagFQN") == label["tagFQN"]
    if is_same and releases.CERTIFICATION_KEEPS_DATES.applies():
        _keep(old, new, "certification")


def _merge_put(entity: EntityRecord, old: Json, new: Json, write: WriteContext) -> None:
    kind = entity.kind
    _keep(old, new, "entityStatus", *(name for name, link in kind.links.items() if link.sticky and not new[name]))
    if "tags" in kind.properties:
        _merge_tags(old, new, write)
    if write.by.is_bot or "extension" not in new:
        _keep(old, new, "extension")
    if write.by.is_bot:
        protected = ["domains"]
        if not write.override:
            protected += ["description", "certification"]
            guarded = {"displayName": "EditDisplayName", "owners": "EditOwners"}
            if releases.BOT_PUT_OBEYS_DENIALS.applies():
                protected += [name for name, needs in guarded.items() if write.by.effect(needs, entity) == "deny"]
        _keep(old, new, *(name for name in protected if old.get(name)))


def _merge_columns(old: list[Json], new: list[Json], write: WriteContext) -> None:
    same = {columns.identity(column): column for column in reversed(old)}
    namesakes = {column["name"]: column for column in old}
    for column in new:
        if stored := same.get(columns.identity(column)):
            if write.is_put:
                _merge_tags(stored, column, write)
            if write.is_put and write.by.is_bot:
                replaced = write.override and column.get("description")
                protected = ("displayName",) if replaced else ("displayName", "description")
                _keep(stored, column, *(name for name in protected if stored.get(name)))
            _merge_columns(stored.get("children", []), column.get("children", []), write)
            continue
        if releases.NEW_COLUMNS_LOSE_PROPERTIES.applies():  # they have a store of their own, which these never reach
            column.pop("extension", None)
        if retyped := namesakes.get(column["name"]):
            carried = ("description",) if releases.RETYPING_DROPS_TAGS.applies() else ("description", "tags")
            _keep(retyped, column, *(name for name in carried if not column.get(name)))


def _hand_over_descriptions(old: list[Json], new: list[Json]) -> None:
    same, namesakes = {columns.identity(it): it for it in old}, {it["name"]: it for it in old}
    for column in new:
        if stored := same.get(columns.identity(column)):
            _hand_over_descriptions(stored.get("children", []), column.get("children", []))
        elif column["name"] in namesakes and not column.get("description"):
            _keep(namesakes[column["name"]], column, "description")


def _merge_tags(old: Json, new: Json, write: WriteContext) -> None:
    sent = new.get("tags", [])
    if not (write.override and sent):
        new["tags"] = sent + labels.missing_from(sent, old["tags"])
        labels.check_exclusive(write.by.store, new["tags"])


def _keep(old: Json, new: Json, *names: str) -> None:
    for name in names:
        if name in old:
            new[name] = old[name]
        else:
            new.pop(name, None)


def _check_foreign_keys(store: EntityStore, entity: EntityRecord, old: Json, new: Json, write: WriteContext) -> None:
    """Check the new keys. 1.12 also checks those that a patch leaves alone, and the previous version's."""
    is_left_alone = not write.is_put and old.get("tableConstraints") == new.get("tableConstraints")
    if write.is_shallow or (is_left_alone and not releases.PATCH_CHECKS_OLD_KEYS.applies()):
        return
    checks.check_foreign_keys(store, new)
    if releases.FOLDING_UNDOES_LAST_VERSION.applies() and _folds_into_last(entity, write):
        checks.check_foreign_keys(store, entity.history[-1])


def _store_labels(entity: EntityRecord, changes: Changes, write: WriteContext) -> None:
    for column in changes.columns_removed:
        entity.labels.pop(column, None)
    for target, removed in changes.labels_removed:
        labels.remove(entity, target, removed)
    for target, added in changes.labels_added:
        labels.add(entity, target, added, write.by.name)


def _stamp(entity: EntityRecord, base: Json, new: Json, changes: Changes, write: WriteContext) -> None:
    """Make `new` the version after `base`, which is the last but one if this change folds into the last."""
    at, summary = entity.tick(), dict(entity.doc.get("changeDescription", {}).get("changeSummary", {}))
    for change in changes.fields["fieldsAdded"] + changes.fields["fieldsUpdated"]:
        if change["name"] == "owners" or change["name"].endswith("description"):
            source = write.source or "Manual"
            summary[change["name"]] = {"changeSource": source, "changedBy": write.by.name, "changedAt": at}
    if base["version"] != entity.doc["version"]:
        changes = Changes(entity.kind, base, new)
    if changes:
        entity.history.append(base)
        description = changes.fields | {"previousVersion": base["version"], "changeSummary": summary}
        version = round(base["version"] + (1.0 if changes.is_breaking else 0.1), 1)
        new.update(zip(_STAMPS, (version, at, write.by.name, description), strict=True))
    else:  # this change undid the last
        del new["changeDescription"]
        new.update({name: base[name] for name in _STAMPS if name in base})


def _folds_into_last(entity: EntityRecord, write: WriteContext) -> bool:
    doc = entity.doc
    if write.is_put or write.locked or not entity.history:
        return False
    summaries = doc.get("changeDescription", {}).get("changeSummary", {}).values()
    last = max(summaries, key=lambda summary: summary["changedAt"], default=None)
    # Odd, but so the server has it: repeating the last change's source starts a new version.
    same_source = last is not None and last["changeSource"] == write.source
    return doc["updatedBy"] == write.by.name and now() - doc["updatedAt"] <= _SESSION_MS and not same_source


def _free_name(store: EntityStore, entity: EntityRecord, parent: EntityRecord | None, name: str) -> str:
    if entity.doc.get("provider") == "system":
        raise BadRequest(f"System entity [{entity.name}] of type {entity.kind.name} can not be renamed.")
    fqn = names.join(parent.fqn if parent else None, name)
    if store.find(entity.kind.name, fqn):
        raise Conflict("Entity already exists")
    return fqn


def _move(store: EntityStore, entity: EntityRecord, parent: EntityRecord | None, fqn: str) -> None:
    if entity.kind.name in labels.SOURCES.values():
        follow_tag(store, entity, fqn)
    store.remove(entity)
    entity.parent = parent
    entity.labels = {fqn: entity.labels.get(entity.fqn, [])}
    entity.doc = entity.doc | {"fullyQualifiedName": fqn}
    store.add(entity)
    for child in list(entity.children.values()):
        _move(store, child, entity, names.join(fqn, child.name))


def _update_column_lineage(store: EntityStore, table: EntityRecord, changes: Changes) -> None:
    """Drop the links of removed columns, retyped ones among them, on edges between tables."""

    def kept(fqns: list[str]) -> list[str]:
        return [changes.columns_recased.get(fqn, fqn) for fqn in fqns if fqn not in changes.columns_removed]

    for ends, details in store.edges(table.id).items():
        if any(store.by_id[end].kind is not table.kind for end in ends):
            continue
        remaining = [
            link | {"toColumn": target, "fromColumns": sources}
            for link in details["columnsLineage"]
            if (sources := kept(link["fromColumns"]))
            for target in kept([link["toColumn"]])
        ]
        if remaining != details["columnsLineage"]:
            details = details | {"columnsLineage": remaining, "updatedAt": now(), "updatedBy": table.doc["updatedBy"]}
            if releases.COLUMN_CHANGE_OVERWRITES_SQL.applies():  # with the table's definition
                details.pop("sqlQuery", None)
                if definition := table.doc.get("schemaDefinition"):
                    details["sqlQuery"] = definition
            store.connect(*ends, details)
