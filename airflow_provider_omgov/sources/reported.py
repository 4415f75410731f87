"""The tables of one database that some records describe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.reporter.records import ReportedColumn, TableRecord
from airflow_provider_omgov.sources.tables import ColumnSpec, Listing, TableRef, TableSpec
from airflow_provider_omgov.spec.source import Source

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


@dataclass(frozen=True)
class ReportedTables:
    """A reader of tables that other systems have reported. It has their schemas, and no rows."""

    source: Source
    records: Sequence[TableRecord]
    origin = digest("reports")

    def list_tables(self) -> Listing:
        """List the reported tables. A batch is never the whole database, so a table's absence means nothing."""
        tables = [
            TableRef(
                key=f"{it.schema_name}.{it.table}",
                schema=it.schema_name,
                name=it.table,
                version=digest(it.model_dump(by_alias=True, exclude_defaults=True)),
                handle=it,
            )
            for it in self.records
        ]
        return Listing(tables=tables, failures={}, covers=lambda _: False)

    def describe(self, table: TableRef) -> TableSpec:
        record: TableRecord = table.handle
        return TableSpec(
            columns=tuple(map(_column, record.columns)),
            version=table.version or "",
            is_view=record.view,
            comment=record.description or None,
            primary_key=tuple(record.primary_key),
        )

    def _refuse_rows(self, *_: Any, **__: Any) -> NoReturn:
        raise SourceError("a reported table comes without its rows")

    sample = snapshot = _refuse_rows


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
