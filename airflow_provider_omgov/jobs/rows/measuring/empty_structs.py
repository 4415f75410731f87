"""Parquet cannot hold a struct that has no fields. An empty map shows the same in a cell."""

import pyarrow as pa

from airflow_provider_omgov.sources.arrow_types import as_type


def writable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells with an empty map for each struct that has no fields."""
    if "struct<>" not in str(cells.type):
        return cells
    kind = _with_maps(cells.type)
    return pa.chunked_array([as_type(chunk, kind, len(chunk)) for chunk in cells.chunks], kind)


def _with_maps(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        fields = [field.with_type(_with_maps(field.type)) for field in kind]
        return pa.struct(fields) if fields else pa.map_(pa.large_string(), pa.large_string())
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _with_maps(kind.item_type))
    return pa.large_list(_with_maps(kind.value_type)) if pa.types.is_large_list(kind) else kind
