"""A few of a table's columns, in one temporary Parquet file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection as Database

from airflow_provider_omgov.jobs.column_paths import walk
from airflow_provider_omgov.jobs.rows.measuring.conversion import Conversion
from airflow_provider_omgov.jobs.rows.measuring.empty_structs import writable
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, typed_field
from airflow_provider_omgov.jobs.rows.measuring.scratch import descriptor_path
from airflow_provider_omgov.sources.tables import ColumnSpec

_WIDTH = 32
_MOST_BUNDLES = 200  # each holds files open


def divide(columns: Mapping[str, ColumnSpec]) -> list[dict[str, ColumnSpec]]:
    """Share columns and struct fields out among at least one bundle. A struct is as wide as all that it holds."""
    widths = {path: len(list(walk([column]))) for path, column in columns.items()}
    shares: list[dict[str, ColumnSpec]] = [{}]
    room = width = max(_WIDTH, sum(widths.values()) // _MOST_BUNDLES)
    for path, column in columns.items():
        if widths[path] > room and shares[-1]:
            shares.append({})
            room = width
        shares[-1][path] = column
        room -= widths[path]
    return shares


class Bundle:
    """One Parquet file and its view, with each row's number as `n`, and the columns under their `numbers`, as in `c7`.

    DuckDB plans a query in a time that grows with its file's columns, and a profile has several queries for each
    column. With one file for all, a wide table would take the square of its width.
    """

    def __init__(
        self, view: str, columns: Mapping[str, ColumnSpec], numbers: Iterator[int], database: Database, files: ExitStack
    ) -> None:
        self.view, self._columns, self._database, self._files = view, columns, database, files
        self.file = files.enter_context(TemporaryFile())  # noqa: SIM115
        self._stored = {path: f"c{next(numbers)}" for path in columns}
        self._conversion: Conversion | None = None
        self._writer: pq.ParquetWriter | None = None
        self.size = 0
        """The bytes that its rows take in memory."""

    def convert_text(self, decimal_marks: Mapping[str, str]) -> None:
        """For a source whose cells are all text: also store their values, read with each column's decimal mark."""
        types = {self._stored[path]: (it.data_type, decimal_marks[path]) for path, it in self._columns.items()}
        self._conversion = Conversion(self._database, types)

    def write(self, numbers: pa.Array, cells: Mapping[str, pa.ChunkedArray]) -> None:
        group = pa.table({"n": numbers, **{name: writable(cells[path]) for path, name in self._stored.items()}})
        group = self._conversion.with_values(group) if self._conversion else group
        if not self._writer:
            self._writer = pq.ParquetWriter(descriptor_path(self.file), group.schema, **_how_to_write(group.schema))
            self._files.enter_context(self._writer)
        self._writer.write_table(group)
        self.size += group.nbytes

    def finish(self) -> None:
        """Make the view. No more rows can be written."""
        if self._writer:
            self._writer.close()
        self._database.execute(f"CREATE TEMP VIEW {self.view} AS FROM read_parquet('{descriptor_path(self.file)}')")

    def fields(self) -> dict[str, Field]:
        typed = (typed_field(column, self._stored[path]) for path, column in self._columns.items())
        found = self._conversion.fields() if self._conversion else typed
        return {path: replace(field, view=self.view) for path, field in zip(self._columns, found, strict=True)}

    def take(self, numbers: Sequence[int], paths: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """The cells in these rows, which are in order, of those of the columns that this bundle has."""
        mine = [path for path in paths if path in self._stored]
        names, parts, start = [self._stored[path] for path in mine], [], 0
        with pq.ParquetFile(descriptor_path(self.file)) as file:
            for index in range(file.num_row_groups):
                end = start + file.metadata.row_group(index).num_rows
                if mine and (inside := [number - start for number in numbers if start <= number < end]):
                    parts.append(file.read_row_group(index, names, use_threads=False).take(inside))
                start = end
        return dict(zip(mine, pa.concat_tables(parts).columns, strict=True)) if parts else {}


def _how_to_write(schema: pa.Schema) -> dict[str, Any]:
    """Parquet's options for a quick write. Machine numbers take longer to compress than they save."""
    compressed = {it.name: "lz4" for it in schema if not pa.types.is_primitive(it.type)}
    if any(it.num_fields for it in schema.types):  # an option for one column would have to name each of its leaves
        options: dict[str, Any] = {"compression": "lz4"}
    else:
        options = {"compression": compressed, "use_dictionary": schema.names[1:]}
        options["column_encoding"] = {"n": "DELTA_BINARY_PACKED"}
    # A column whose values seldom repeat soon gives up so small a dictionary.
    return options | {"dictionary_pagesize_limit": 1 << 15, "write_statistics": ["n"]}
