"""Metadata documents, parsed by pyiceberg once the parts of format v3 that it would refuse are set aside."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pyiceberg.partitioning import PartitionSpec
from pyiceberg.table.metadata import TableMetadata, TableMetadataWrapper
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.types import NestedField, PrimitiveType, StructType
from typing_extensions import Self

from airflow_provider_omgov.sources.iceberg.definition import KNOWN_TYPE, Document
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError
from airflow_provider_omgov.sources.iceberg.storage import Opener


class ForeignType(PrimitiveType):
    """A type that pyiceberg lacks or rewords, such as `variant` or `geometry(srid:4326)`, as the table spells it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return object.__new__(cls)  # pyiceberg's types are singletons

    def __deepcopy__(self, memo: Any = None) -> Self:
        return self


class Mapped(NamedTuple):
    field_id: int | None
    fields: "NameMapping"


NameMapping = dict[str, Mapped]
"""The field that each name stands for, in files that were imported and so have no field ids."""


@dataclass(frozen=True)
class IcebergTable:
    metadata: TableMetadata
    document: Document
    opener: Opener
    uuid: str | None
    """The table's UUID. Format v1 may have none, and pyiceberg then makes up another at each load."""
    defaults: dict[int, Any]
    """What a field holds in files that are older than it, as Iceberg's JSON, by field id."""
    listed_manifests: dict[int, list[str]]
    """By snapshot id, the manifests of early format v1 snapshots, which have no manifest list."""

    @cached_property
    def specs(self) -> dict[int, PartitionSpec]:
        return self.metadata.specs()

    @cached_property
    def snapshots(self) -> dict[int | None, Snapshot]:
        return {each.snapshot_id: each for each in self.metadata.snapshots}

    @cached_property
    def name_mapping(self) -> NameMapping:
        return _name_mapping(json.loads(self.metadata.properties.get("schema.name-mapping.default") or "[]"))

    def at(self, snapshot_id: int) -> Self:
        """The table as it would be if this snapshot were its current one. Its columns stay today's."""
        metadata = self.metadata.model_copy(update={"current_snapshot_id": snapshot_id})
        return replace(self, metadata=metadata, document=self.document | {"current-snapshot-id": snapshot_id})

    @classmethod
    def parse(cls, given: Document, opener: Opener) -> Self:
        defaults: dict[int, Any] = {}
        document = {key: value for key, value in given.items() if "sort-order" not in key and value is not None}
        if "schema" in document:
            document["schema"] = _lenient(document["schema"], defaults)
        if "schemas" in document:
            document["schemas"] = [_lenient(schema, defaults) for schema in document["schemas"]]
        for spec in document.get("partition-specs", ()):
            for field in spec["fields"]:
                if sources := field.pop("source-ids", None):  # a transform of several columns counts for the first
                    field.setdefault("source-id", sources[0])
        snapshots = document.get("snapshots", ())
        listed = {each["snapshot-id"]: each["manifests"] for each in snapshots if "manifests" in each}
        document["snapshots"] = [{"manifest-list": ""} | each if "manifests" in each else each for each in snapshots]
        metadata = TableMetadataWrapper.model_validate(document).root
        return cls(metadata, given, opener, document.get("table-uuid"), defaults, listed)


def path_to(field_id: int, fields: Sequence[NestedField]) -> list[NestedField]:
    """Return the fields from a top-level column down through structs to this id, or nothing if it is not there."""
    for field in fields:
        if field.field_id == field_id:
            return [field]
        if isinstance(field.field_type, StructType) and (rest := path_to(field_id, field.field_type.fields)):
            return [field, *rest]
    return []


def read_document(opener: Opener, location: str) -> Document:
    """The JSON of a metadata file, which may be gzipped."""
    with opener.new_input(location) as file:
        content = file.read()
    try:
        return json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    except (ValueError, EOFError, gzip.BadGzipFile):
        raise PermanentReadError(f"its metadata file {location} is not JSON, or is cut short") from None


def _name_mapping(fields: list[dict[str, Any]]) -> NameMapping:
    mapped = ((each["names"], Mapped(each.get("field-id"), _name_mapping(each.get("fields") or []))) for each in fields)
    return {name: field for names, field in mapped for name in names}


def _lenient(kind: Any, defaults: dict[int, Any]) -> Any:
    if isinstance(kind, str):
        return kind if KNOWN_TYPE.fullmatch(kind) else ForeignType.model_construct(kind)
    nested = {key: _lenient(kind[key], defaults) for key in ("element", "key", "value") if key in kind}
    if "fields" in kind:
        nested["fields"] = [_lenient_field(field, defaults) for field in kind["fields"]]
    return kind | nested


def _lenient_field(field: dict[str, Any], defaults: dict[int, Any]) -> dict[str, Any]:
    if field.get("initial-default") is not None:
        defaults[field["id"]] = field["initial-default"]
    kept = {key: value for key, value in field.items() if not key.endswith("-default")}
    return kept | {"type": _lenient(field["type"], defaults)}
