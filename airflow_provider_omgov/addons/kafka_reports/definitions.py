"""A table record in the terms in which a source describes a table."""

import re

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.reporter.records import ReportedColumn, TableRecord
from airflow_provider_omgov.sources.tables import ColumnSpec, TableRef, TableSpec

ORIGIN = digest("reports")
"""Marks the tables that records have made."""

_NEED_LENGTH = ("CHAR", "VARCHAR", "BINARY", "VARBINARY")
_KNOWN = (
    *("TINYINT", "SMALLINT", "INT", "BIGINT", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "NUMERIC", "NUMBER", "BOOLEAN"),
    *("DATE", "TIME", "DATETIME", "TIMESTAMP", "TIMESTAMPZ", "INTERVAL", "STRING", "TEXT", "BYTES", "BLOB", "BYTEA"),
    *("UUID", "JSON", "XML", "ENUM", "GEOMETRY", "GEOGRAPHY", "VARIANT", "ARRAY", "MAP", "STRUCT", *_NEED_LENGTH),
)
_TYPES = {name.lower(): name for name in _KNOWN} | {
    **{"integer": "INT", "real": "FLOAT", "bool": "BOOLEAN", "jsonb": "JSON", "list": "ARRAY"},
    **{"timestamptz": "TIMESTAMPZ", "character": "CHAR", "character varying": "VARCHAR", "nvarchar": "VARCHAR"},
    **{"int2": "SMALLINT", "int4": "INT", "int32": "INT", "int64": "BIGINT", "float32": "FLOAT", "float64": "DOUBLE"},
    "varchar2": "VARCHAR",
}
_TYPE = re.compile(r"\s*(character varying|\w*)\s*(?:\(\s*([0-9]{1,9})\s*(?:,\s*([0-9]{1,9})\s*)?\))?<?(.*)")


def table_ref(record: TableRecord) -> TableRef:
    """The reported table's names, with a version that changes with anything in the record."""
    version = digest(record.model_dump(by_alias=True, exclude_defaults=True))
    key = f"{record.schema_name}.{record.table}"
    return TableRef(key=key, schema=record.schema_name, name=record.table, version=version)


def table_spec(record: TableRecord) -> TableSpec:
    """The reported table's definition."""
    return TableSpec(
        columns=tuple(map(_column, record.columns)),
        version=table_ref(record).version or "",
        is_view=record.view,
        comment=record.description or None,
        primary_key=tuple(record.primary_key),
    )


def _column(column: ReportedColumn) -> ColumnSpec:
    kind, size, scale, rest = _read_type(column.type)
    item = _read_type(rest)[0] if kind == "ARRAY" else None
    if column.type.rstrip().endswith("[]"):
        kind, item = "ARRAY", kind
    if column.fields:  # only a struct shows its fields; its text still says what it is
        kind, item = "STRUCT", None
    is_decimal = kind in ("DECIMAL", "NUMERIC", "NUMBER") and size is not None and (scale or 0) <= size
    return ColumnSpec(
        name=column.name,
        data_type=kind,
        type_text=column.type,
        item_type=item,
        length=(size or 0) if kind in _NEED_LENGTH else None,
        precision=size if is_decimal else None,
        scale=scale if is_decimal else None,
        comment=column.description or None,
        children=tuple(map(_column, column.fields)),
    )


def _read_type(text: str) -> tuple[str, int | None, int | None, str]:
    """Split a type's text into OpenMetadata's type name, its size, its scale and the rest."""
    word, size, scale, rest = _TYPE.findall(text.lower())[0]
    return _TYPES.get(word, "UNKNOWN"), int(size) if size else None, int(scale) if scale else None, rest
