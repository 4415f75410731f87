"""Whether a Parquet or ORC file may hold a row that meets a condition, by the statistics in its footer."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_provider_omgov.sources import extents
from airflow_provider_omgov.sources.arrow_types import by_name, plain
from airflow_provider_omgov.sources.decoding import parquet
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.pruning import Known
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile

FORMATS = ("parquet", "orc")
_ORC_KINDS = ("BYTE", "SHORT", "INT", "LONG", "STRING", "VARCHAR", "DATE")  # its timestamps go by a writer's zone


class RowGroup(NamedTuple):
    rows: int
    """Counted only where a part can have several."""
    known: Known


def extents_in(store: Store, file: File, format_: str, schema: pa.Schema, names: Collection[str]) -> list[RowGroup]:
    """What is known of these top-level columns of the table, in each row group of a part. An ORC file is one group."""
    with RangedFile(store, file) as stored, decoding(stored.location):
        try:
            return list((_parquet if format_ == "parquet" else _orc)(stored, schema, names))
        finally:
            stored.check()


def _parquet(stored: RangedFile, schema: pa.Schema, names: Collection[str]) -> Iterator[RowGroup]:
    file = parquet.opened(stored)
    paths = file.reader.column_paths
    leaves = {path[0]: leaf for leaf, path in enumerate(paths) if len(path) == 1}
    columns = _stored_columns(file.schema_arrow.names, schema, names)
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        known: Known = {}
        for field, name in columns:
            if name in leaves and (found := group.column(leaves[name]).statistics):
                with suppress(ValueError, OverflowError):  # a bound that Python cannot hold
                    low, high = (found.min, found.max) if found.has_min_max else (None, None)
                    nulls = found.null_count if found.has_null_count else None
                    known[field.name,] = extents.of_statistics(plain(field.type), low, high, nulls, group.num_rows)
        yield RowGroup(group.num_rows, known)


def _orc(stored: RangedFile, schema: pa.Schema, names: Collection[str]) -> Iterator[RowGroup]:
    from pyorc import Reader

    known: Known = {}
    with suppress(Exception):  # Arrow reads some files that pyorc does not
        reader: Any = Reader(stored)  # type: ignore[arg-type]
        for field, name in _stored_columns(list(reader.schema.fields), schema, names):
            found = reader[reader.schema.fields[name].column_id].statistics if name else None
            if found and found["kind"].name in _ORC_KINDS:
                ends, nulls = (found.get("minimum"), found.get("maximum")), len(reader) - found["number_of_values"]
                known[field.name,] = extents.of_statistics(plain(field.type), *ends, nulls, len(reader))
    yield RowGroup(0, known)


def _stored_columns(stored: list[str], schema: pa.Schema, names: Collection[str]) -> list[tuple[pa.Field, str | None]]:
    """Each of these columns of the table, with the name under which a part has it."""
    return [it for it in zip(schema, by_name(stored, stored, schema.names), strict=True) if it[0].name in names]
