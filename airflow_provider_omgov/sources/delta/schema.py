"""A table's definition as `deltalake` gives it: its columns, and what keeps its rows from being read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import VARIANT, columns_of
from airflow_provider_omgov.sources.tables import ColumnSpec

MAX_DEPTH = 32
MAX_FIELDS = 20_000
_FEATURES = {  # we decode the data files, so a feature that a later deltalake accepts may still be unknown to us
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *(f"{name}{stage}" for name in ("typeWidening", "variantType", "variantShredding") for stage in ("", "-preview")),
}
_TYPES = {
    **dict.fromkeys(("byte", "short", "integer"), pa.int32()),
    **dict.fromkeys(("string", "variant"), pa.large_string()),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "binary": pa.large_binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "void": pa.null(),
}


@dataclass(frozen=True)
class SchemaField:
    """A column, a struct's field, a list's element, or a map's key or value."""

    arrow: pa.Field
    kind: str
    """Delta's name for its type."""
    physical_name: str
    id: int | None
    children: tuple["SchemaField", ...]

    @property
    def is_supported(self) -> bool:
        return self.kind == "void" or not pa.types.is_null(self.arrow.type)


class DeltaDefinition:
    """What a table is, apart from its rows."""

    def __init__(self, metadata: Mapping[str, Any], location: str) -> None:
        self._location, self._id = location, str(metadata["id"])
        self.width = 0
        """How many fields it has, at every depth."""
        # The property counts only if the protocol has the feature. deltalake 1.6 writes some tables that lack it.
        can_map = metadata["minReaderVersion"] == 2 or "columnMapping" in metadata["readerFeatures"]
        mode = str(metadata["configuration"].get("delta.columnMapping.mode", "none")).lower()
        self.mapping = "none" if mode in ("name", "id") and not can_map else mode
        self.name = metadata["name"] or None
        self.comment = metadata["description"] or None
        self.fields = self._fields(metadata["schema"]["fields"], 1)
        by_name = {field.arrow.name.lower(): field for field in self.fields}
        self.partition_fields = [by_name[name.lower()] for name in metadata["partitionColumns"]]
        self.unsupported = sorted(set(metadata["readerFeatures"]) - _FEATURES)
        """The features without which its rows cannot be read."""
        if self.mapping not in ("none", "name", "id"):
            self.unsupported.append(f"column mapping by {self.mapping}")

    def columns(self) -> tuple[ColumnSpec, ...]:
        return self._columns(columns_of(pa.schema(field.arrow for field in self.fields)), self.fields, ())

    def _columns(
        self, columns: Sequence[ColumnSpec], fields: Sequence[SchemaField], parents: tuple[str, ...]
    ) -> tuple[ColumnSpec, ...]:
        found = []
        for column, field in zip(columns, fields, strict=False):
            path = (*parents, field.physical_name)
            # Not Delta's own ids: they start again in a table that was replaced, and would then mean other columns.
            field_id = int(digest(self._id, path), 16)
            done = replace(column, field_id=field_id, children=self._columns(column.children, field.children, path))
            found.append(done if field.is_supported else replace(done, type_text=field.kind))
        return tuple(found)

    def _fields(self, fields: Sequence[Mapping[str, Any]], depth: int) -> tuple[SchemaField, ...]:
        if not fields or not all(field["name"] for field in fields):
            raise ContentError(f"{self._location}: has a missing column or name; correct its schema")
        return tuple(
            self._field(it["name"], it["type"], depth, it.get("metadata") or {}, nullable=it.get("nullable", True))
            for it in fields
        )

    def _field(
        self, name: str, declared: Any, depth: int, notes: Mapping[str, Any], *, nullable: bool = True
    ) -> SchemaField:
        self.width += 1
        if depth > MAX_DEPTH or self.width > MAX_FIELDS:
            raise ContentError(
                f"{self._location}: its schema is over the limit of {MAX_FIELDS:,} fields or {MAX_DEPTH} levels; "
                "exclude it"
            )
        kind = declared if isinstance(declared, str) else declared["type"]
        children: tuple[SchemaField, ...] = ()
        if kind == "struct":
            children = self._fields(declared["fields"], depth + 1)
        elif parts := {"array": ("element",), "map": ("key", "value")}.get(kind):
            children = tuple(self._field(part, declared[f"{part}Type"], depth + 1, {}) for part in parts)
        mapped = {} if self.mapping == "none" else notes
        marks = {b"comment": str(notes["comment"]).encode(errors="replace")} if notes.get("comment") else {}
        marks |= {VARIANT: b""} if kind == "variant" else {}
        return SchemaField(
            arrow=pa.field(name, _arrow_type(kind, [it.arrow for it in children]), nullable, marks or None),
            kind=kind,
            physical_name=str(mapped.get("delta.columnMapping.physicalName", name)),
            id=mapped.get("delta.columnMapping.id"),
            children=children,
        )


def _arrow_type(kind: str, children: Sequence[pa.Field]) -> pa.DataType:
    if kind == "struct":
        return pa.struct(children)
    if kind == "array":
        return pa.large_list(children[0].type)
    if kind == "map" and not pa.types.is_null(children[0].type):
        return pa.map_(children[0].type, children[1].type)
    if decimal := re.fullmatch(r"decimal\((\d+), *(-?\d+)\)", kind):
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    return _TYPES.get(kind, pa.null())
