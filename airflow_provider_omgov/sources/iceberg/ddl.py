"""A table's schema as DDL, for people to read. It has no table properties: they can hold secrets, and often change."""

from collections.abc import Iterable, Sequence

from pyiceberg.schema import Schema
from pyiceberg.typedef import Identifier
from pyiceberg.types import IcebergType, ListType, MapType, NestedField, StructType


def create_table(
    identifier: Identifier,
    schema: Schema,
    keys: Sequence[Sequence[NestedField]],
    partitions: Sequence[str],
    comment: str | None,
) -> str:
    body = [_field(field, " ") for field in schema.fields]
    if keys:
        body.append(f"PRIMARY KEY ({', '.join(_dotted(step.name for step in path) for path in keys)})")
    lines = [f"CREATE TABLE {_dotted(identifier)} (", ",\n".join(f"  {line}" for line in body), ")", "USING iceberg"]
    if partitions:
        lines.append(f"PARTITIONED BY ({', '.join(partitions)})")
    if comment:
        lines.append(f"COMMENT {_literal(comment)}")
    return "\n".join(lines)


def _field(field: NestedField, separator: str) -> str:
    required = " NOT NULL" if field.required else ""
    comment = f" COMMENT {_literal(field.doc)}" if field.doc else ""
    return f"{_dotted([field.name])}{separator}{_type(field.field_type)}{required}{comment}"


def _type(kind: IcebergType) -> str:
    if isinstance(kind, StructType):
        return f"struct<{', '.join(_field(field, ': ') for field in kind.fields)}>"
    if isinstance(kind, ListType):
        return f"list<{_type(kind.element_type)}>"
    if isinstance(kind, MapType):
        return f"map<{_type(kind.key_type)}, {_type(kind.value_type)}>"
    return str(kind)


def _dotted(names: Iterable[str]) -> str:
    return ".".join(name if name.isidentifier() else "`" + name.replace("`", "``") + "`" for name in names)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
