"""What an update keeps of the stored entity, whatever the request says."""

from dataclasses import dataclass

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import columns, labels
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.sdk import V2, Json
from airflow_provider_omgov.sandbox.store import EntityRecord

STAMPS = ("version", "updatedAt", "updatedBy", "changeDescription")
_CERTIFIED_MS = 30 * 24 * 3600 * 1000
_FIXED = (*STAMPS, "id", "provider", "mutuallyExclusive", "testCaseStatus")


@dataclass(frozen=True)
class WriteContext:
    """Who writes, and how."""

    by: Principal
    is_put: bool = False
    override: bool = False  # `overrideMetadata` of a bulk PUT
    locked: bool = False  # a PATCH with If-Match
    source: str | None = None  # `changeSource` of a PATCH

    @property
    def is_bot_put(self) -> bool:
        return self.is_put and self.by.is_bot

    @property
    def is_shallow(self) -> bool:
        """Whether only the fields common to all kinds are compared, as 1.12 does for a PATCH with If-Match."""
        return self.locked and not V2


def merge(entity: EntityRecord, old: Json, new: Json, write: WriteContext) -> None:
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
    if V2 and old.get("certification", {}).get("tagLabel", {}).get("tagFQN") == label["tagFQN"]:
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
            guarded = {"displayName": "EditDisplayName", "owners": "EditOwners"} if V2 else {}
            protected += [name for name, operation in guarded.items() if write.by.is_denied(operation, entity)]
        _keep(old, new, *(name for name in protected if old.get(name)))


def _merge_columns(old: list[Json], new: list[Json], write: WriteContext) -> None:
    same = {columns.identity(column): column for column in reversed(old)}
    namesakes = {column["name"]: column for column in old}
    for column in new:
        if stored := same.get(columns.identity(column)):
            if write.is_put:
                _merge_tags(stored, column, write)
            if write.is_bot_put:
                replaced = write.override and column.get("description")
                protected = ("displayName",) if replaced else ("displayName", "description")
                _keep(stored, column, *(name for name in protected if stored.get(name)))
            _merge_columns(stored.get("children", []), column.get("children", []), write)
            continue
        if not V2:  # a column's custom properties have a store of their own, which a new column's never reach
            column.pop("extension", None)
        if retyped := namesakes.get(column["name"]):
            carried = ("description", "tags") if V2 else ("description",)
            _keep(retyped, column, *(name for name in carried if not column.get(name)))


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
