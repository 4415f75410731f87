"""Metadata as a `TableSpec`, typed as by the former OpenMetadata connector: a retyped column loses its tags."""

import re
from collections.abc import Iterable, Sequence

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.sources.iceberg.definition import (
    KNOWN_TYPE,
    Document,
    FieldType,
    IcebergField,
    ListOf,
    MapOf,
    PartitionField,
    StructOf,
    TableDefinition,
    TableSchema,
)
from airflow_provider_omgov.sources.tables import ColumnSpec, PartitionSpec, TableSpec

_WORD_END = re.compile("[^a-z]")
_RENAMED = {"timestamptz": "TIMESTAMPZ", "list": "ARRAY"}
_SMALL = {"total-files-size": 1 << 20, "total-records": 50_000, "last-column-id": 256}
_INTERVALS = {"INT": "INTEGER-RANGE"} | dict.fromkeys(("DATE", "TIME", "TIMESTAMP", "TIMESTAMPZ"), "TIME-UNIT")


def describe_table(identifier: Identifier, document: Document, owner_property: str) -> TableSpec:
    table = TableDefinition.parse(document)
    schema, properties = table.current_schema, table.properties
    # Format v1 cannot drop a partition field, and voids it instead.
    live = (field for field in table.partitioning if field.transform != "void")
    partitions = tuple(filter(None, (_partition(field, schema) for field in live)))
    key_ids = sorted(schema.identifier_field_ids)  # a set, which Lakekeeper sends in another order at each load
    keys = list(filter(None, map(schema.path_to, key_ids)))
    comment = properties.get("comment") or None
    file_format = properties.get("write.format.default", "parquet").lower()
    definition = _create_table(identifier, schema, keys)
    if partitions:
        definition += f"\nPARTITIONED BY ({', '.join(each.interval for each in partitions)})"
    if comment:
        definition += f"\nCOMMENT {_literal(comment)}"
    return TableSpec(
        columns=tuple(map(describe_column, schema.fields)),
        version=digest(table.table_uuid, table.current_snapshot_id, str(schema)),
        uuid=table.table_uuid,
        comment=comment,
        owner=properties.get(owner_property) or None,
        location=table.location,
        file_format=file_format if file_format in ("parquet", "orc", "avro") else None,
        definition=definition,
        primary_key=tuple(path[0].name for path in keys if len(path) == 1),
        partitions=partitions,
        is_small=_is_small(document),
    )


def _is_small(document: Document) -> bool:
    """Bytes alone do not tell, as repeated values take almost none. A writer need not give every total."""
    current = document.get("current-snapshot-id")
    snapshot: Document = next((it for it in document.get("snapshots") or () if it.get("snapshot-id") == current), {})
    totals = document | (snapshot.get("summary") or {})
    return all((total := str(totals.get(key))).isdecimal() and int(total) <= most for key, most in _SMALL.items())


def describe_view(document: Document, owner_property: str) -> TableSpec:
    version = {each["version-id"]: each for each in document["versions"]}[document["current-version-id"]]
    schema = TableSchema.model_validate({each["schema-id"]: each for each in document["schemas"]}[version["schema-id"]])
    sql = next((each["sql"] for each in version["representations"] if each["type"] == "sql"), None)
    properties = document.get("properties") or {}
    return TableSpec(
        columns=tuple(map(describe_column, schema.fields)),
        version=digest(document["view-uuid"], sql, str(schema)),
        uuid=document["view-uuid"],
        is_view=True,
        comment=properties.get("comment") or None,
        owner=properties.get(owner_property) or None,
        location=document.get("location"),
        definition=sql,
    )


def _data_type(kind: FieldType) -> str:
    if isinstance(kind, str) and not KNOWN_TYPE.fullmatch(kind):
        return "UNKNOWN"
    word = _WORD_END.split(kind, maxsplit=1)[0] if isinstance(kind, str) else kind.type
    return _RENAMED.get(word, word.upper())


def describe_column(field: IcebergField) -> ColumnSpec:
    data_type = _data_type(kind := field.type)
    decimal = KNOWN_TYPE.fullmatch(str(kind)) if data_type == "DECIMAL" else None
    return ColumnSpec(
        name=field.name,
        data_type=data_type,
        type_text=str(kind),
        item_type=_data_type(kind.element) if isinstance(kind, ListOf) else None,
        length=0 if data_type == "BINARY" else None,
        precision=int(decimal["precision"]) if decimal else None,
        scale=int(decimal["scale"]) if decimal else None,
        required=field.required,
        comment=field.doc or None,
        field_id=field.id,
        children=tuple(map(describe_column, kind.fields)) if isinstance(kind, StructOf) else (),
    )


def _partition(field: PartitionField, schema: TableSchema) -> PartitionSpec | None:
    if not (path := schema.path_to(field.source_id)):
        return None
    return PartitionSpec(
        column=path[0].name,
        interval_type=_INTERVALS.get(_data_type(path[-1].type), "COLUMN-VALUE"),
        interval=f"{field.transform}({'.'.join(step.name for step in path)})",
    )


def _create_table(identifier: Identifier, schema: TableSchema, keys: Sequence[Sequence[IcebergField]]) -> str:
    """Return the schema as DDL for people. It has no table properties: they can hold secrets, and often change."""
    body = [_ddl_field(field, " ") for field in schema.fields]
    if keys:
        body.append(f"PRIMARY KEY ({', '.join(_dotted(step.name for step in path) for path in keys)})")
    columns = ",\n".join(f"  {line}" for line in body)
    return f"CREATE TABLE {_dotted(identifier)} (\n{columns}\n)\nUSING iceberg"


def _ddl_field(field: IcebergField, separator: str) -> str:
    required = " NOT NULL" if field.required else ""
    comment = f" COMMENT {_literal(field.doc)}" if field.doc else ""
    return f"{_dotted([field.name])}{separator}{_ddl_type(field.type)}{required}{comment}"


def _ddl_type(kind: FieldType) -> str:
    if isinstance(kind, StructOf):
        return f"struct<{', '.join(_ddl_field(field, ': ') for field in kind.fields)}>"
    if isinstance(kind, ListOf):
        return f"list<{_ddl_type(kind.element)}>"
    if isinstance(kind, MapOf):
        return f"map<{_ddl_type(kind.key)}, {_ddl_type(kind.value)}>"
    return str(kind)


def _dotted(names: Iterable[str]) -> str:
    return ".".join(name if name.isidentifier() else "`" + name.replace("`", "``") + "`" for name in names)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
