"""The differences that the server notices between two states of an entity. What it does not notice it may not store."""

import json
from typing import Any

from airflow_provider_omgov.sandbox import columns, labels, releases
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json

_NOT_COMPARED = {"version", "updatedAt", "updatedBy", "changeDescription", "fullyQualifiedName", "tags"}
_COMMON = {"description", "displayName", "owners", "extension", "domains", "experts", "reviewers", "style", "lifeCycle"}
# A column's position, case, `dataTypeDisplay` and `ordinalPosition` are not among these.
_COLUMN_FIELDS = ("description", "displayName", "dataLength", "precision", "scale", "constraint", "extension")
_TASK_FIELDS = ("owners",)


class Changes:
    """The change description of one update, and the labels and columns that it adds or removes."""

    def __init__(self, kind: EntityType, old: Json, new: Json, *, shallow: bool = False) -> None:
        self.fields: dict[str, list[Json]] = {"fieldsAdded": [], "fieldsUpdated": [], "fieldsDeleted": []}
        self.labels_added: list[tuple[str, list[Json]]] = []
        self.labels_removed: list[tuple[str, list[Json]]] = []
        self.columns_removed: set[str] = set()
        self.columns_recased: dict[str, str] = {}
        self.is_breaking = False

        compared = (old.keys() | new.keys()) - _NOT_COMPARED - {*kind.unnoticed, *kind.parts[:1]}
        if releases.DEFINITION_UNNOTICED.applies():
            compared -= {"schemaDefinition"}
        for name in sorted(compared & _COMMON if shallow else compared):
            self._compare(name, old.get(name), new.get(name))
        self._compare_labels("tags", old, new)
        if len(kind.parts) > 1 and not shallow:
            holder, listed = kind.parts
            self._compare(holder, *(doc.get(holder, {}) | {listed: None} for doc in (old, new)))
        if kind.parts and not shallow:
            self._compare_columns(".".join(kind.parts), columns.of(kind, old), columns.of(kind, new))

    def __bool__(self) -> bool:
        return any(self.fields.values())

    def _compare(self, name: str, old: Any, new: Any) -> None:
        values = {
            side: json.dumps(value) if isinstance(value, dict | list) else value
            for side, value in (("oldValue", old), ("newValue", new))
            if value not in (None, [])
        }
        if values and old != new:
            how = "Updated" if len(values) == 2 else "Added" if "newValue" in values else "Deleted"
            self.fields[f"fields{how}"].append({"name": name, **values})

    def _compare_labels(self, name: str, old: Json, new: Json) -> None:
        before, after = old.get("tags", []), new.get("tags", [])
        # Written under the old name, so that a column whose case changes never gets to see them.
        target = old["fullyQualifiedName"]
        if added := labels.missing_from(before, after):
            self._compare(name, None, added)
            self.labels_added.append((target, added))
        if removed := labels.missing_from(after, before):
            self._compare(name, removed, None)
            self.labels_removed.append((target, removed))

    def _compare_columns(self, name: str, old: list[Json], new: list[Json]) -> None:
        before = {columns.identity(column): column for column in reversed(old)}
        after = {columns.identity(column) for column in new}
        removed = [column for column in old if columns.identity(column) not in after]
        added = [column for column in new if columns.identity(column) not in before]
        self._compare(name, removed, None)
        self._compare(name, None, added)
        # Neither step descends: the labels on the children of a new column are not stored.
        self.columns_removed |= {column["fullyQualifiedName"] for column in removed}
        self.labels_added += [(column["fullyQualifiedName"], column.get("tags", [])) for column in added]
        self.is_breaking |= bool(removed)
        for column in new:
            if stored := before.get(columns.identity(column)):
                self._compare_column(f"{name}.{column['name']}", stored, column)

    def _compare_column(self, name: str, old: Json, new: Json) -> None:
        if old["fullyQualifiedName"] != new["fullyQualifiedName"]:
            self.columns_recased[old["fullyQualifiedName"]] = new["fullyQualifiedName"]
        for field in (*_COLUMN_FIELDS, *_TASK_FIELDS):
            self._compare(f"{name}.{field}", old.get(field), new.get(field))
        self.is_breaking |= any(new.get(size, 0) < old.get(size, 0) for size in ("dataLength", "precision", "scale"))
        self._compare_labels(f"{name}.tags", old, new)
        if "children" in old and "children" in new:
            self._compare_columns(name, old["children"], new["children"])
