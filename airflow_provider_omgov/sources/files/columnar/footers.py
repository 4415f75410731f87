"""What a Parquet, ORC or Avro file says of itself, read with a request or two."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.orc import ORCFile

from airflow_provider_omgov.sources.arrow_types import mapped
from airflow_provider_omgov.sources.decoding import parquet
from airflow_provider_omgov.sources.decoding.avro import AvroFile
from airflow_provider_omgov.sources.decoding.errors import RefusedError, decoding
from airflow_provider_omgov.sources.decoding.orc_footer import check_types
from airflow_provider_omgov.sources.files.columnar import writers
from airflow_provider_omgov.sources.files.columnar.calendars import is_julian
from airflow_provider_omgov.sources.files.columnar.statistics import ColumnTally, tallies_of
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile

MOST_FIELDS = 16_384
MOST_LEVELS = 32
_HEADER_BYTES = 64 << 10
_ACID_COLUMNS = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]
_ICEBERG = "was written for an Iceberg table, and may hold rows that are deleted; read the table with IcebergSource"


@dataclass(frozen=True)
class Footer:
    schema: pa.Schema
    has_rows: bool
    rows: int | None = None
    """Avro does not record it."""
    comment: str | None = None
    blank: frozenset[str] = frozenset()
    """Columns whose type says nothing: pandas writes one that has no values as double."""
    left_out: frozenset[str] = frozenset()
    is_julian: bool = False
    tallies: Mapping[str, ColumnTally] = field(default_factory=dict)


def footer_of(store: Store, file: File, format_: str, *, tally: bool) -> Footer:
    """With `tally`, it has the columns' statistics too."""
    with RangedFile(store, file) as stored, decoding(stored.location):
        try:
            footer = (
                _parquet(stored, tally=tally) if format_ == "parquet" else (_orc if format_ == "orc" else _avro)(stored)
            )
        finally:
            stored.check()
        check_size(footer.schema)
        return footer


def check_size(schema: pa.Schema) -> None:
    level, fields = schema.types, len(schema)
    for _ in range(MOST_LEVELS):
        if fields > MOST_FIELDS:
            raise RefusedError(f"has more columns and fields than the limit of {MOST_FIELDS:,}; split the table")
        fields += sum(kind.num_fields for kind in level if pa.types.is_struct(kind))
        if not (level := [kind.field(index).type for kind in level for index in range(kind.num_fields)]):
            return
    raise RefusedError(f"has columns that are nested deeper than the limit of {MOST_LEVELS} levels; flatten them")


def _parquet(stored: RangedFile, *, tally: bool) -> Footer:
    file = parquet.opened(stored)
    metadata = file.metadata
    notes, groups = metadata.metadata or {}, [metadata.row_group(it) for it in range(metadata.num_row_groups)]
    if b"iceberg.schema" in notes:
        raise RefusedError(_ICEBERG)
    if metadata.num_rows != sum(max(0, group.num_rows) for group in groups):
        raise RefusedError("has a footer whose row counts disagree; check whether its writer can read it")
    schema = writers.as_spark_has_it(file.schema_arrow, notes)
    index = writers.pandas_row_labels(schema, notes)
    doubles = [it.name for it in schema if pa.types.is_float64(it.type)] if b"pandas" in notes else []
    return Footer(
        schema=pa.schema(mapped(it, writers.parquet_field) for it in schema if it.name not in index),
        has_rows=metadata.num_rows > 0,
        rows=metadata.num_rows,
        blank=_without_values(file, groups, doubles),
        left_out=index,
        is_julian=is_julian("parquet", notes),
        tallies=tallies_of(file, groups) if tally else {},
    )


def _without_values(file: pq.ParquetFile, groups: list[pq.RowGroupMetaData], names: list[str]) -> frozenset[str]:
    leaves = {path[0]: leaf for leaf, path in enumerate(file.reader.column_paths)} if names else {}

    def is_blank(group: pq.RowGroupMetaData, name: str) -> bool:
        return getattr(group.column(leaves[name]).statistics, "null_count", None) == group.num_rows

    return frozenset(name for name in names if all(is_blank(group, name) for group in groups))


def _orc(stored: RangedFile) -> Footer:
    check_types(stored)
    file = ORCFile(stored)
    schema = file.schema
    if any(b"iceberg.id" in (it.metadata or {}) for it in schema):
        raise RefusedError(_ICEBERG)
    if schema.names == _ACID_COLUMNS:
        raise RefusedError("holds the changes of a Hive ACID table, not its rows, which is not supported; exclude it")
    schema = pa.schema(mapped(it, writers.orc_field) for it in schema)
    return Footer(schema, file.nrows > 0, file.nrows, is_julian=is_julian("orc", dict(file.metadata)))


def _avro(stored: RangedFile) -> Footer:
    stream = io.BufferedReader(stored, _HEADER_BYTES)
    file = AvroFile(stream)
    if "iceberg.schema" in file.metadata:
        raise RefusedError(_ICEBERG)
    has_rows = file.has_records()
    comment = file.schema.get("doc") if isinstance(file.schema, dict) else None
    members = zip(file.type.arrow, file.type.members, strict=True)
    schema = pa.schema(it.with_nullable(True).with_type(pa.null()) if of.is_recursive else it for it, of in members)
    stream.detach()
    return Footer(
        schema=schema,
        has_rows=has_rows,
        rows=None if has_rows else 0,
        comment=comment if isinstance(comment, str) else None,
        is_julian=is_julian("avro", {key.encode(): it.encode() for key, it in file.metadata.items()}),
    )
