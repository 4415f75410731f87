"""Metadata as a `TableSpec`, typed as by the former OpenMetadata connector: a retyped column loses its tags."""

import re
from collections.abc import Iterable, Sequence

from pyiceberg.partitioning import PartitionField
from pyiceberg.schema import Schema
from pyiceberg.transforms import VoidTransform
from pyiceberg.typedef import Identifier
from pyiceberg.types import DecimalType, IcebergType, ListType, MapType, NestedField, StructType

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.sources.iceberg.metadata import Document, ForeignType, IcebergTable, parse_schema, path_to
from airflow_provider_omgov.sources.tables import ColumnSpec, PartitionSpec, TableSpec

_RENAMED = {"timestamptz": "TIMESTAMPZ", "list": "ARRAY"}
_INTERVALS = {"INT": "INTEGER-RANGE"} | dict.fromkeys(("DATE", "TIME", "TIMESTAMP", "TIMESTAMPZ"), "TIME-UNIT")


def describe_table(identifier: Identifier, table: IcebergTable, owner_property: str) -> TableSpec:
    metadata = table.metadata
    schema, properties = metadata.schema(), metadata.properties
    # Format v1 cannot drop a partition field, and voids it instead.
    live = (field for field in metadata.spec().fields if not isinstance(field.transform, VoidTransform))
    partitions = tuple(filter(None, (_partition(field, schema) for field in live)))
    key_ids = sorted(schema.identifier_field_ids)  # a set, which Lakekeeper sends in another order at each load
    keys = list(filter(None, (path_to(field_id, schema.fields) for field_id in key_ids)))
    comment = properties.get("comment") or None
    file_format = properties.get("write.format.default", "parquet").lower()
    definition = _create_table(identifier, schema, keys)
    if partitions:
        definition += f"\nPARTITIONED BY ({', '.join(each.interval for each in partitions)})"
    if comment:
        definition += f"\nCOMMENT {_literal(comment)}"
    return TableSpec(
        columns=tuple(map(describe_column, schema.fields)),
        version=digest(table.uuid, metadata.current_snapshot_id, str(schema.as_struct())),
        uuid=table.uuid,
        comment=comment,
        owner=properties.get(owner_property) or None,
        location=metadata.location,
        file_format=file_format if file_format in ("parquet", "orc", "avro") else None,
        definition=definition,
        primary_key=tuple(path[0].name for path in keys if len(path) == 1),
        partitions=partitions,
    )


def describe_view(document: Document, owner_property: str) -> TableSpec:
    version = {each["version-id"]: each for each in document["versions"]}[document["current-version-id"]]
    schema = parse_schema({each["schema-id"]: each for each in document["schemas"]}[version["schema-id"]])
    sql = next((each["sql"] for each in version["representations"] if each["type"] == "sql"), None)
    properties = document.get("properties") or {}
    return TableSpec(
        columns=tuple(map(describe_column, schema.fields)),
        version=digest(document["view-uuid"], sql, str(schema.as_struct())),
        uuid=document["view-uuid"],
        is_view=True,
        comment=properties.get("comment") or None,
        owner=properties.get(owner_property) or None,
        location=document.get("location"),
        definition=sql,
    )


def _data_type(kind: IcebergType) -> str:
    word = re.split(r"[^a-z]", str(kind), maxsplit=1)[0]
    return "UNKNOWN" if isinstance(kind, ForeignType) else _RENAMED.get(word, word.upper())


def describe_column(field: NestedField) -> ColumnSpec:
    kind = field.field_type
    return ColumnSpec(
        name=field.name,
        data_type=_data_type(kind),
        type_text=str(kind),
        item_type=_data_type(kind.element_type) if isinstance(kind, ListType) else None,
        length=0 if _data_type(kind) == "BINARY" else None,
        precision=kind.precision if isinstance(kind, DecimalType) else None,
        scale=kind.scale if isinstance(kind, DecimalType) else None,
        required=field.required,
        comment=field.doc or None,
        field_id=field.field_id,
        children=tuple(map(describe_column, kind.fields)) if isinstance(kind, StructType) else (),
    )


def _partition(field: PartitionField, schema: Schema) -> PartitionSpec | None:
    if not (path := path_to(field.source_id, schema.fields)):
        return None
    # pyiceberg prints every transform that it does not know as "unknown".
    transform = getattr(field.transform, "_transform", field.transform)
    return PartitionSpec(
        column=path[0].name,
        interval_type=_INTERVALS.get(_data_type(path[-1].field_type), "COLUMN-VALUE"),
        interval=f"{transform}({'.'.join(step.name for step in path)})",
    )


def _create_table(identifier: Identifier, schema: Schema, keys: Sequence[Sequence[NestedField]]) -> str:
    """Return the schema as DDL for people. It has no table properties: they can hold secrets, and often change."""
    body = [_ddl_field(field, " ") for field in schema.fields]
    if keys:
        body.append(f"PRIMARY KEY ({', '.join(_dotted(step.name for step in path) for path in keys)})")
    columns = ",\n".join(f"  {line}" for line in body)
    return f"CREATE TABLE {_dotted(identifier)} (\n{columns}\n)\nUSING iceberg"


def _ddl_field(field: NestedField, separator: str) -> str:
    required = " NOT NULL" if field.required else ""
    comment = f" COMMENT {_literal(field.doc)}" if field.doc else ""
    return f"{_dotted([field.name])}{separator}{_ddl_type(field.field_type)}{required}{comment}"


def _ddl_type(kind: IcebergType) -> str:
    if isinstance(kind, StructType):
        return f"struct<{', '.join(_ddl_field(field, ': ') for field in kind.fields)}>"
    if isinstance(kind, ListType):
        return f"list<{_ddl_type(kind.element_type)}>"
    if isinstance(kind, MapType):
        return f"map<{_ddl_type(kind.key_type)}, {_ddl_type(kind.value_type)}>"
    return str(kind)


def _dotted(names: Iterable[str]) -> str:
    return ".".join(name if name.isidentifier() else "`" + name.replace("`", "``") + "`" for name in names)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
