"""The part of a table's metadata that says what the table is: its current schema, partitioning and properties.

pyiceberg would parse every schema and snapshot, slowly, and refuse the types of format v3 that it lacks.
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError

Document = dict[str, Any]
"""The JSON of a table's or a view's metadata."""
KNOWN_TYPE = re.compile(
    r"boolean|int|long|float|double|date|time|timestamp(?:tz)?(?:_ns)?|string|uuid|binary|fixed\[\d+\]"
    r"|decimal\((?P<precision>\d+),\s*(?P<scale>\d+)\)"
)


def _normal_spelling(name: str) -> str:
    """Return a type's name with a space after a decimal's comma, which only some writers put there."""
    found = name.startswith("decimal") and KNOWN_TYPE.fullmatch(name)
    return f"decimal({found['precision']}, {found['scale']})" if found else name


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


class _Part(BaseModel):
    """A part of the metadata. A type's text is on its column and in its table's version, so it must never change."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)


class IcebergField(_Part):
    id: int
    name: str
    type: "FieldType"
    required: bool = False
    doc: str | None = None

    def __str__(self) -> str:
        doc = f" ({self.doc})" if self.doc else ""
        return f"{self.id}: {self.name}: {'required' if self.required else 'optional'} {self.type}{doc}"


class StructOf(_Part):
    type: Literal["struct"] = "struct"
    fields: list[IcebergField]

    def __str__(self) -> str:
        return f"struct<{', '.join(map(str, self.fields))}>"

    def path_to(self, field_id: int) -> list[IcebergField]:
        """Return the fields from here down through structs to this id, or nothing if it is not there."""
        for field in self.fields:
            if field.id == field_id:
                return [field]
            if isinstance(field.type, StructOf) and (rest := field.type.path_to(field_id)):
                return [field, *rest]
        return []


class ListOf(_Part):
    type: Literal["list"]
    element: "FieldType"

    def __str__(self) -> str:
        return f"list<{self.element}>"


class MapOf(_Part):
    type: Literal["map"]
    key: "FieldType"
    value: "FieldType"

    def __str__(self) -> str:
        return f"map<{self.key}, {self.value}>"


FieldType = Annotated[
    Annotated[str, AfterValidator(_normal_spelling)]
    | Annotated[StructOf | ListOf | MapOf, Field(discriminator="type")],
    Field(union_mode="left_to_right"),
]


class TableSchema(StructOf):
    identifier_field_ids: list[int] = Field(default_factory=list)


class PartitionField(_Part):
    source_id: int = Field(validation_alias=AliasChoices("source-id", AliasPath("source-ids", 0)))
    """A transform of several columns counts for the first."""
    transform: str


class TableDefinition(_Part):
    format_version: Literal[1, 2, 3]
    table_uuid: str | None = None
    """Format v1 may have none."""
    location: str
    current_snapshot_id: int | None = None
    current_schema: TableSchema
    partitioning: list[PartitionField]
    properties: dict[str, Annotated[str, BeforeValidator(_as_text)]] = Field(default_factory=dict)

    @classmethod
    def parse(cls, document: Document) -> "TableDefinition":
        given = {key: value for key, value in document.items() if value is not None}
        if given.get("current-snapshot-id") == -1:
            del given["current-snapshot-id"]
        specs = given.get("partition-specs")
        spec = _numbered(specs, "spec-id", given.get("default-spec-id", 0)) if specs else {}
        schema = _numbered(schemas_in(given), "schema-id", given.get("current-schema-id"))
        partitioning = spec.get("fields", given.get("partition-spec", ()))
        return cls.model_validate(given | {"current-schema": schema, "partitioning": partitioning})


def schemas_in(document: Document) -> list[Document]:
    """All of a table's schemas. Early format v1 has only one, under another key."""
    return document.get("schemas") or ([document["schema"]] if document.get("schema") else [])


def _numbered(parts: Iterable[Document], key: str, number: int | None) -> Document:
    for part in parts:
        if part.get(key, 0) == (number or 0):
            return part
    raise PermanentReadError(f"its metadata has nothing with the current {key}, {number or 0}")
